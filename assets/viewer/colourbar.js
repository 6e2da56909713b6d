// The colours of a map, and the bar that says what they mean.

import { html, placeAt, setAttributes, svg } from "./dom.js";
import { labelled, ticks } from "./numbers.js";
import { labelWidth } from "./plot.js";

export class ColourBar {
  /** `colours` is red, green, blue and opacity for each of 256 shades, lowest first. */
  constructor(colours) {
    const bytes = Uint8ClampedArray.from(colours);
    this.shades = new Uint32Array(bytes.buffer);
    this.canvas = html("canvas", { width: 1, height: 256 });
    const image = new ImageData(new Uint8ClampedArray(this.shades.toReversed().buffer), 1);
    this.canvas.getContext("2d").putImageData(image, 0, 0);
    this.labels = svg("g", { class: "ff-axes ff-scale" });
    // Arrowheads on the bar say that some values are past its ends.
    const fill = (shade) => `rgb(${bytes.slice(4 * shade, 4 * shade + 3).join()})`;
    this.past = [0, 255].map((shade) => svg("path", { fill: fill(shade) }));
    this.drawing = svg("g", {}, this.labels, ...this.past);
  }

  /** `scale` is {name, unit, range, rooted}. Returns the pixels that the bar needs to the right of a map. */
  set(scale, height) {
    const [low, high] = scale.range;
    this.scale = scale;
    this.rooted = scale.rooted;
    this.marks = ticks(scale.range, height / 55);
    this.shareOf = scale.rooted ? (value) => Math.sqrt(value / high) : (value) => (value - low) / (high - low);
    return 52 + labelWidth(this.marks);
  }

  place(x, y, height) {
    placeAt(this.canvas, { x, y, width: 12, height });
    const row = (value) => y + 4 + (1 - this.shareOf(value)) * height;
    const turned = `translate(${x + 34 + labelWidth(this.marks)} ${y + height / 2}) rotate(-90)`;
    this.labels.replaceChildren(
      ...this.marks.map(({ value, text }) => svg("text", { x: x + 17, y: row(value) }, text)),
      svg("text", { class: "ff-label", transform: turned }, labelled(this.scale)),
    );
    setAttributes(this.past[0], { d: `M${x} ${y + height}h12l-6 8z` });
    setAttributes(this.past[1], { d: `M${x} ${y}h12l-6 -8z` });
  }

  markPast([least, most]) {
    this.past[0].style.display = this.shareOf(least) < -0.005 ? "" : "none";
    this.past[1].style.display = this.shareOf(most) > 1.005 ? "" : "none";
  }
}
