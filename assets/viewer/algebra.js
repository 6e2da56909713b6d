// The little linear algebra that a prediction needs. A vector is a Float64Array, and a matrix an array of rows.

export const sum = (values) => values.reduce((total, value) => total + value, 0);

export const joined = (...vectors) => Float64Array.from(vectors.flatMap((vector) => [...vector]));

export const scaled = (vector, by) => vector.map((value) => value * by);

/** a + by · b. */
export const plus = (a, b, by = 1) => a.map((value, i) => value + by * b[i]);

/** Over the length of `a`. */
export function dot(a, b) {
  let total = 0;
  for (let i = 0; i < a.length; i++) total += a[i] * b[i];
  return total;
}

export function squaredDistance(a, b) {
  let total = 0;
  for (let i = 0; i < a.length; i++) total += (a[i] - b[i]) ** 2;
  return total;
}

/** vector @ matrix. */
export function times(vector, matrix) {
  const product = new Float64Array(matrix[0]?.length ?? 0);
  for (let i = 0; i < vector.length; i++) {
    const row = matrix[i];
    for (let j = 0; j < product.length; j++) product[j] += vector[i] * row[j];
  }
  return product;
}

/** L⁻¹ right, where `lower` holds the triangle L row after row. */
export function solveLower(lower, right) {
  const x = new Float64Array(right.length);
  for (let i = 0, at = 0; i < x.length; i++) {
    let rest = right[i];
    for (let j = 0; j < i; j++) rest -= lower[at++] * x[j];
    x[i] = rest / lower[at++];
  }
  return x;
}

/** `compute` for each object once: for what depends on the model but not on the design. */
export function remembered(compute) {
  const known = new WeakMap();
  return (owner) => {
    if (!known.has(owner)) known.set(owner, compute(owner));
    return known.get(owner);
  };
}
