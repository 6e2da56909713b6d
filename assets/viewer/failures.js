// finefield.study.failures.Failures and its classifier, for one design.

import { squaredDistance, times } from "./algebra.js";
import { clamp } from "./numbers.js";

/** The standard normal distribution, by Abramowitz and Stegun's 26.2.17: right to 1e-7. */
function probit(z) {
  const t = 1 / (1 + 0.2316419 * Math.abs(z));
  const series = [1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.31938153].reduce((sum, b) => (sum + b) * t, 0);
  const tail = (series * Math.exp((-z * z) / 2)) / Math.sqrt(2 * Math.PI);
  return z > 0 ? 1 - tail : tail;
}

/** The kernel between two points, less its constant: a Matérn 5/2, or that of a plane or ball. */
function kernelOf({ view, amplitude, bowl }) {
  const viewed = (place) => place.map((value, i) => (value - 0.5) * view[i]);
  const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
  const curvature = 1.25 * view.filter(Boolean).length * bowl ** 2;
  return (one, other) => {
    const [a, b] = [viewed(one), viewed(other)];
    if (bowl !== null) return amplitude ** 2 * (1 + 12 * dot(a, b) + curvature * (12 * dot(a, a) - 1) * (12 * dot(b, b) - 1));
    const r = Math.sqrt(5 * squaredDistance(a, b));
    return amplitude ** 2 * (1 + r + (r * r) / 3) * Math.exp(-r);
  };
}

function classified({ centres, weights, explained, rate, belief, stray, ...shape }, point) {
  const kernel = kernelOf(shape);
  const k = centres.map((centre) => 1 + kernel(point, centre));
  const mean = k.reduce((sum, value, i) => sum + value * weights[i], 0);
  const spread = times(k, explained).reduce((left, value) => left - value ** 2, 1 + kernel(point, point));
  return belief * (stray + (1 - stray) * probit(mean / Math.sqrt(1 + Math.max(spread, 0)))) + (1 - belief) * rate;
}

/** At a point of the unit cube: the `chance` of no result, and whether the design is one that is `avoided`. */
export function mayFail({ patterns, far }, u) {
  const chances = patterns.map(({ classifier, origin, span }) =>
    classified(classifier, u.map((value, i) => (clamp(value, -far, far) - origin[i]) / span[i])),
  );
  return { chance: Math.max(0, ...chances), avoided: chances.some((chance, i) => chance > patterns[i].limit) };
}

/** finefield.study.unmorphed.Unmorphed.among: whether the runs about a point of the unit cube have no morph. */
export function isWithheld({ limit, beside, unmorphed, morphed, ...failures }, u) {
  const [bad, good] = [unmorphed, morphed].map((runs) => Math.min(...runs.map((run) => squaredDistance(u, run))));
  return good > 1e-12 && (mayFail(failures, u).chance >= limit || (beside && bad <= good));
}
