// From a belief about an output's few coefficients to values at its points. This is the work of every frame.

/** The prediction at one point, with its 95% interval. */
export function atPoint(output, belief, point) {
  const mean = meanAt(output, belief.mean, point);
  const [low, high] = interval(output, mean, marginAt(output, belief.parts, point, mean));
  return { mean, low, high };
}

/** The ends of the 95% interval about a value. */
export function interval({ logarithmic, positive }, mean, margin) {
  if (!logarithmic) return [positive ? Math.max(mean - margin, 0) : mean - margin, mean + margin];
  const ratio = Math.exp(Math.min(margin / mean, 300));
  return [mean / ratio, mean * ratio];
}

export function meanAt({ offset, vectors, inLogarithms, positive }, coefficients, point) {
  const rank = coefficients.length;
  const start = point * rank;
  // Four running sums, because each addition would otherwise wait for the one before.
  let a = 0,
    b = 0,
    c = 0,
    d = 0,
    k = 0;
  for (; k + 3 < rank; k += 4) {
    a += coefficients[k] * vectors[start + k];
    b += coefficients[k + 1] * vectors[start + k + 1];
    c += coefficients[k + 2] * vectors[start + k + 2];
    d += coefficients[k + 3] * vectors[start + k + 3];
  }
  for (; k < rank; k++) a += coefficients[k] * vectors[start + k];
  const value = offset[point] + (a + b + c + d);
  if (inLogarithms) return Math.exp(Math.min(Math.max(value, -300), 300));
  return positive ? Math.max(value, 0) : value;
}

/** Half the width of the 95% interval about `mean`; to first order, if the errors are relative ones. */
function marginAt({ variance, factor, inLogarithms }, parts, point, mean) {
  let total = 0;
  for (let j = 0; j < parts.length; j++) total += parts[j] * variance[point * parts.length + j];
  return factor * Math.sqrt(total) * (inLogarithms ? mean : 1);
}

/** Work out a model's values at `points`, of which each has `width`. */
export function fillMeans(model, coefficients, points, into, width = 1) {
  for (let i = 0; i < points.length; i++) {
    for (let at = points[i] * width, end = at + width; at < end; at++) into[at] = meanAt(model, coefficients, at);
  }
}

export function fillMargins(output, { parts }, points, means, into) {
  for (let i = 0; i < points.length; i++) into[points[i]] = marginAt(output, parts, points[i], means[points[i]]);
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
    this.points = Int32Array.from(output.offset.keys());
    // The values last worked out, before they go to the nodes.
    [this.atPoints, this.pointMargins] = [0, 1].map(() => new Float64Array(this.points.length));
  }

  /** Put a curve's nodes where the shape's model has them. Those with no value keep their place among the others. */
  move(coefficients) {
    const { shape } = this.output.lattice;
    const coordinates = new Float64Array(this.points.length);
    fillMeans(shape, coefficients.subarray(0, shape.rank), this.points, coordinates);
    const nodes = this.gather(coordinates);
    for (let i = 0, last = nodes.find(Number.isFinite); i < nodes.length; i++)
      last = nodes[i] = nodes[i] >= last ? nodes[i] : last;
    Object.assign(this.x, { coordinates, nodes });
  }

  means(belief, into) {
    fillMeans(this.output, belief.mean, this.points, this.atPoints);
    return this.gather(this.atPoints, into);
  }

  /** Of the belief whose means were worked out last. */
  margins(belief, into) {
    fillMargins(this.output, belief, this.points, this.atPoints, this.pointMargins);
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
