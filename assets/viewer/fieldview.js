// One field's panels on a line or a plane: the prediction, its uncertainty, its change, and a line cut.

import { Curve } from "./curve.js";
import { button, html } from "./dom.js";
import { atPoint, sampleImage, Sheet } from "./field.js";
import { Heatmap } from "./heatmap.js";
import { LineCut } from "./linecut.js";
import { changeText, estimate, extent, placeText, positionIn } from "./numbers.js";
import { rangeText, scaleChoice, scalesFor, TITLES } from "./scales.js";

export class FieldView {
  /**
   * `look` is how the field was left, and is kept up to date: {line, fitted}, either of which may be missing.
   * `believe(model, design)` runs a model's graph. `changed` is called after a change.
   */
  constructor(output, colours, look, believe, changed) {
    const { axes, note, shape, bounds } = output.lattice;
    look.line ??= [0, 1].map((across) => [across, 0.5]);
    Object.assign(this, { output, look, believe });
    this.flat = axes.length === 1;
    this.zoom = null;
    this.sheet = new Sheet(output);
    if (shape) this.sheet.x.bounds = bounds[0];
    this.images = Object.fromEntries(Object.keys(TITLES).map((kind) => [kind, new Float64Array(this.sheet.size)]));
    this.plots = {};
    for (const [kind, title] of Object.entries(TITLES)) {
      const events = { hover: (x, y) => this.hover(kind, x, y), zoom: (ranges) => this.setZoom(ranges, kind) };
      this.plots[kind] = this.flat ? new Curve(kind, title, events) : new Heatmap(kind, title, colours[kind], events);
    }
    this.lineCut = this.flat
      ? null
      : new LineCut(this.plots.prediction, output, look.line, () => this.redraw(), changed);
    this.reset = button("Reset zoom", () => this.setZoom(null), { hidden: "" });
    const scales = scaleChoice(look, () => {
      this.settle();
      changed();
    });
    const { prediction, margin, difference } = this.plots;
    const panels = [prediction, difference, margin, ...(this.flat ? [] : [this.lineCut.plot])];
    this.element = html(
      "div",
      { class: "ff-field" },
      html("div", { class: "ff-tools" }, html("div", { class: "ff-tool" }, "Scale", scales), this.reset),
      html("div", { class: "ff-panels" }, ...panels.map((plot) => plot.element)),
      html(
        "p",
        { class: "ff-hint" },
        `Drag a box to zoom. ${this.flat ? "" : "Drag the white handles to move the line. "}${note}`,
      ),
    );
  }

  /** The nodes along x at a belief's design. */
  move({ design }) {
    const { shape } = this.output.lattice;
    if (shape) this.sheet.move(this.believe(shape, design).mean);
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
    this.scales = scalesFor(this.output, this.images, this.extremes, this.pinnedImage, this.look.fitted, this.flat);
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
    if (this.flat) return;
    const positions = this.lineCut.places.map(([x, y]) => [positionIn(sheet.x.nodes, x), positionIn(sheet.y.nodes, y)]);
    const sample = (image) =>
      image && positions.map((position) => sampleImage(image, sheet.x.nodes.length, ...position));
    this.lineCut.paint(...[images.prediction, images.margin, pinned].map(sample));
  }

  /** The closest mesh point's own numbers, as Python would give them. */
  hover(kind, x, y) {
    const { sheet, output } = this;
    const column = Math.round(positionIn(sheet.x.nodes, x));
    const row = this.flat ? 0 : Math.round(positionIn(sheet.y.nodes, y));
    const node = row * sheet.x.nodes.length + column;
    const point = sheet.pointAt(node);
    if (point === null) return null;
    const predicted = atPoint(output, this.belief, point);
    const { value, interval } = estimate(predicted, output);
    const place = (this.flat ? [sheet.x] : [sheet.x, sheet.y]).map((axis) => placeText(axis, axis.coordinates[point]));
    const against = this.pinned ? [changeText(predicted.mean - atPoint(output, this.pinned, point).mean, output)] : [];
    const spot = { x: sheet.x.coordinates[point], y: this.flat ? this.images[kind][node] : sheet.y.coordinates[point] };
    return { ...spot, lines: [value, interval, ...against, place.join(", ")] };
  }
}
