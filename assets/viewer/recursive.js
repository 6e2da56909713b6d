// finefield.emulators.rna: a process averaged over a normal level below. Distances are in length scales.

import { dot, remembered, solveLower, sum, times } from "./algebra.js";
import { factorOf, meanFrom, prepared, profile, similarity } from "./process.js";

/** K⁻¹, and the products of the runs' weights: the two forms that the kernel's covariance is set against. */
const formsOf = remembered(({ lower, noise, weights }) => {
  const columns = Array.from(noise, (_, i) =>
    solveLower(
      lower,
      noise.map((_, j) => Number(i === j)),
    ),
  );
  const gram = (rows) => rows.map((a) => Float64Array.from(rows, (b) => dot(a, b)));
  return { precision: gram(columns), products: gram(weights) };
});

/** E[k_i] for each run, and E[k_i k_j] / (E[k_i] E[k_j]) - 1 for a pair. `gaps` is each run less the mean. */
function squaredExponentialMoments(gaps, variance) {
  const over = (term) => gaps.map((gap) => sum(variance.map((s, k) => term(gap[k], s))));
  const exponents = over((gap, s) => gap ** 2 / (1 + 2 * s) + Math.log(1 + 2 * s) / 2);
  const squares = over(
    (gap, s) => (gap ** 2 * 4 * s * s) / ((1 + 2 * s) * (1 + 4 * s)) - Math.log1p((4 * s * s) / (1 + 4 * s)) / 4,
  );
  const weighted = gaps.map((gap) => variance.map((s, k) => (gap[k] * 4 * s) / (1 + 4 * s)));
  return {
    expected: exponents.map((exponent) => Math.exp(-Math.min(exponent, 200))),
    dependence: (i, j) => Math.expm1(Math.min(dot(weighted[i], gaps[j]) - squares[i] - squares[j], 300)),
  };
}

/** The same for a Matérn factor, by quadrature. */
function maternMoments(gaps, variance, shape, { nodes, weights }) {
  const values = gaps.map((gap) =>
    Array.from(variance, (s, k) => nodes.map((z) => profile(shape, (Math.sqrt(s) * z - gap[k]) ** 2))),
  );
  const means = values.map((run) => run.map((atNodes) => dot(weights, atNodes)));
  const relative = values.map((run, i) =>
    run.map((atNodes, k) => atNodes.map((value, n) => (value / means[i][k] - 1) * Math.sqrt(weights[n]))),
  );
  return {
    expected: means.map((run) => run.reduce((product, mean) => product * mean, 1)),
    dependence: (i, j) => relative[i].reduce((total, own, k) => total + (1 + total) * dot(own, relative[j][k]), 0),
  };
}

export function pushRecursive({ process, feed, quadrature }, u, below) {
  const [{ shape, view }] = process.kernel.terms;
  const { runs, leastNoise } = prepared(process);
  const p = u.length;
  const inScales = (w) => times(w, feed).map((value, k) => value * view[p + k][p + k]);
  const [design, mean] = [u.map((value, k) => (value - 0.5) * view[k][k]), inScales(below.mean)];
  const spread = below.spread.map(inScales);
  const variance = mean.map((_, k) => below.total * sum(spread.map((direction) => direction[k] ** 2)));
  const gaps = runs.map(({ views: [run] }) => mean.map((value, k) => run[p + k] - value));
  const moments =
    shape === "sqexp"
      ? squaredExponentialMoments(gaps, variance)
      : maternMoments(gaps, variance, factorOf(shape), quadrature);
  const expected = Float64Array.from(
    runs,
    ({ views: [run] }, i) => similarity(shape, design, run) * moments.expected[i],
  );
  const white = solveLower(process.lower, expected);
  const { precision, products } = formsOf(process);
  let carried = 0;
  let explained = dot(white, white);
  for (let i = 0; i < runs.length; i++) {
    for (let j = 0; j <= i; j++) {
      const covariance = (i === j ? 1 : 2) * moments.dependence(i, j) * expected[i] * expected[j];
      carried += products[i][j] * covariance;
      explained += precision[i][j] * covariance;
    }
  }
  return {
    mean: meanFrom(process, expected),
    carried: Math.max(carried, 0),
    own: Math.max(1 - explained, 0) + leastNoise,
  };
}
