// Undoes what finefield.emulators.rounding does to make a report small.

/** The model, with its `vectors` and `variance` as plain numbers. They are put back when it is first shown. */
export function restored(model) {
  if (model.vectors) return model;
  const { gaps, usual, multiples, logarithms, perOctave, stride } = model.rounding;
  const [size, rank, stages] = [model.offset.length, gaps.length, usual.length];
  const [variance, vectors] = [new Float64Array(size * stages), new Float32Array(size * rank)];
  const squares = new Float64Array(size);
  logarithms.forEach((row, j) =>
    summed(row, stride).forEach((own, i) => {
      variance[i * stages + j] = 2 ** (own / perOctave);
      squares[i] += usual[j] * variance[i * stages + j];
    }),
  );
  const deviations = squares.map(Math.sqrt);
  multiples.forEach((row, k) => {
    const whole = summed(row, stride);
    for (let i = 0; i < size; i++) vectors[i * rank + k] = whole[i] * gaps[k] * deviations[i];
  });
  return Object.assign(model, { vectors, variance });
}

/** Each level's part of the variance, with that of the rounding, so that a band still holds at a run's own design. */
export function withRounding({ rounding }, coefficients, parts) {
  if (!rounding) return parts;
  const { gaps, offsetGap, usual } = rounding;
  const squares = gaps.reduce((sum, gap, k) => sum + (gap * coefficients[k]) ** 2, offsetGap ** 2);
  return parts.map((part, j) => part + (usual[j] * squares) / 12);
}

/** Whole numbers from their changes over `stride` places, whose signs are in the last bit. */
function summed(changes, stride) {
  const found = changes.slice();
  for (let i = 0; i < found.length; i++)
    found[i] = ((found[i] >>> 1) ^ -(found[i] & 1)) + (i < stride ? 0 : found[i - stride]);
  return found;
}
