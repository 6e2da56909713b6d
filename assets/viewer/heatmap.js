// Maps with axes and a colour bar, and the one that shows a regular sheet of values.

import { ColourBar } from "./colourbar.js";
import { html, placeAt, setAttributes } from "./dom.js";
import { between } from "./field.js";
import { extent, positionIn } from "./numbers.js";
import { Plot } from "./plot.js";

const MOST_STRETCHED = 5; // a region more slender than this is stretched to fill the panel

export class MapPlot extends Plot {
  constructor(kind, title, colours, events) {
    super(kind, title, events);
    this.canvas = html("canvas", { role: "img", "aria-label": title });
    this.bar = new ColourBar(colours);
    this.drawing.prepend(this.bar.drawing);
    this.body.prepend(this.canvas, this.bar.canvas);
  }

  /** `aspect` is the height over the width, if the shape must be kept. */
  layOut(x, y, scale, aspect = null) {
    this.frame(x, y, { right: this.bar.set(scale, this.body.clientHeight), aspect });
    placeAt(this.canvas, this.box);
    this.bar.place(this.box.x + this.box.width + 12, this.box.y, this.box.height);
  }
}

/** A sheet's two axes, each with the range on screen. */
export const rangesOf = (sheet, zoom) =>
  ["x", "y"].map((axis) => ({ ...sheet[axis], range: zoom?.[axis] ?? extent(sheet[axis].nodes) }));

export class Heatmap extends MapPlot {
  /** Everything that holds still while a slider moves. `scale` is {name, unit, range, rooted}. */
  arrange(sheet, zoom, scale) {
    const [x, y] = rangesOf(sheet, zoom);
    const aspect = (y.range[1] - y.range[0]) / (x.range[1] - x.range[0]);
    const trueShape = !zoom && x.unit === y.unit && aspect < MOST_STRETCHED && aspect > 1 / MOST_STRETCHED;
    this.layOut(x, y, scale, trueShape ? aspect : null);
    const { width, height } = this.box;
    setAttributes(this.canvas, { width, height });
    this.image = new ImageData(width, height);
    this.columns = Float64Array.from({ length: width }, (_, i) => positionIn(sheet.x.nodes, this.toX(i + 0.5)));
    this.rows = Float64Array.from({ length: height }, (_, j) => positionIn(sheet.y.nodes, this.toY(j + 0.5)));
    this.line = new Float64Array(sheet.x.nodes.length);
  }

  /** Values are interpolated before they are coloured, so that every pixel has a colour of the bar. */
  paint(values, extremes) {
    const { columns, rows, line } = this;
    const { shades, shareOf } = this.bar;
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
    this.bar.markPast(extremes);
  }
}
