// The stages of finefield.emulators, under their Python names. u is the design in the unit cube, and w the
// coefficients of the level below. `below` is {mean, total, spread}, as `Below` is in Python.

import { dot, joined, plus, scaled, squaredDistance, sum, times } from "./algebra.js";
import { clamp } from "./numbers.js";
import { processMean, processVariance } from "./process.js";
import { pushRecursive } from "./recursive.js";

const DIRECTIONS = 3;

const FEATURES = {
  square: (t) => t * t,
  exp: (t) => Math.exp(Math.min(2 * t, 20)),
  ln: (t) => Math.log(Math.max(t, -0.05) + 0.1),
  sin: (t) => Math.sin(Math.PI * t),
  sqrt: (t) => Math.sqrt(Math.max(t + 0.1, 0)),
  abs: (t) => Math.abs(t - 0.5),
  cos: (t) => Math.cos(Math.PI * t),
};

const shifted = (vector) => vector.map((value) => 0.5 + value);

const Stage = {
  mean(stage, u, w) {
    return processMean(stage.process, this.arguments(stage, u, w));
  },
  variance(stage, u, w) {
    return processVariance(stage.process, this.arguments(stage, u, w));
  },
  /** The mean, the total variance carried up from below, and the stage's own variance factor. */
  push(stage, u, below) {
    const mean = this.mean(stage, u, below.mean);
    let carried = 0;
    for (const direction of below.spread.slice(0, DIRECTIONS)) {
      const [up, down] = [1, -1].map((side) =>
        this.mean(stage, u, plus(below.mean, direction, side * Math.sqrt(3 * below.total))),
      );
      carried += squaredDistance(up, down) / 12 + squaredDistance(plus(up, down), scaled(mean, 2)) / 18;
    }
    return { mean, carried, own: this.variance(stage, u, below.mean) };
  },
};

const Regression = {
  ...Stage,
  arguments: ({ feed }, u, w) => joined(u, shifted(times(w, feed))),
  mean(stage, u, w) {
    const mean = Stage.mean.call(this, stage, u, w);
    return stage.transfer ? plus(mean, times(w, stage.transfer)) : mean;
  },
};

const Collocation = {
  ...Stage,
  variance(stage, u, w) {
    return Stage.variance.call(this, stage, u, w) + stage.floor;
  },
  arguments({ offset, vectors, gains, centre, axes }, u, w) {
    const field = plus(offset, times(w, vectors));
    const parts = Object.entries(gains).map(([name, gain]) =>
      scaled(name === "linear" ? w : field.map(FEATURES[name]), gain),
    );
    const features = plus(joined(...parts), centre, -1);
    const within = times(features, axes);
    return shifted(
      joined(within, [
        Math.sqrt(
          squaredDistance(
            features,
            axes.map((row) => dot(row, within)),
          ),
        ),
      ]),
    );
  },
};

const Sampled = {
  ...Regression,
  push(stage, u, below) {
    const step = (draw) => times(draw.subarray(0, below.spread.length), below.spread);
    const samples = stage.draws.map((draw) =>
      below.spread.length ? plus(below.mean, step(draw), Math.sqrt(below.total)) : below.mean,
    );
    const means = samples.map((w) => this.mean(stage, u, w));
    const mean = scaled(
      means.reduce((total, one) => plus(total, one)),
      1 / samples.length,
    );
    const carried = sum(means.map((one) => squaredDistance(one, mean))) / samples.length;
    return { mean, carried, own: sum(samples.map((w) => this.variance(stage, u, w))) / samples.length };
  },
};

const Recursive = { ...Regression, push: pushRecursive };

const Stretched = {
  ...Regression,
  inner(stage, u, w) {
    const { offset, vectors, limit } = stage.stretch;
    return plus(offset, times(Regression.mean(stage, u, w), vectors)).map((value) => clamp(value, -limit, limit));
  },
  mean(stage, u, w) {
    return plus(times(this.inner(stage, u, w).map(Math.sinh), stage.stretch.back), stage.stretch.shift);
  },
  variance(stage, u, w) {
    const slopes = this.inner(stage, u, w).map(Math.cosh);
    return Regression.variance(stage, u, w) * Math.sqrt(dot(slopes, slopes) / slopes.length);
  },
};

const Blend = {
  ...Stage,
  mean({ members, weights }, u, w) {
    const means = members.map((member) => STAGES[member.$type].mean(member, u, w));
    return means[0].map((_, r) => means.reduce((total, mean, k) => total + weights[k] * mean[r], 0));
  },
  variance: ({ members, shares }, u, w) =>
    dot(
      shares,
      members.map((member) => STAGES[member.$type].variance(member, u, w)),
    ),
};

export const STAGES = { Regression, Collocation, Sampled, Recursive, Stretched, Blend };
