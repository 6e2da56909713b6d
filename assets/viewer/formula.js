// A quantity at one design, from the graph that finefield.report.formulas gives.

import { basisOf } from "./field.js";
import { compile } from "./graph.js";

export class Formula {
  constructor(given, beliefs) {
    Object.assign(this, { given, beliefs, quick: given.quick });
    // What it borrows must have been sent whole.
    this.usable = given.graph.steps.every(({ borrowed }) => !borrowed || beliefs.outputs.get(borrowed.output).order);
  }

  /** {mean, low, high} */
  at(design) {
    const { graph, models } = this.given;
    const { outputs } = this.beliefs;
    const filled = ({ borrowed, ...step }) =>
      borrowed ? { ...step, values: lent(outputs.get(borrowed.output), borrowed) } : step;
    this.compiled ??= compile({ ...graph, steps: graph.steps.map(filled) });
    const inputs = { x: design };
    models.forEach((name, k) => {
      const { coefficients, parts } = this.beliefs.about(outputs.get(name), design);
      Object.assign(inputs, { [`mean_${k}`]: coefficients, [`parts_${k}`]: parts });
    });
    const [[mean], [low], [high]] = this.compiled(inputs);
    return { mean, low, high };
  }
}

/** A `part` of a field's basis, without the points that have no value if it is `masked`, and transposed if `turned`. */
function lent(output, { part, masked, turned }) {
  const [basis, key] = [basisOf(output), String([part, masked, turned])];
  if (basis[key]) return basis[key];
  const { offset, [part]: whole } = basis;
  const points = Int32Array.from(offset.keys()).filter((point) => !masked || Number.isFinite(offset[point]));
  const rows = whole.length / offset.length;
  const found = new Float64Array(rows * points.length);
  for (let k = 0; k < rows; k++) {
    for (let i = 0; i < points.length; i++)
      found[turned ? i * rows + k : k * points.length + i] = whole[k * offset.length + points[i]];
  }
  return (basis[key] = found);
}
