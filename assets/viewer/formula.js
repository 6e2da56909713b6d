// finefield.quantities.estimates.Estimator for one design, on what finefield.report.formulas gives.

import { interval } from "./field.js";
import { restored } from "./rounding.js";
import { ARITHMETIC } from "./space.js";

const REACH = 2; // deviations, over which errors are linearised
const QUICK_EXTREME = 1e6; // products that an extreme may take in every frame of a drag

const OPERATORS = { ...ARITHMETIC, neg: (a) => -a, larger: Math.max };

const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);

export class Formula {
  /** `outputs` are the scene's, and `believe(model, design)` runs a model's graph. */
  constructor(given, outputs, believe) {
    Object.assign(this, { given, believe });
    this.models = given.models.map((model) => (model.output ? restored(outputs.find(({ name }) => name === model.output)) : model));
    const extremes = given.leaves.filter(({ sign }) => sign).map((leaf) => [leaf, this.models[leaf.model]]);
    // An extreme needs every point of its field.
    this.usable = extremes.every(([{ points }, { offset }]) => offset?.filter(Number.isFinite).length === points);
    this.quick = extremes.every(([, { vectors }]) => vectors?.length < QUICK_EXTREME);
  }

  /** {mean, low, high} */
  at(design) {
    const { leaves, models, root, factor } = this.given;
    const beliefs = this.models.map((model) => this.believe(model, design));
    const readings = leaves.map((leaf) => this.read(leaf, beliefs[leaf.model]));
    const values = readings.map(({ value }) => value);
    const mean = evaluate(root, design, values);
    // Reductions of one model share its errors.
    const shared = models.map(() => []);
    let variance = 0;
    readings.forEach(({ value, loadings, extra }, i) => {
      const { model, bias } = leaves[i];
      const step = REACH * Math.sqrt(dot(loadings, loadings) + extra) + 2 * bias;
      const [rise, fall] = [1, -1].map(
        (side) => side * (evaluate(root, design, values.with(i, value + side * step)) - mean),
      );
      const slope = step > 0 ? (Number.isNaN(fall) || Math.abs(rise) >= Math.abs(fall) ? rise : fall) / step : 0;
      shared[model] = loadings.map((loading, k) => (shared[model][k] ?? 0) + slope * loading);
      variance += slope ** 2 * (extra + bias ** 2);
    });
    for (const loadings of shared) variance += dot(loadings, loadings);
    const [low, high] = interval(this.given, mean, factor * Math.sqrt(variance));
    return { mean, low, high };
  }

  read(leaf, belief) {
    const { shapes, inLogarithms } = this.given.models[leaf.model];
    const linear = () => ({
      value: leaf.offset + dot(leaf.direction, belief.mean),
      gradient: leaf.direction,
      extra: 0,
    });
    const inner = leaf.sign ? extreme(this.models[leaf.model], leaf.sign, belief) : linear();
    const value = !leaf.rising ? inner.value : inLogarithms ? Math.exp(inner.value) : Math.max(inner.value, 0);
    const slope = leaf.rising && inLogarithms ? value : 1;
    const loadings = shapes.flatMap((shape, j) =>
      shape.map((row) => slope * Math.sqrt(belief.parts[j]) * dot(row, inner.gradient)),
    );
    return { value, loadings, extra: slope ** 2 * inner.extra };
  }
}

/** A point just short of the peak, but less certain, may turn out to be the extreme. */
function extreme({ offset, vectors, variance }, sign, { mean, parts }) {
  let [peak, threat, where, own] = [-Infinity, -Infinity, 0, 0];
  for (let point = 0; point < offset.length; point++) {
    const value = sign * (offset[point] + dot(mean, vectors.subarray(point * mean.length)));
    let spread = 0;
    for (let j = 0; j < parts.length; j++) spread += parts[j] * variance[point * parts.length + j];
    if (value > peak) [peak, where, own] = [value, point, spread];
    if (value + REACH * Math.sqrt(spread) > threat) threat = value + REACH * Math.sqrt(spread);
  }
  const gradient = vectors.subarray(where * mean.length, (where + 1) * mean.length);
  return { value: sign * peak, gradient, extra: Math.max(((threat - peak) / REACH) ** 2 - own, 0) };
}

function evaluate(node, design, values) {
  if (node.operation) return OPERATORS[node.operation](...node.operands.map((each) => evaluate(each, design, values)));
  return node.number ?? design[node.input] ?? values[node.leaf];
}
