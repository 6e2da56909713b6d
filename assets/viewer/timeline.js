// The slider that chooses a series' step, and plays it.

import { button, html, setAttributes } from "./dom.js";
import { figure, withUnit } from "./numbers.js";

const PLAY_SECONDS = 6; // for the whole series
const SLOWEST_STEP = 0.4; // seconds

/** A step's time, such as "t = 2.5 s", in digits that tell it from its neighbours'. */
export function timeText({ name, unit }, times, step) {
  const gaps = [step - 1, step + 1].map((other) => Math.abs(times[other] - times[step])).filter((gap) => gap > 0);
  const resolution = Math.min(...gaps.map((gap) => gap / 10), Math.abs(times[step]) / 1000);
  const value = Math.abs(times[step]) < 1e-6 * Math.min(...gaps) && gaps.length ? 0 : times[step];
  return withUnit(`${name} = ${figure(value, resolution)}`, unit);
}

export class Timeline {
  /** `moved(step)` is called all through a drag or a play, and `released` at its end. */
  constructor(moved, released) {
    Object.assign(this, { moved, released });
    this.play = button("Play", () => (this.playing ? this.pause() : this.start()), { class: "ff-play" });
    const oninput = () => {
      this.stop();
      moved(this.slider.valueAsNumber);
    };
    this.slider = html("input", { type: "range", oninput, onchange: released });
    [this.readout, this.note] = [html("output", {}), html("span", { class: "ff-note" })];
    const words = html("div", {}, this.readout, this.note);
    this.element = html("div", { class: "ff-time" }, this.play, this.slider, words);
  }

  /** `time` is the axis, and `times` are those of the design on screen. */
  show(time, times, step) {
    this.readout.textContent = timeText(time, times, step);
    this.note.textContent = `step ${time.numbers[step]} of ${time.numbers.at(-1)}`;
    if (times.length < time.numbers.at(-1)) this.note.textContent += `; only ${times.length} are drawn`;
    this.slider.ariaLabel = time.sweep ? "Frequency" : "Time";
    setAttributes(this.slider, { max: times.length - 1, "aria-valuetext": this.readout.textContent });
    this.slider.value = step;
    this.slider.style.cssText = `--from: 0%; --to: ${(100 * step) / Math.max(times.length - 1, 1)}%`;
  }

  /** Steps are skipped, if they cannot be drawn in time. */
  start() {
    const last = Number(this.slider.max);
    const first = this.slider.valueAsNumber < last ? this.slider.valueAsNumber : 0;
    const [began, each] = [performance.now(), 1000 * Math.min(PLAY_SECONDS / last, SLOWEST_STEP)];
    const advance = () => {
      const step = Math.min(first + Math.floor((performance.now() - began) / each), last);
      if (step !== this.slider.valueAsNumber) this.moved(step);
      if (step < last) this.playing = requestAnimationFrame(advance);
      else this.pause();
    };
    this.play.textContent = "Pause";
    advance();
  }

  pause() {
    this.stop();
    this.released();
  }

  stop() {
    cancelAnimationFrame(this.playing);
    this.playing = null;
    this.play.textContent = "Play";
  }
}
