// finefield.numerics.kernels and finefield.numerics.process, for one point at a time.

import { dot, plus, remembered, solveLower, squaredDistance, sum, times } from "./algebra.js";
import { clamp } from "./numbers.js";

/** A stationary shape at a squared distance. */
export function profile(shape, squared) {
  if (shape === "sqexp") return Math.exp(-Math.min(squared, 200));
  const r = Math.sqrt((shape === "matern32" ? 3 : 5) * Math.min(squared, 4000));
  return (1 + r + (shape === "matern32" ? 0 : (r * r) / 3)) * Math.exp(-r);
}

export const factorOf = (shape) => shape.replace("product-", "");

export function similarity(shape, a, b) {
  if (shape === "linear") return dot(a, b);
  if (!shape.startsWith("product-")) return profile(shape, squaredDistance(a, b));
  const factor = factorOf(shape);
  return a.reduce((product, value, i) => product * profile(factor, (value - b[i]) ** 2), 1);
}

function warped(x, [centres, sharpnesses]) {
  return x.map((value, i) => {
    if (i >= centres.length) return value;
    const bend = (at) => Math.asinh(sharpnesses[i] * (at - centres[i]));
    return (bend(value) - bend(0)) / (bend(1) - bend(0));
  });
}

/** A point as the kernel sees it: through each term's view, and with its envelope. */
function seenBy({ terms, warp, tilt }, x) {
  const centred = (warp ? warped(x, warp) : x).map((value) => value - 0.5);
  const envelope = tilt ? Math.exp(sum(tilt.map((slope, i) => slope * (clamp(x[i], -0.5, 1.5) - 0.5)))) : 1;
  return { views: terms.map(({ view }) => times(centred, view)), envelope };
}

function kernelBetween({ terms }, a, b) {
  let total = 0;
  for (let t = 0; t < terms.length; t++)
    total += terms[t].amplitude * similarity(terms[t].shape, a.views[t], b.views[t]);
  return total * a.envelope * b.envelope;
}

export const prepared = remembered(({ kernel, points, noise, lower }) => ({
  runs: points.map((point) => seenBy(kernel, point)),
  ones: solveLower(
    lower,
    noise.map(() => 1),
  ),
  leastNoise: noise.reduce((a, b) => Math.min(a, b)),
}));

const toRuns = (process, seen) =>
  Float64Array.from(prepared(process).runs, (run) => kernelBetween(process.kernel, seen, run));

/** The mean, given the kernel between a point and each run. */
export const meanFrom = (process, row) => plus(process.constant, times(row, process.weights));

export const processMean = (process, x) => meanFrom(process, toRuns(process, seenBy(process.kernel, x)));

export function processVariance(process, x) {
  const { ones, leastNoise } = prepared(process);
  const seen = seenBy(process.kernel, x);
  const white = solveLower(process.lower, toRuns(process, seen));
  const drift = (1 - dot(ones, white)) ** 2 / dot(ones, ones);
  return Math.max(kernelBetween(process.kernel, seen, seen) - dot(white, white), 0) + drift + leastNoise;
}
