// A flat part, or the section of a solid, on its own cells and with axes.

import { View } from "./camera.js";
import { MapPlot, rangesOf } from "./heatmap.js";
import { PartCanvas } from "./partcanvas.js";

export class PartMap extends MapPlot {
  /** `describe(spot)` gives a hover's lines, and `probe(spot)` is told of a click, with null off the part. */
  constructor(kind, title, colours, { describe, probe, zoom }) {
    const click = (x, y) => probe(this.picture.pick(this.toColumn(x), this.toRow(y))?.spot ?? null);
    super(kind, title, colours, { zoom, click, hover: (x, y) => this.found(x, y, describe) });
    this.picture = new PartCanvas(this.canvas, this.bar);
    this.marks.append(this.picture.markers);
    this.body.append(this.picture.notice);
  }

  found(x, y, describe) {
    const hit = this.picture.pick(this.toColumn(x), this.toRow(y));
    return hit && { x: hit.place[this.across[0]], y: hit.place[this.across[1]], lines: describe(hit.spot) };
  }

  /** `sheet` is {x, y, axes, stretched}, where `axes` are the numbers of the two among the part's. */
  arrange(sheet, zoom, scale) {
    const [x, y] = rangesOf(sheet, zoom);
    const toScale = x.unit === y.unit && !sheet.stretched;
    const [wide, tall] = rangesOf(sheet, null).map(({ range: [low, high] }) => high - low);
    this.element.style.setProperty("--aspect", toScale ? tall / wide : "");
    this.layOut(x, y, scale);
    if (toScale) {
      this.layOut(...this.toScale(x, y), scale);
      this.layOut(...this.toScale(x, y), scale); // the first may have changed the labels' width
    }
    this.across = sheet.axes;
    const { width, height } = this.box;
    const rows = [
      [0, 0, 0, this.toColumn(0)],
      [0, 0, 0, this.toRow(0)],
      [0, 0, 0, 0],
    ];
    rows[0][sheet.axes[0]] = width / (this.ranges.x[1] - this.ranges.x[0]);
    rows[1][sheet.axes[1]] = height / (this.ranges.y[0] - this.ranges.y[1]);
    this.view = new View(width, height, rows);
  }

  /** The two axes, one of them widened so that a pixel is as long on both. */
  toScale(x, y) {
    const sizes = [this.box.width, this.box.height];
    const pixel = Math.max(...[x, y].map(({ range: [low, high] }, i) => (high - low) / sizes[i]));
    const about = ([low, high], size) => [-1, 1].map((side) => (low + high + side * pixel * size) / 2);
    return [x, y].map((axis, i) => ({ ...axis, range: about(axis.range, sizes[i]) }));
  }

  paint(picture, extremes) {
    this.picture.draw(this.view, picture);
    this.bar.markPast(extremes);
    this.showTip();
  }
}
