// A map of one sheet of values, with its colour bar.

import { html, setAttributes, svg } from "./dom.js";
import { between } from "./field.js";
import { extent, labelled, positionIn, ticks } from "./numbers.js";
import { labelWidth, Plot } from "./plot.js";

const MOST_STRETCHED = 5; // a region more slender than this is stretched to fill the panel

export class Heatmap extends Plot {
  /** `colours` is red, green, blue and opacity for each of 256 shades, lowest first. */
  constructor(kind, title, colours, events) {
    super(kind, title, events);
    const bytes = Uint8ClampedArray.from(colours);
    this.shades = new Uint32Array(bytes.buffer);
    this.canvas = html("canvas", { role: "img", "aria-label": title });
    this.bar = html("canvas", { width: 1, height: 256 });
    this.bar
      .getContext("2d")
      .putImageData(new ImageData(new Uint8ClampedArray(this.shades.toReversed().buffer), 1), 0, 0);
    this.scale = svg("g", { class: "ff-axes ff-scale" });
    // Arrowheads on the bar say that some values are past its ends.
    const fill = (shade) => `rgb(${bytes.slice(4 * shade, 4 * shade + 3).join()})`;
    this.past = [0, 255].map((shade) => svg("path", { fill: fill(shade) }));
    this.drawing.prepend(this.scale, ...this.past);
    this.body.prepend(this.canvas, this.bar);
  }

  /** Everything that holds still while a slider moves. `scale` is {name, unit, range, rooted}. */
  arrange(sheet, zoom, scale) {
    const [x, y] = ["x", "y"].map((axis) => ({ ...sheet[axis], range: zoom?.[axis] ?? extent(sheet[axis].nodes) }));
    const aspect = (y.range[1] - y.range[0]) / (x.range[1] - x.range[0]);
    const trueShape = !zoom && x.unit === y.unit && aspect < MOST_STRETCHED && aspect > 1 / MOST_STRETCHED;
    const marks = ticks(scale.range, this.body.clientHeight / 55);
    this.frame(x, y, { right: 52 + labelWidth(marks), aspect: trueShape ? aspect : null });
    const { width, height } = this.box;
    setAttributes(this.canvas, { width, height });
    place(this.canvas, this.box);
    this.image = new ImageData(width, height);
    this.columns = Float64Array.from({ length: width }, (_, i) => positionIn(x.nodes, this.toX(i + 0.5)));
    this.rows = Float64Array.from({ length: height }, (_, j) => positionIn(y.nodes, this.toY(j + 0.5)));
    this.line = new Float64Array(x.nodes.length);
    const [low, high] = scale.range;
    this.shareOf = scale.rooted ? (value) => Math.sqrt(value / high) : (value) => (value - low) / (high - low);
    this.drawScale(scale, marks);
  }

  drawScale(scale, marks) {
    const { y, height } = this.box;
    const x = this.box.x + this.box.width + 12;
    place(this.bar, { x, y, width: 12, height });
    const row = (value) => y + 4 + (1 - this.shareOf(value)) * height;
    const turned = `translate(${x + 34 + labelWidth(marks)} ${y + height / 2}) rotate(-90)`;
    this.scale.replaceChildren(
      ...marks.map(({ value, text }) => svg("text", { x: x + 17, y: row(value) }, text)),
      svg("text", { class: "ff-label", transform: turned }, labelled(scale)),
    );
    setAttributes(this.past[0], { d: `M${x} ${y + height}h12l-6 8z` });
    setAttributes(this.past[1], { d: `M${x} ${y}h12l-6 -8z` });
  }

  /** Values are interpolated before they are coloured, so that every pixel has a colour of the bar. */
  paint(values, [least, most]) {
    const { columns, rows, line, shades, shareOf } = this;
    const pixels = new Uint32Array(this.image.data.buffer);
    for (let j = 0, pixel = 0; j < rows.length; j++) {
      const below = Math.floor(rows[j]) || 0;
      const share = rows[j] - below;
      const step = share > 0 ? line.length : 0;
      for (let i = 0; i < line.length; i++)
        line[i] = 256 * shareOf(between(values, below * line.length + i, step, share));
      for (let i = 0; i < columns.length; i++, pixel++) {
        const left = columns[i] | 0;
        const shade = between(line, left, columns[i] > left ? 1 : 0, columns[i] - left);
        pixels[pixel] = Number.isNaN(shade) ? 0 : shades[shade < 0 ? 0 : shade > 255 ? 255 : shade | 0];
      }
    }
    this.canvas.getContext("2d").putImageData(this.image, 0, 0);
    this.past[0].style.display = shareOf(least) < -0.005 ? "" : "none";
    this.past[1].style.display = shareOf(most) > 1.005 ? "" : "none";
  }
}

function place(element, { x, y, width, height }) {
  Object.assign(element.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
}
