// A field's values on a curve or a plane, and between its nodes.

import { restored } from "./rounding.js";

/** The ends of the 95% interval about a value. */
export function interval({ logarithmic, positive }, mean, margin) {
  if (!logarithmic) return [positive ? Math.max(mean - margin, 0) : mean - margin, mean + margin];
  const ratio = Math.exp(Math.min(margin / mean, 300));
  return [mean / ratio, mean * ratio];
}

/**
 * A field's {offset, vectors, variance} as Python has them: in the mesh's order, a vector or a level at a time.
 * It is null if some values were not sent, or if the field is no sum of vectors.
 */
export function basisOf(output) {
  const { order, count, offset } = output;
  if (!order || !offset) return null;
  const size = (offset.length / count) * order.of;
  const placed = (values, missing) => {
    const rows = values.length / offset.length;
    const found = new values.constructor(rows * size).fill(missing);
    for (let i = 0; i < offset.length; i++) {
      const column = Math.floor(i / count) * order.of + order.points[i % count];
      for (let k = 0; k < rows; k++) found[k * size + column] = values[i * rows + k];
    }
    return found;
  };
  const { vectors, variance } = restored(output);
  output.basis ??= { offset: placed(offset, NaN), vectors: placed(vectors, 0), variance: placed(variance, NaN) };
  return output.basis;
}

/** A curve or a plane as a regular array of nodes, x fastest. Each node is a weighted sum of a few mesh points. */
export class Sheet {
  constructor(output) {
    const { axes, corners, weights } = output.lattice;
    const [width, height] = [axes[0].nodes.length, axes[1]?.nodes.length ?? 1];
    // In the lattice the last axis changes fastest.
    const nodes = Int32Array.from({ length: width * height }, (_, i) => (i % width) * height + Math.floor(i / width));
    this.output = output;
    [this.x, this.y] = axes.map((axis) => ({ ...axis }));
    this.size = nodes.length;
    this.corners = corners.map((corner) => nodes.map((node) => corner[node]));
    this.weights = weights.map((weight) => Float64Array.from(nodes, (node) => weight[node]));
    this.points = new Int32Array(output.count).map((_, i) => i);
    // The values last worked out, before they go to the nodes.
    [this.atPoints, this.pointMargins] = [0, 1].map(() => new Float64Array(this.points.length));
  }

  /** Put a curve's nodes where the belief about the `shape` has them. Those with no value keep their place among the others. */
  move(shape) {
    const coordinates = shape.fillMeans(this.points, new Float64Array(this.points.length));
    const nodes = this.gather(coordinates);
    for (let i = 0, last = nodes.find(Number.isFinite); i < nodes.length; i++)
      last = nodes[i] = nodes[i] >= last ? nodes[i] : last;
    Object.assign(this.x, { coordinates, nodes });
  }

  means(belief, into) {
    belief.fillMeans(this.points, this.atPoints);
    return this.gather(this.atPoints, into);
  }

  /** Of the belief whose means were worked out last. */
  margins(belief, into) {
    belief.fillMargins(this.points, this.atPoints, this.pointMargins);
    return this.gather(this.pointMargins, into);
  }

  /** Nodes off the domain have NaN weights, and so NaN values. */
  gather(values, into = new Float64Array(this.size)) {
    into.fill(0);
    this.corners.forEach((corner, c) => {
      const weight = this.weights[c];
      for (let i = 0; i < into.length; i++) into[i] += weight[i] * values[corner[i]];
    });
    return into;
  }

  /** The mesh point that counts most at a node, or null off the domain. */
  pointAt(node) {
    const weights = this.weights.map((weight) => weight[node]);
    return this.corners[weights.indexOf(Math.max(...weights))]?.[node] ?? null;
  }
}

/** Between nodes i and i + 1 of `values`. Beside a gap it takes the nearer node, so that edges stay where they are. */
export function between(values, i, step, share) {
  const value = values[i] + share * (values[i + step] - values[i]);
  return Number.isNaN(value) ? values[share < 0.5 ? i : i + step] : value;
}

/** An image of `width` columns at a fractional column and row. */
export function sampleImage(values, width, column, row) {
  if (Number.isNaN(column + row)) return NaN;
  const [i, j] = [Math.floor(column), Math.floor(row)];
  const sides = [i, Math.ceil(column)].map((side) => between(values, j * width + side, row > j ? width : 0, row - j));
  return between(sides, 0, 1, column - i);
}
