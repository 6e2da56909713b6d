// A line across a map, with ends that can be moved, and the curve of the values along it.

import { Curve } from "./curve.js";
import { setAttributes, svg } from "./dom.js";
import { interval } from "./field.js";
import { clamp, estimate, extent, placeText, positionIn } from "./numbers.js";

const CUT_SAMPLES = 241;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };

export class LineCut {
  /**
   * `map` carries the handles. `ends` are two points, as shares of the sheet's width and height, and are moved in place.
   * `moved` is called all through a drag, and `released` at its end.
   */
  constructor(map, output, ends, moved, released) {
    this.map = map;
    this.output = output;
    this.ends = ends;
    this.moved = moved;
    this.released = released;
    this.plot = new Curve("cut", "Along the line", { hover: (x) => this.hover(x) });
    this.trace = svg("path", { class: "ff-trace" });
    this.handles = [
      this.handle("Start of the line", [0]),
      this.handle("Whole line", [0, 1]),
      this.handle("End of the line", [1]),
    ];
    map.marks.append(this.trace);
    map.drawing.append(...this.handles);
  }

  handle(label, ends) {
    const position = () => [0, 1].map((a) => ends.reduce((sum, end) => sum + this.ends[end][a], 0) / ends.length);
    const handle = svg("circle", {
      class: "ff-handle",
      r: 6,
      tabindex: 0,
      role: "button",
      "aria-label": `${label}: drag, or use the arrow keys`,
      onpointerdown: (event) => handle.setPointerCapture(event.pointerId),
      onpointermove: (event) => {
        if (!handle.hasPointerCapture(event.pointerId)) return;
        const [column, row] = this.map.pixelOf(event);
        const target = [this.map.toX(column), this.map.toY(row)];
        this.shift(
          ends,
          this.bounds.map(([low, high], a) => (target[a] - low) / (high - low) - position()[a]),
        );
      },
      onlostpointercapture: () => this.released(),
      onkeyup: (event) => ARROWS[event.key] && this.released(),
      onkeydown: (event) => {
        if (!ARROWS[event.key]) return;
        event.preventDefault();
        this.shift(
          ends,
          ARROWS[event.key].map((step) => step / 50),
        );
      },
    });
    return handle;
  }

  shift(ends, by) {
    for (const a of [0, 1]) {
      const [low, high] = extent(ends.map((end) => this.ends[end][a]));
      for (const end of ends) this.ends[end][a] += clamp(by[a], -low, 1 - high);
    }
    this.moved();
  }

  /** The coordinates at a share of the way along the line. */
  along(share) {
    const [start, end] = this.ends;
    return this.bounds.map(([low, high], a) => low + (high - low) * (start[a] + share * (end[a] - start[a])));
  }

  arrange(sheet, scale) {
    this.axes = [sheet.x, sheet.y];
    this.bounds = this.axes.map(({ nodes }) => extent(nodes));
    // The curve is drawn against the coordinate in which the line goes further.
    const reach = [0, 1].map((a) => this.ends[1][a] - this.ends[0][a]);
    const main = Math.abs(reach[0]) >= Math.abs(reach[1]) ? 0 : 1;
    this.places = Array.from({ length: CUT_SAMPLES }, (_, i) => this.along(i / (CUT_SAMPLES - 1)));
    if (reach[main] < 0) this.places.reverse();
    this.nodes = this.places.map((place) => place[main]);
    this.plot.arrange({ x: { ...this.axes[main], nodes: this.nodes } }, null, scale);
    this.plot.note.textContent = reach[1 - main] ? "" : placeText(this.axes[1 - main], this.places[0][1 - main]);
    this.drawOnMap();
  }

  drawOnMap() {
    const { map } = this;
    const pixels = [0, 0.5, 1].map((share) => this.along(share)).map(([x, y]) => [map.toColumn(x), map.toRow(y)]);
    setAttributes(this.trace, { d: `M${pixels[0]}L${pixels[2]}` });
    pixels.forEach(([column, row], i) => {
      const seen = column > -1 && column < map.box.width + 1 && row > -1 && row < map.box.height + 1;
      setAttributes(this.handles[i], {
        cx: map.box.x + column,
        cy: map.box.y + row,
        display: seen ? "inline" : "none",
      });
    });
  }

  /** Each is a list of the values at `places`. */
  paint(means, margins, pinned) {
    this.means = means;
    this.margins = margins;
    this.plot.paint(means, { margins, pinned, output: this.output });
    this.plot.showTip();
  }

  hover(x) {
    const i = Math.round(positionIn(this.nodes, x));
    const [mean, margin] = [this.means[i], this.margins[i]];
    if (!Number.isFinite(mean)) return null;
    const [low, high] = interval(this.output, mean, margin);
    const said = estimate({ mean, low, high }, this.output);
    const place = this.places[i].map((coordinate, a) => placeText(this.axes[a], coordinate)).join(", ");
    return { x: this.nodes[i], y: mean, lines: [said.value, said.interval, place] };
  }
}
