// A curve with its band, and the pinned design's curve behind it.

import { setAttributes, svg } from "./dom.js";
import { interval } from "./field.js";
import { clamp, extent, widened } from "./numbers.js";
import { Plot } from "./plot.js";

export class Curve extends Plot {
  constructor(kind, title, events) {
    super(kind, title, events);
    [this.shade, this.behind, this.line] = ["ff-band", "ff-pinned", "ff-line"].map((name) =>
      svg("path", { class: name }),
    );
    this.marks.append(this.shade, this.behind, this.line);
  }

  /** Everything that holds still while a slider moves. `scale` is {name, unit, range}. */
  arrange({ x }, zoom, scale) {
    this.frame(
      { ...x, range: zoom?.x ?? widened(extent([...extent(x.nodes), ...(x.bounds ?? [])])) },
      { ...scale, range: zoom?.y ?? scale.range },
      { grid: true },
    );
    this.place(x.nodes);
    this.line.style.strokeWidth = x.nodes.length === 1 ? 8 : "";
  }

  /** Where the values stand, and where the pinned design's do. */
  place(nodes, pinned = nodes) {
    [this.columns, this.pinnedColumns] = [nodes, pinned].map((own) =>
      Float64Array.from(own, (node) => this.toColumn(node)),
    );
  }

  paint(values, { margins = null, pinned = null, output = {} }) {
    const path = (curve, columns) => this.pieces(curve, 0, columns).map((piece) => `M${piece.join("L")}h0`);
    setAttributes(this.line, { d: path(values).join("") });
    setAttributes(this.behind, { d: pinned ? path(pinned, this.pinnedColumns).join("") : "" });
    if (!margins) return;
    const [below, above] = [-1, 1].map((side) =>
      this.pieces(
        values.map((value, i) => interval(output, value, margins[i])[Number(side > 0)]),
        side,
      ),
    );
    setAttributes(this.shade, {
      d: below.map((piece, i) => `M${[...piece, ...above[i].reverse()].join("L")}Z`).join(""),
    });
  }

  /**
   * The curve's stretches between gaps, as pixel pairs. Of the nodes in one pixel column only the extremes are kept:
   * both for a line, and the one on its `side` for the edge of a band.
   */
  pieces(values, side = 0, columns = this.columns) {
    const { box } = this;
    const pieces = [[]];
    const pixel = (i) => clamp(Math.floor(columns[i]), -1, box.width + 1);
    for (let first = 0, next; first < values.length; first = next) {
      next = first + 1;
      if (Number.isNaN(values[first])) {
        if (pieces.at(-1).length) pieces.push([]);
        continue;
      }
      let least = first;
      let most = first;
      for (const column = pixel(first); pixel(next) === column && !Number.isNaN(values[next]); next++) {
        if (values[next] < values[least]) least = next;
        if (values[next] > values[most]) most = next;
      }
      const extremes = side < 0 ? [least] : side > 0 ? [most] : [Math.min(least, most), Math.max(least, most)];
      for (const i of new Set([first, ...extremes, next - 1])) {
        pieces.at(-1).push(`${columns[i].toFixed(1)} ${clamp(this.toRow(values[i]), -1e5, 1e5).toFixed(1)}`);
      }
    }
    return pieces.filter((piece) => piece.length);
  }
}
