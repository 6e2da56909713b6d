// A series over all its steps: what its scales must hold, and the history at one spot.

import { Curve } from "./curve.js";
import { setAttributes, svg } from "./dom.js";
import { interval } from "./field.js";
import { estimate, extent, positionIn, widened } from "./numbers.js";
import { firstPoints, spotAt } from "./part.js";
import { timeText } from "./timeline.js";

export class History {
  /** `seek(step)` is told of a click. */
  constructor(output, beliefs, seek) {
    Object.assign(this, { output, beliefs });
    const click = (x) => seek(this.stepAt(x));
    const title = output.time.sweep ? "Response" : "History";
    this.plot = new Curve("history", title, { hover: (x) => this.hover(x), click });
    this.cursor = svg("line", { class: "ff-cursor", y2: "100%" });
    this.plot.marks.append(this.cursor);
  }

  /**
   * The images of every step, end to end, so that no scale need change with the time. It also finds the `peak`.
   * This is too slow for a drag.
   */
  survey(belief, pinned) {
    const key = String([belief.design, pinned?.design]);
    if (key === this.surveyed) return this.whole;
    const { count, time } = this.output;
    const all = firstPoints(count * time.nodes.length);
    const [first, blank] = [belief.atStep(0), () => new Float64Array(all.length)];
    const prediction = first.fillMeans(all, blank());
    const margin = first.fillMargins(all, prediction, blank());
    const before = pinned?.atStep(0).fillMeans(all, blank());
    const difference = before?.map((value, i) => prediction[i] - value) ?? [];
    this.peak = spotAt(peakPoint(prediction, count));
    this.surveyed = key;
    return (this.whole = { prediction, margin, difference, pinned: before });
  }

  /** The means and margins at a spot, and their times. */
  read(belief, { a, b, t }) {
    const times = this.beliefs.times(this.output, belief.design);
    const [means, margins] = [times.map(() => 0), times.map(() => 0)];
    times.forEach((_, step) => {
      const then = belief.atStep(step);
      const [from, to] = [then.mean(a), then.mean(b)];
      means[step] = from + t * (to - from);
      margins[step] = (1 - t) * then.margin(a, from) + t * then.margin(b, to);
    });
    return { times, means, margins };
  }

  /**
   * The axes hold still while a slider moves, until the curve would leave them.
   * With no `probe`, the history is that of the peak.
   */
  arrange(belief, pinned, probe, scale) {
    this.spot = probe ?? this.peak;
    this.probed = Boolean(probe);
    this.scale = scale;
    this.before = pinned && this.read(pinned, this.spot);
    this.frame(this.read(belief, this.spot));
  }

  /** The range is the history's own, since a probe far from the peak may use little of the field's. */
  frame({ times, means, margins }) {
    const { output, before, scale } = this;
    const ends = [...means].flatMap((mean, step) => interval(output, mean, margins[step]));
    const range = widened(extent([...ends, ...(before?.means ?? [])]), 0.2);
    const bounds = extent([...output.time.bounds, ...(before?.times ?? [])]);
    this.plot.arrange({ x: { ...output.time, nodes: times, bounds } }, null, { ...scale, range });
  }

  /** `place` is where the spot is, in words. */
  paint(belief, place) {
    const { plot, before, output } = this;
    const { times, means, margins } = (this.now = this.read(belief, this.spot));
    const [least, most] = extent(means);
    if (least < plot.ranges.y[0] || most > plot.ranges.y[1]) this.frame(this.now);
    plot.place(times, before?.times);
    plot.paint(means, { margins, pinned: before?.means, output });
    const column = plot.toColumn(times[belief.step]);
    setAttributes(this.cursor, { x1: column, x2: column });
    plot.note.textContent = `at the ${this.probed ? "probe" : "peak"}: ${place}`;
    plot.showTip();
  }

  stepAt(x) {
    const { times } = this.now;
    return x <= times[0] ? 0 : x >= times.at(-1) ? times.length - 1 : Math.round(positionIn(times, x));
  }

  hover(x) {
    const [{ times, means, margins }, step] = [this.now, this.stepAt(x)];
    if (Number.isNaN(means[step])) return null;
    const [low, high] = interval(this.output, means[step], margins[step]);
    const said = estimate({ mean: means[step], low, high }, this.output);
    const lines = [said.value, said.interval, timeText(this.output.time, times, step)];
    return { x: times[step], y: means[step], lines };
  }
}

/** Where the value furthest from zero lies. A tie, as in a uniform start, goes to the point that stays furthest. */
function peakPoint(values, count) {
  const [peaks, totals] = [new Float64Array(count), new Float64Array(count)];
  values.forEach((value, i) => {
    peaks[i % count] = Math.max(peaks[i % count], Math.abs(value) || 0);
    totals[i % count] += Math.abs(value) || 0;
  });
  const tied = (1 - 1e-9) * extent(peaks)[1];
  const scores = totals.map((total, point) => (peaks[point] >= tied ? total : -1));
  return scores.indexOf(extent(scores)[1]);
}
