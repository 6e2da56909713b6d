// Several fields side by side, each on its own part, under one camera and one cut. It is a Streamlit component.

import { Camera } from "./camera.js";
import { button, html } from "./dom.js";
import { extremeMarks, markAt, spotText } from "./marks.js";
import { estimate, marginText, valueText, widened, withUnit } from "./numbers.js";
import { OrbitPlot } from "./orbit.js";
import { extremePoints, firstPoints, Part, valueAt } from "./part.js";
import { PartMap } from "./partmap.js";
import { cutOf, cutTool, hintFor, lookTools, middleCut, planeOf, toolGroup } from "./parttools.js";
import { rangeText } from "./scales.js";
import { unpack } from "./unpack.js";

class Comparison {
  /** The first argument is what finefield.report.comparison gives. */
  constructor({ parts, panels, colours }, setting) {
    const [first] = parts;
    this.description = first;
    this.setting = setting;
    this.parts = parts.map((description) => new Part(description));
    this.camera = first.axes.length === 3 ? new Camera(first, setting) : null;
    if (first.box && setting.cut === undefined) setting.cut = middleCut(first, 1, this.camera);
    const moved = () => (this.frame ??= requestAnimationFrame(() => this.paint()));
    this.panels = panels.map((given) => this.panel(given, colours, moved));
    const released = () => this.redraw();
    const reset = () => {
      this.camera?.set(null);
      this.zoom = null;
      released();
    };
    const tools = html(
      "div",
      { class: "ff-tools" },
      ...(this.camera ? [cutTool(first, setting, this.camera, { moved, released })] : []),
      toolGroup(...lookTools(first, setting, released), button("Reset view", reset)),
    );
    const grid = html("div", { class: "ff-panels" }, ...this.panels.map(({ plot }) => plot.element));
    this.element = html(
      "div",
      { class: "ff-viewer ff-comparison" },
      html("div", { class: "ff-field" }, tools, grid, hintFor(first)),
    );
    this.observer = new ResizeObserver(released);
    this.observer.observe(grid);
  }

  panel(given, colours, moved) {
    const { kind, title, values } = given;
    const panel = { ...given, part: this.parts[given.part], points: extremePoints(values, firstPoints(values.length)) };
    const events = {
      describe: (spot) => this.describe(panel, spot),
      probe: (spot) => {
        this.probe = spot && { spot, cells: panel.cells };
        moved();
      },
      zoom: (ranges) => {
        this.zoom = ranges;
        this.redraw();
      },
      moved,
      released: () => {},
    };
    panel.plot = this.camera
      ? new OrbitPlot("compared", title, colours[kind], this.camera, events)
      : new PartMap("compared", title, colours[kind], events);
    return panel;
  }

  describe({ part, values, low, high, output }, spot) {
    const mean = valueAt(values, spot);
    const banded = low && estimate({ mean, low: valueAt(low, spot), high: valueAt(high, spot) }, output);
    const lines = low
      ? [banded.value, banded.interval]
      : [withUnit(valueText(mean, output.range, output), output.unit)];
    return [...lines, spotText(part, spot)];
  }

  redraw() {
    for (const { plot, output, kind } of this.panels) {
      const scale = { ...output, range: widened(output.range), rooted: kind === "margin" };
      if (this.camera) plot.arrange(scale);
      else {
        const bounds = this.description.bounds.map((ends) => widened(ends, 0.03));
        plot.arrange(planeOf({ ...this.description, bounds }, [0, 1], this.setting), this.zoom, scale);
      }
    }
    this.paint();
  }

  paint() {
    cancelAnimationFrame(this.frame);
    this.frame = null;
    for (const part of this.parts) {
      part.slice(cutOf(this.description, this.setting));
      part.pose();
    }
    for (const panel of this.panels) {
      const { part, plot, values, points, kind, output } = panel;
      const extremes = points.map((point) => values[point]);
      const say = (value) =>
        withUnit(kind === "margin" ? marginText(value, output) : valueText(value, extremes, output), output.unit);
      const marks = extremeMarks(part, values, points, say);
      // A probe stands on every panel that has the same cells.
      if (this.probe?.cells === panel.cells)
        marks.push(markAt(part, "probe", this.probe.spot, this.describe(panel, this.probe.spot)));
      plot.paint({ layers: part.layers, values, ghosts: [], marks, wired: this.setting.wired }, extremes);
      plot.note.textContent = rangeText(kind, extremes, output);
    }
  }

  remove() {
    cancelAnimationFrame(this.frame);
    this.observer.disconnect();
    this.element.remove();
  }
}

const comparisons = new WeakMap();
const sharedSetting = {}; // the camera and the cut outlast a change of run, field or page

export default function mount({ data, parentElement }) {
  const given = unpack(data);
  let current = comparisons.get(parentElement);
  if (current?.digest !== given.digest || !current.element.isConnected) {
    current?.remove();
    current = Object.assign(new Comparison(given, (sharedSetting[given.kind] ??= {})), { digest: given.digest });
    current.element.comparison = current;
    parentElement.append(current.element);
    comparisons.set(parentElement, current);
  }
  return () => current.element.isConnected || current.remove();
}
