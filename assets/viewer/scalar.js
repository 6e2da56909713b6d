// A scalar output: its value, and its interval drawn against the range of the runs.

import { html } from "./dom.js";
import { changeText, clamp, estimate, widened } from "./numbers.js";

export class ScalarView {
  constructor(output) {
    this.output = output;
    [this.value, this.interval, this.change] = ["ff-value", "ff-note", "ff-note"].map((name) =>
      html("div", { class: name }),
    );
    [this.band, this.mark] = [html("i", {}), html("b", {})];
    const gauge = html(
      "div",
      { class: "ff-gauge", title: "The interval, against the range of the runs" },
      this.band,
      this.mark,
    );
    const name = html("div", { class: "ff-name" }, output.name);
    this.element = html("div", { class: "ff-scalar" }, name, this.value, gauge, this.interval, this.change);
  }

  pin(belief) {
    this.pinned = belief && belief.mean(0);
  }

  show(belief) {
    const predicted = belief.at(0);
    const { value, interval } = estimate(predicted, this.output);
    this.value.textContent = value;
    this.interval.textContent = interval;
    this.change.textContent = this.pinned === null ? "" : changeText(predicted.mean - this.pinned, this.output);
    const [least, most] = widened(this.output.range);
    const [mean, low, high] = [predicted.mean, predicted.low, predicted.high].map((at) =>
      clamp((100 * (at - least)) / (most - least), 0, 100),
    );
    this.mark.style.left = `${mean}%`;
    Object.assign(this.band.style, { left: `${low}%`, width: `${high - low}%` });
  }

  settle() {}
}
