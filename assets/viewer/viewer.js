// The viewer: sliders on one side, and what the emulator predicts at their design on the other.

import { Beliefs } from "./beliefs.js";
import { button, choice, html } from "./dom.js";
import { FieldView } from "./fieldview.js";
import { figure, withUnit } from "./numbers.js";
import { PartView } from "./partview.js";
import { Readings } from "./readings.js";
import { ScalarView } from "./scalar.js";
import { inputControl } from "./sliders.js";
import { choiceName, conformed } from "./space.js";
import { Timeline } from "./timeline.js";

const WITHHELD =
  "No picture here: the runs near this design could not be matched to the others point for point, as when a hole closes. The Data page names them.";

const isDrawn = (output) => Boolean(output?.lattice ?? output?.part);

export class Viewer {
  /**
   * `scene` and `state` are what finefield.report.scene and finefield.report.opening describe.
   * `changed(state)` is called when the user lets go of a control.
   */
  constructor(parent, scene, state, changed = () => {}) {
    this.scene = scene;
    this.state = structuredClone(state);
    this.changed = changed;
    this.fields = [...scene.outputs.filter(isDrawn), ...scene.undrawn];
    this.scalars = this.cards(null);
    this.beliefs = new Beliefs(scene);
    const turned = (step) => {
      this.step = step;
      this.show(true);
    };
    this.timeline = new Timeline(turned, () => this.update({}));
    this.built = new Map(); // a field keeps its zoom while another is looked at
    this.stage = html("div", { class: "ff-stage" });
    this.withholding = html("p", { class: "ff-warning ff-withheld", role: "status", hidden: "" }, WITHHELD);
    this.outside = html("div", { class: "ff-warning ff-outside", role: "status", hidden: "" });
    this.failing = html("div", { class: "ff-failing", hidden: "" });
    this.unjudged = html("div", { class: "ff-warning ff-unjudged", hidden: "" });
    this.element = html("div", { class: "ff-viewer" }, html("div", { class: "ff-layout" }, this.side(), this.main()));
    parent.append(this.element);
    this.open(state.field);
    this.observer = new ResizeObserver(() => this.field?.redraw());
    this.observer.observe(this.stage);
  }

  /** The scalars that stand for a field whose region moves, or with null, all the others. */
  cards(field) {
    const own = this.scene.outputs.filter((output) => !isDrawn(output) && output.summarises === field);
    return own.map((output) => new ScalarView(output));
  }

  side() {
    this.controls = this.scene.inputs.map((input, i) => {
      const move = (value) => {
        this.state.design = conformed(this.scene.inputs, this.state.design.with(i, value));
        this.scene.inputs.forEach(({ follows }, j) => follows && this.controls[j].set(this.state.design[j]));
        this.frame ??= requestAnimationFrame(() => this.show(true));
      };
      return inputControl(input, this.state.design[i], move, () => this.moveTo(this.state.design));
    });
    this.pinning = button("", () => this.update({ pinned: this.state.pinned ? null : [...this.state.design] }));
    this.pinNote = html("p", { class: "ff-hint" });
    const inputs = html("div", { class: "ff-inputs" }, ...this.controls.map((control) => control.element));
    this.readings = new Readings(this.beliefs);
    // Warnings go below the sliders, so that nothing moves under the pointer when one appears.
    const below = [this.pinning, this.pinNote, this.failing, this.outside, this.unjudged, this.readings.element];
    return html("div", { class: "ff-side" }, inputs, html("div", { class: "ff-below" }, ...below));
  }

  main() {
    // A vector is one entry, and its components are chosen beneath it.
    const entry = (field) => field.entry ?? field.name;
    const names = [...new Set(this.fields.map(entry))];
    const members = (name) => this.fields.filter((field) => entry(field) === name);
    const chosen = this.fields.find(({ name }) => name === this.state.field) ?? this.fields[0];
    const components = html("div", { class: "ff-components" });
    const look = (field) => {
      this.open(field.name);
      this.changed(this.state);
    };
    const offer = (field) => {
      const own = members(entry(field));
      const labels = own.map(({ label }) => label);
      const buttons = choice("Component", labels, own.indexOf(field), (index) => look(own[index]));
      components.replaceChildren(...(own.length > 1 ? [buttons] : []));
      return field;
    };
    const at = chosen ? names.indexOf(entry(offer(chosen))) : 0;
    const entries = choice("Field", names, at, (index) => look(offer(members(names[index])[0])));
    entries.hidden = names.length < 2 && !chosen?.entry;
    const tabs = html("div", { class: "ff-tabs" }, entries, components);
    tabs.hidden = entries.hidden;
    const scalars = html("div", { class: "ff-scalars" }, ...this.scalars.map((view) => view.element));
    // Scalars have the stage to themselves only when there is no field.
    if (names.length) this.readings.element.before(scalars);
    const stamp = html("span", { class: "ff-stamp" }, "Outside the runs");
    return html("div", { class: "ff-main" }, stamp, tabs, names.length ? this.stage : scalars);
  }

  open(name) {
    const output = this.fields.find((field) => field.name === name) ?? this.fields[0];
    if (output) this.state.field = output.name;
    this.timeline.stop();
    this.field = null;
    this.views = [...this.scalars];
    if (isDrawn(output)) {
      if (!this.built.has(output)) this.built.set(output, this.fieldView(output));
      this.field = this.built.get(output);
      this.field.makeTools();
      this.stage.replaceChildren(...(output.time ? [this.timeline.element] : []), this.withholding, this.field.element);
      this.views.unshift(this.field);
    } else if (output) {
      const cards = this.cards(output.name);
      const grid = html("div", { class: "ff-scalars" }, ...cards.map((view) => view.element));
      this.stage.replaceChildren(html("p", { class: "ff-undrawn" }, output.reason), grid);
      this.views.unshift(...cards);
    }
    const unjudged = this.views.filter((view) => !view.output.judged).map((view) => view.output.name);
    this.unjudged.hidden = !unjudged.length;
    this.unjudged.textContent = `There are too few fine runs to judge the accuracy of ${unjudged.join(", ")}. Do not rely on the intervals.`;
    this.settle();
  }

  fieldView(output) {
    const seek = (step) => {
      this.timeline.stop();
      this.step = step;
      this.update({});
    };
    const [look, events] = [this.look(output.entry ?? output.name), { changed: () => this.changed(this.state), seek }];
    const Kind = output.lattice ? FieldView : PartView;
    return new Kind(output, this.scene.colours, look, this.look(null), this.beliefs, events);
  }

  /** The step on screen. Series with as many steps share it, and it starts at the peak of the first that is opened. */
  get step() {
    const time = this.field?.output.time;
    return time ? ((this.look(null).steps ??= {})[time.nodes.length] ??= time.peak) : 0;
  }

  set step(step) {
    this.look(null).steps[this.field.output.time.nodes.length] = step;
  }

  /** How a field was left, or with null, the camera and all else that parts share. */
  look(name) {
    const { looks } = this.state;
    if (!looks.some(({ field }) => field === name)) looks.push({ field: name });
    return looks.find(({ field }) => field === name);
  }

  /** Show quantities that Python has worked out at the design and the pin of `state`: see `Readings.set`. */
  read(state, readings, last = false) {
    this.readings.set(state, readings, last);
    this.readings.show(this.state, false);
  }

  moveTo(design) {
    this.controls.forEach((control, i) => control.set(design[i]));
    this.update({ design });
  }

  update(change) {
    Object.assign(this.state, change);
    this.settle();
    this.changed(this.state);
  }

  settle() {
    const { pinned } = this.state;
    const { inputs } = this.scene;
    this.pinning.textContent = pinned ? "Unpin" : "Pin this design";
    const said = ({ low, high, log, unit, menu }, value) =>
      menu ? choiceName({ menu }, value) : withUnit(figure(value, (log ? value : high - low) / 1e4), unit);
    const values = inputs.map((input, i) => pinned && `${input.name} ${said(input, pinned[i])}`);
    const { time, lattice } = this.field?.output ?? {};
    const shares = time?.model || lattice?.shape ? " Changes are at equal shares of the way from start to end." : "";
    this.pinNote.textContent = pinned
      ? `Pinned${this.beliefs.designs.at(pinned).outside ? ", outside the runs" : ""}: ${values.join(", ")}.${shares}`
      : "Pin a design to see what changes as you leave it.";
    for (const view of this.views)
      view.pin(pinned && !this.withholds(view.output, pinned) ? this.belief(view.output, pinned) : null);
    this.show();
    for (const view of this.views) view.settle();
  }

  belief(output, design) {
    return this.beliefs.about(output, design, output.time ? this.step : 0);
  }

  withholds({ name, components }, design) {
    return this.beliefs.designs.at(design).withheld.includes(components?.[0] ?? name);
  }

  /** One frame: predict at the sliders' design, and paint. */
  show(dragging = false) {
    cancelAnimationFrame(this.frame);
    this.frame = null;
    const { design } = this.state;
    for (const view of this.views) view.show(this.belief(view.output, design));
    const time = this.field?.output.time;
    if (time) this.timeline.show(time, this.beliefs.times(this.field.output, design), this.step);
    this.withholding.hidden = !(this.field && this.withholds(this.field.output, design));
    this.readings.show(this.state, dragging);
    this.markOutside(design);
    this.markFailing(design);
  }

  markFailing(design) {
    const { chance, avoided } = this.beliefs.designs.at(design);
    if (chance === undefined) return;
    const percent = chance < 0.01 ? "under 1" : chance > 0.99 ? "over 99" : Math.round(100 * chance);
    const warning = avoided ? " Runs near this design failed, so the prediction may be far off." : "";
    this.failing.textContent = `Chance that the solver fails: ${percent}%.${warning}`;
    this.failing.className = `ff-failing ${avoided ? "ff-warning" : "ff-hint"}`;
    this.failing.hidden = false;
  }

  markOutside(design) {
    const { outside, beyond, faults } = this.beliefs.designs.at(design);
    this.element.classList.toggle("ff-extrapolating", outside);
    this.outside.hidden = !outside;
    const reasons = this.scene.inputs
      .filter((_, i) => beyond[i])
      .map(({ name, unit, runLow, runHigh, log, menu }) => {
        if (menu) return `No run has this ${name}.`;
        const ends = [runLow, runHigh].map((end) => figure(end, (log ? end : runHigh - runLow) / 1000));
        return `The runs have ${name} from ${withUnit(ends.join(" to "), unit)}.`;
      })
      .concat(faults);
    const text = `Outside the runs. ${reasons.join(" ") || "No run is near this design."} The prediction and its interval may be far off.`;
    if (outside && this.outside.textContent !== text) this.outside.textContent = text;
  }

  remove() {
    cancelAnimationFrame(this.frame);
    this.timeline.stop();
    this.observer.disconnect();
    this.element.remove();
  }
}
