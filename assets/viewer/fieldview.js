// One field's panels on a line or a plane: the prediction, its uncertainty, its change, and a line cut.

import { Arrows, Flow, sitesOnSheet } from "./arrows.js";
import { Curve } from "./curve.js";
import { button, html, setAttributes, svg } from "./dom.js";
import { sampleImage, Sheet } from "./field.js";
import { Heatmap } from "./heatmap.js";
import { History } from "./history.js";
import { LineCut } from "./linecut.js";
import { changeText, estimate, extent, placeText, positionIn } from "./numbers.js";
import { spotAt } from "./part.js";
import { toolGroup } from "./parttools.js";
import { rangeText, scaleChoice, scalesFor, TITLES } from "./scales.js";

export class FieldView {
  /**
   * `look` is how the field was left, and is kept up to date: {line, fitted, probe}, any of which may be missing.
   * `setting` is what all fields share. `changed` is called after a change, and `seek(step)` to choose a time.
   */
  constructor(output, colours, look, setting, beliefs, { changed, seek }) {
    const { axes, note, shape, bounds } = output.lattice;
    look.line ??= [0, 1].map((across) => [across, 0.5]);
    Object.assign(this, { output, look, beliefs, changed });
    this.flat = axes.length === 1;
    this.zoom = null;
    this.sheet = new Sheet(output);
    if (shape) this.sheet.x.bounds = bounds[0];
    this.images = Object.fromEntries(Object.keys(TITLES).map((kind) => [kind, new Float64Array(this.sheet.size)]));
    this.plots = {};
    for (const [kind, title] of Object.entries(TITLES)) {
      const events = { hover: (x, y) => this.hover(kind, x, y), zoom: (ranges) => this.setZoom(ranges, kind) };
      if (output.time) events.click = (x, y) => this.setProbe(this.nodeAt(x, y));
      this.plots[kind] = this.flat ? new Curve(kind, title, events) : new Heatmap(kind, title, colours[kind], events);
    }
    this.lineCut = this.flat
      ? null
      : new LineCut(this.plots.prediction, output, look.line, () => this.redraw(), changed);
    this.reset = button("Reset zoom", () => this.setZoom(null), { hidden: "" });
    this.history = output.time ? new History(output, beliefs, seek) : null;
    const { prediction, margin, difference } = this.plots;
    this.marker = svg("g", { class: "ff-marker ff-probe" }, svg("circle", { r: 5 }), svg("circle", { r: 5 }));
    if (this.history) prediction.marks.append(this.marker);
    this.flow = output.arrows && !this.flat ? new Flow(output, beliefs, setting) : null;
    this.arrows = this.flow && new Arrows(prediction);
    const panels = [prediction, this.history?.plot, difference, margin, this.lineCut?.plot].filter(Boolean);
    const hints = [
      "Drag a box to zoom.",
      this.flat ? "" : "Drag the white handles to move the line.",
      this.history ? "Click to leave a probe, and on the probe to remove it." : "",
      note,
    ];
    this.tools = html("div", { class: "ff-tools" });
    this.element = html(
      "div",
      { class: "ff-field" },
      this.tools,
      html("div", { class: "ff-panels" }, ...panels.map((plot) => plot.element)),
      html("p", { class: "ff-hint" }, hints.join(" ")),
    );
  }

  /** Other fields may have changed what they share with this one, so the controls are made whenever it is opened. */
  makeTools() {
    const released = () => {
      this.settle();
      this.changed();
    };
    const arrows = this.flow ? [toolGroup(this.flow.tool(released))] : [];
    this.tools.replaceChildren(toolGroup("Scale", scaleChoice(this.look, released)), ...arrows, this.reset);
  }

  get probe() {
    return this.look.probe?.of === this.output.count ? this.look.probe : null;
  }

  setProbe(node) {
    const point = this.sheet.pointAt(node);
    this.look.probe = point === null || point === this.probe?.a ? null : { ...spotAt(point), of: this.output.count };
    this.redraw();
    this.changed();
  }

  /** The nodes along x at a belief's design. */
  move({ design }) {
    const { shape } = this.output.lattice;
    if (shape) this.sheet.move(this.beliefs.about(shape, design));
    return this.sheet.x.nodes;
  }

  /** `belief` is the pinned design's, or null. */
  pin(belief) {
    this.pinned = belief;
    this.pinnedImage = belief && this.sheet.means(belief);
    this.pinnedNodes = belief ? this.move(belief) : undefined;
    this.plots.difference.element.hidden = !belief;
    this.element.classList.toggle("ff-comparing", Boolean(belief));
    this.scales = null; // nothing is painted until the panels are laid out again
  }

  /** The work of one frame. */
  show(belief) {
    const { prediction, margin, difference } = this.images;
    if (this.pinned && this.pinned.step !== belief.step)
      this.sheet.means((this.pinned = this.pinned.atStep(belief.step)), this.pinnedImage);
    const pinned = this.pinnedImage;
    this.belief = belief;
    this.move(belief);
    this.sheet.means(belief, prediction);
    // A peak can fall between nodes, so the mesh's own points give the extremes.
    this.extremes = extent(this.sheet.atPoints);
    this.sheet.margins(belief, margin);
    if (pinned) for (let i = 0; i < pinned.length; i++) difference[i] = prediction[i] - pinned[i];
    if (this.scales) this.paint();
  }

  settle() {
    const { output, belief, look } = this;
    const whole = this.history?.survey(belief, this.pinned);
    const images = whole ?? { ...this.images, pinned: this.pinnedImage };
    this.scales = scalesFor(output, images, whole ? extent(whole.prediction) : this.extremes, look.fitted, this.flat);
    this.flow?.settle(belief, look.fitted);
    this.redraw();
  }

  setZoom(ranges, kind) {
    this.zoom = ranges && { ...ranges, kind };
    this.redraw();
  }

  get shown() {
    return Object.entries(this.plots).filter(([kind]) => kind !== "difference" || this.pinned);
  }

  /** Lay the panels out afresh. */
  redraw() {
    const { sheet, zoom, scales } = this;
    this.reset.hidden = !zoom;
    for (const [kind, plot] of this.shown) {
      // Curves share only their horizontal axis.
      plot.arrange(sheet, this.flat && zoom?.kind !== kind ? { x: zoom?.x } : zoom, scales[kind]);
    }
    this.lineCut?.arrange(sheet, scales.cut);
    this.history?.arrange(this.belief, this.pinned, this.probe, scales.cut);
    this.paint();
  }

  paint() {
    const { images, output, sheet, pinnedImage: pinned } = this;
    for (const [kind, plot] of this.shown) {
      const extremes = kind === "prediction" ? this.extremes : extent(images[kind]);
      const band = { margins: images.margin, pinned, output };
      if (output.lattice.shape) plot.place(sheet.x.nodes, this.pinnedNodes);
      if (this.flat) plot.paint(images[kind], kind === "prediction" ? band : {});
      else plot.paint(images[kind], extremes);
      plot.note.textContent = rangeText(kind, extremes, output);
      plot.showTip();
    }
    if (this.history) this.paintHistory();
    if (this.flow) this.paintArrows();
    if (this.flat) return;
    const positions = this.lineCut.places.map(([x, y]) => [positionIn(sheet.x.nodes, x), positionIn(sheet.y.nodes, y)]);
    const sample = (image) =>
      image && positions.map((position) => sampleImage(image, sheet.x.nodes.length, ...position));
    this.lineCut.paint(...[images.prediction, images.margin, pinned].map(sample));
  }

  paintHistory() {
    const { sheet, belief, history } = this;
    const { prediction } = this.plots;
    const point = history.spot.a;
    const up = this.flat ? belief.mean(point) : sheet.y.coordinates[point];
    const [column, row] = [prediction.toColumn(sheet.x.coordinates[point]), prediction.toRow(up) || -9];
    setAttributes(this.marker, { transform: `translate(${column} ${row})` });
    history.paint(belief, this.placeOf(point));
  }

  paintArrows() {
    const map = this.plots.prediction;
    const seen = ([x, y]) => {
      const [across, down] = [map.toColumn(x) - map.toColumn(0), map.toRow(y) - map.toRow(0)];
      return [across, down].map((part) => (part * Math.hypot(x, y)) / Math.hypot(across, down));
    };
    this.arrows.draw(this.flow.at(this.belief), () => sitesOnSheet(map, this.sheet), seen);
  }

  nodeAt(x, y) {
    const { sheet } = this;
    const row = this.flat ? 0 : Math.round(positionIn(sheet.y.nodes, y));
    return row * sheet.x.nodes.length + Math.round(positionIn(sheet.x.nodes, x));
  }

  placeOf(point) {
    const { x, y } = this.sheet;
    return (this.flat ? [x] : [x, y]).map((axis) => placeText(axis, axis.coordinates[point])).join(", ");
  }

  /** The closest mesh point's own numbers, as Python would give them. */
  hover(kind, x, y) {
    const { sheet, output } = this;
    const node = this.nodeAt(x, y);
    const point = sheet.pointAt(node);
    if (point === null) return null;
    const predicted = this.belief.at(point);
    const { value, interval } = estimate(predicted, output);
    const against = this.pinned ? [changeText(predicted.mean - this.pinned.mean(point), output)] : [];
    const spot = { x: sheet.x.coordinates[point], y: this.flat ? this.images[kind][node] : sheet.y.coordinates[point] };
    return { ...spot, lines: [value, interval, ...against, this.placeOf(point)] };
  }
}
