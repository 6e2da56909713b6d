// One field's panels on its own part, whose shape may follow the sliders too.

import { Arrows, Flow, sitesOnLayers } from "./arrows.js";
import { Camera } from "./camera.js";
import { button, choice, html } from "./dom.js";
import { History } from "./history.js";
import { Layer } from "./layer.js";
import { LineCut } from "./linecut.js";
import { extremeMarks, markAt, spotText } from "./marks.js";
import { changeText, estimate, extent, marginText, valueText, widened, withUnit } from "./numbers.js";
import { OrbitPlot } from "./orbit.js";
import { extremePoints, valueAt } from "./part.js";
import { PartField } from "./partfield.js";
import { PartMap } from "./partmap.js";
import { cutOf, cutTool, displacementTool, hintFor, lookTools, middleCut, planeOf, toolGroup } from "./parttools.js";
import { rangeText, scaleChoice, scalesFor, TITLES } from "./scales.js";
import { lineSampler } from "./section.js";

export class PartView {
  /**
   * `look` is how this field was left: {line, fitted, shown, probe}. `setting` is what all fields share: see parttools.js.
   * `changed` is called after a change, and `seek(step)` to choose a time.
   */
  constructor(output, colours, look, setting, beliefs, { changed, seek }) {
    Object.assign(this, { output, look, setting, beliefs, changed });
    const { axes, box } = output.part;
    this.field = new PartField(output, beliefs);
    this.history = output.time ? new History(output, beliefs, seek) : null;
    this.flow = output.arrows ? new Flow(output, beliefs, setting) : null;
    this.spatial = axes.length === 3;
    this.camera = this.spatial ? new Camera(output.part, setting) : null;
    this.difference = new Float64Array(this.field.part.count);
    this.undisplaced = new Layer(this.field.part, this.field.part.skin.patch);
    look.line ??= [0, 1].map((across) => [across, 0.5]);
    // The outside of a box says little of what is in it.
    if (box && setting.cut === undefined) setting.cut = middleCut(output.part, 1, this.camera);
    this.makePanels(colours);
    this.tools = html("div", { class: "ff-tools" });
    const panels = html("div", { class: "ff-panels" }, ...this.panels.map((plot) => plot.element));
    const kind = this.spatial ? "ff-spatial" : "ff-planar";
    this.element = html("div", { class: `ff-field ${kind}` }, this.tools, panels, hintFor(output.part));
  }

  makePanels(colours) {
    const events = {
      describe: (spot) => this.describe(spot),
      probe: (spot) => this.alter(() => (this.look.probe = spot && { ...spot, of: this.field.part.count })),
      zoom: (ranges) => {
        this.zoom = ranges;
        this.redraw();
      },
      moved: () => (this.frame ??= requestAnimationFrame(() => this.paint())),
      released: () => this.changed(),
    };
    const panel = (kind) =>
      this.spatial
        ? new OrbitPlot(kind, TITLES[kind], colours[kind], this.camera, events)
        : new PartMap(kind, TITLES[kind], colours[kind], events);
    this.plots = Object.fromEntries(["prediction", "difference", "margin"].map((kind) => [kind, panel(kind)]));
    this.map = this.spatial ? new PartMap("section", "On the cut", colours.prediction, events) : this.plots.prediction;
    const drawLine = () => {
      this.lineCut.arrange(this.plane, this.scales.cut);
      this.paintLine();
    };
    const filled = this.spatial ? this.output.part.solids : this.output.part.faces.length;
    this.lineCut = filled ? new LineCut(this.map, this.output, this.look.line, drawLine, this.changed) : null;
    const { prediction, difference, margin } = this.plots;
    const [history, line] = [this.history?.plot, this.lineCut?.plot];
    const panels = this.spatial ? [difference, margin, history, this.map] : [history, difference, margin];
    this.panels = [prediction, ...panels, line].filter(Boolean);
    const marked = this.flow ? [...new Set([prediction, this.map])] : [];
    this.arrows = new Map(marked.map((plot) => [plot, new Arrows(plot)]));
  }

  /** Other fields may have changed what they share with this one, so the controls are made whenever it is opened. */
  makeTools() {
    const { setting, look, camera, output } = this;
    const released = () => this.alter(() => {});
    const kinds = Object.keys(TITLES);
    const names = ["Prediction", "Uncertainty", "Change"].slice(0, this.pinned ? 3 : 2);
    const shown = choice("Show", names, kinds.indexOf(this.kind), (index) =>
      this.alter(() => (look.shown = kinds[index])),
    );
    const moved = () =>
      (this.frame ??= requestAnimationFrame(() => {
        this.compute();
        this.paint();
      }));
    const { displacements } = output.part;
    const usual = (vector) => this.field.usualScale(vector);
    const reset = () => {
      camera?.set(null);
      this.zoom = null;
    };
    this.tools.replaceChildren(
      ...(this.spatial ? [shown] : []),
      toolGroup("Scale", scaleChoice(look, released)),
      toolGroup(
        ...(this.flow ? [this.flow.tool(released)] : []),
        ...lookTools(output.part, setting, released),
        button("Reset view", () => this.alter(reset)),
      ),
      ...(this.spatial
        ? [html("div", { class: "ff-break" }), cutTool(output.part, setting, camera, { moved, released })]
        : []),
      ...(displacements.length ? [displacementTool(displacements, setting, usual, released)] : []),
    );
  }

  alter(action) {
    action();
    this.compute();
    this.settle();
    this.changed();
  }

  /** In space, one of the panels is shown at a time. */
  get kind() {
    const { shown = "prediction" } = this.look;
    return shown === "difference" && !this.pinned ? "prediction" : shown;
  }

  get shown() {
    const wanted = (kind) => (this.spatial ? kind === this.kind : kind !== "difference" || this.pinned);
    return Object.entries(this.plots).filter(([kind]) => wanted(kind));
  }

  get probe() {
    return this.look.probe?.of === this.field.part.count ? this.look.probe : null;
  }

  get images() {
    return { prediction: this.field.means, margin: this.field.margins, difference: this.difference };
  }

  /** `belief` is the pinned design's, or null. */
  pin(belief) {
    const same = Boolean(belief) === Boolean(this.pinned);
    this.pinned = belief;
    if (belief) this.before ??= new PartField(this.output, this.beliefs);
    if (!same) this.makeTools();
    this.element.classList.toggle("ff-comparing", Boolean(belief));
    this.scales = null; // nothing is painted until the panels are laid out again
  }

  /** The work of one frame. */
  show(belief) {
    this.belief = belief;
    if (this.pinned && this.pinned.step !== belief.step) this.pinned = this.pinned.atStep(belief.step);
    this.compute(Boolean(this.scales));
    if (this.scales) this.paint();
  }

  compute(quick = false) {
    const { field, before, difference, setting } = this;
    const cut = cutOf(this.output.part, setting);
    field.predict(this.belief, cut, setting.displacement, quick, this.probe ?? this.history?.spot);
    if (field.part.shift) this.undisplaced.place(null, cut);
    if (!this.pinned) return;
    before.predict(this.pinned, cut, null);
    for (const point of field.points) difference[point] = field.means[point] - before.means[point];
  }

  settle() {
    const { output, belief, pinned, look } = this;
    const images = this.history?.survey(belief, pinned) ?? { ...this.images, pinned: pinned && this.before.means };
    this.scales = scalesFor(output, images, extent(images.prediction), look.fitted, false);
    this.flow?.settle(belief, look.fitted);
    this.redraw();
  }

  /** What the flat map shows, if there is one. It holds the part as it is now, even outside the runs. */
  findPlane() {
    const { part } = this.field;
    if (this.spatial && !(part.cut && this.lineCut)) return null;
    const axes = [0, 1, 2].filter((axis) => axis !== (part.cut?.axis ?? 2));
    const plane = planeOf(this.output.part, axes, this.setting);
    const frame = { ...plane };
    ["x", "y"].forEach((name, i) => {
      const own = extent(part.mapped.along([0, 1, 2, 3].map((axis) => Number(axis === axes[i]))));
      frame[name] = { ...plane[name], nodes: widened(extent([...plane[name].nodes, ...own]), 0.03) };
    });
    return { ...plane, frame };
  }

  /** Lay the panels out afresh. */
  redraw() {
    const before = String(this.plane?.axes);
    const plane = (this.plane = this.findPlane());
    if (String(plane?.axes) !== before) this.zoom = null;
    const shown = [...this.shown.map(([, plot]) => plot), ...(plane ? [this.map, this.lineCut?.plot] : [])];
    for (const plot of this.panels) plot.element.hidden = !shown.includes(plot) && plot !== this.history?.plot;
    for (const [kind, plot] of this.shown) {
      if (this.spatial) plot.arrange(this.scales[kind]);
      else plot.arrange(plane.frame, this.zoom, this.scales[kind]);
    }
    if (plane && this.spatial) this.map.arrange(plane.frame, this.zoom, this.scales.prediction);
    if (plane) this.lineCut?.arrange(plane, this.scales.cut);
    this.history?.arrange(this.belief, this.pinned, this.probe, this.scales.cut);
    this.paint();
  }

  paint() {
    cancelAnimationFrame(this.frame);
    this.frame = null;
    const { field, output, probe } = this;
    const { part } = field;
    const moved = this.pinned && output.part.shape ? [this.before.part.skin] : [];
    const ghosts = [...moved, ...(part.shift ? [this.undisplaced] : [])];
    const [spot, said] = [probe ?? this.history?.spot, probe ? this.describe(probe) : []];
    for (const [kind, plot] of this.shown) {
      const values = this.images[kind];
      const points = extremePoints(values, field.points);
      const extremes = points.map((point) => values[point]);
      const say = (value) =>
        withUnit(kind === "margin" ? marginText(value, output) : valueText(value, extremes, output), output.unit);
      const marks = [
        ...(spot && !probe ? [markAt(part, "peak", spot, [])] : []),
        ...extremeMarks(part, values, points, say),
        ...(probe ? [markAt(part, "probe", probe, said)] : []),
      ];
      if (!this.spatial && kind !== "prediction") marks.forEach((mark) => (mark.lines = []));
      plot.paint({ layers: part.layers, values, ghosts, marks, wired: this.setting.wired }, extremes);
      plot.note.textContent =
        rangeText(kind, extremes, output) + (field.points === field.every ? "" : " in what is drawn");
    }
    if (this.plane && this.spatial) this.paintSection();
    if (this.plane) this.paintLine();
    this.history?.paint(this.belief, spotText(part, spot));
    for (const [plot, arrows] of this.arrows) {
      if (plot.element.hidden) continue;
      const { view, picture } = plot.picture;
      const sites = () => sitesOnLayers(picture.layers, view);
      arrows.draw(this.flow.at(this.belief), sites, (vector) => view.seen(vector));
    }
  }

  paintSection() {
    const { part, means: values } = this.field;
    const extremes = extent(part.mapped.patch.sample(values));
    const ghosts = this.pinned && this.output.part.shape ? [this.before.part.mapped] : [];
    this.map.paint({ layers: [part.mapped], values, ghosts, marks: [], wired: this.setting.wired }, extremes);
    const missed = Number.isNaN(extremes[0]);
    this.map.note.textContent = missed ? "The plane misses the part" : rangeText("prediction", extremes, this.output);
  }

  /** The line stays where it is, and each design's part is sampled where it crosses it. */
  paintLine() {
    if (!this.lineCut) return;
    const sampler = ({ part }) => lineSampler(part, part.mapped.patch, this.plane.axes, this.lineCut.places);
    const { field, before } = this;
    const sample = sampler(field);
    this.lineCut.paint(sample(field.means), sample(field.margins), this.pinned && sampler(before)(before.means));
  }

  describe(spot) {
    const { field, output } = this;
    const predicted = field.belief.between(spot);
    const { value, interval } = estimate(predicted, output);
    const against = this.pinned ? [changeText(predicted.mean - valueAt(this.before.means, spot), output)] : [];
    return [value, interval, ...against, spotText(field.part, spot)];
  }
}
