// Runs a model's graph, as finefield.numerics.graphs.portable lists it, for one design at a time.
// Every array is a flat Float64Array, last axis fastest, and none is made during a run.

const sizeOf = (shape) => shape.reduce((a, b) => a * b, 1);

const stridesOf = (shape) => shape.map((_, axis) => sizeOf(shape.slice(axis + 1)));

const UNARY = ["abs", "sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "sinh", "cosh", "asinh", "floor"];

// Each has a loop of its own, since a call for every number would take several times as long.
const ELEMENTWISE = {
  add(out, a, b) {
    for (let i = 0; i < out.length; i++) out[i] = a[i] + b[i];
  },
  subtract(out, a, b) {
    for (let i = 0; i < out.length; i++) out[i] = a[i] - b[i];
  },
  multiply(out, a, b) {
    for (let i = 0; i < out.length; i++) out[i] = a[i] * b[i];
  },
  divide(out, a, b) {
    for (let i = 0; i < out.length; i++) out[i] = a[i] / b[i];
  },
  min(out, a, b) {
    for (let i = 0; i < out.length; i++) out[i] = Math.min(a[i], b[i]);
  },
  max(out, a, b) {
    for (let i = 0; i < out.length; i++) out[i] = Math.max(a[i], b[i]);
  },
  power(out, a, b) {
    // Unlike C, JavaScript gives NaN for 1 to the power NaN, and for ±1 to an infinite one.
    const one = (base, exponent) => base === 1 || (base === -1 && Math.abs(exponent) === Infinity);
    for (let i = 0; i < out.length; i++) out[i] = one(a[i], b[i]) ? 1 : a[i] ** b[i];
  },
  less(out, a, b) {
    for (let i = 0; i < out.length; i++) out[i] = a[i] < b[i] ? 1 : 0;
  },
  equal(out, a, b) {
    for (let i = 0; i < out.length; i++) out[i] = a[i] === b[i] ? 1 : 0;
  },
  where(out, test, a, b) {
    for (let i = 0; i < out.length; i++) out[i] = test[i] !== 0 ? a[i] : b[i];
  },
};

/** Fills `out`, of that shape, from `source`, where one step along each axis moves by its stride. */
function gather(out, shape, source, strides, start = 0, axis = 0, at = 0) {
  const length = shape[axis] ?? 1;
  const stride = strides[axis] ?? 0;
  for (let i = 0; i < length; i++) {
    if (axis < shape.length - 1) at = gather(out, shape, source, strides, start + i * stride, axis + 1, at);
    else out[at++] = source[start + i * stride];
  }
  return at;
}

/** A function that gives an array's values, repeated to fill `shape`. They may be left in `spare`. */
function broadcast(array, shape, spare) {
  if (array.values.length === sizeOf(shape)) return () => array.values;
  if (array.values.length === 1) return () => spare.fill(array.values[0], 0, sizeOf(shape));
  const [own, missing] = [stridesOf(array.shape), shape.length - array.shape.length];
  const strides = shape.map((_, axis) => (array.shape[axis - missing] > 1 ? own[axis - missing] : 0));
  return () => (gather(spare, shape, array.values, strides), spare);
}

/** For each row of `shape`, where the matching row of an array that broadcasts to it starts. */
function rowStarts(array, shape) {
  const [rows, own] = [shape.slice(0, -1), stridesOf(array.shape)];
  let starts = [0];
  rows.forEach((length, axis) => {
    const stride = array.shape[axis] > 1 ? own[axis] : 0;
    starts = starts.flatMap((start) => Array.from({ length }, (_, i) => start + i * stride));
  });
  return starts;
}

const within = (index, length) => (index >= length - 1 ? length - 1 : index > 0 ? Math.floor(index) : 0);

/** Whether a comes after b, with NaN after every number. */
const after = (a, b) => a > b || (a !== a && b === b);

function multiplyMatrices(out, a, b, rows, inner, columns) {
  out.fill(0);
  for (let i = 0; i < rows; i++) {
    for (let k = 0; k < inner; k++) {
      const factor = a[i * inner + k];
      for (let j = 0, to = i * columns, from = k * columns; j < columns; j++) out[to++] += factor * b[from++];
    }
  }
}

// From a step's result, its arguments and its options, each makes the function that fills the result.
const OPERATIONS = {
  matmul({ values, shape }, [a, b], _, spares) {
    const [outer, [rows, columns], inner] = [shape.slice(0, -2), shape.slice(-2), a.shape.at(-1)];
    const sides = [a, b].map((each, side) => broadcast(each, [...outer, ...each.shape.slice(-2)], spares[side]));
    return () => {
      const [left, right] = sides.map((side) => side());
      for (let s = 0; s < sizeOf(outer); s++) {
        const part = (array, size) => array.subarray(s * size, (s + 1) * size);
        const matrices = [part(values, rows * columns), part(left, rows * inner), part(right, inner * columns)];
        multiplyMatrices(...matrices, rows, inner, columns);
      }
    };
  },
  distances({ values, shape: [rows, columns] }, [{ values: a, shape }, { values: b }]) {
    const width = shape[1];
    return () => {
      for (let i = 0; i < rows; i++) {
        for (let j = 0; j < columns; j++) {
          let total = 0;
          for (let k = 0; k < width; k++) total += (a[i * width + k] - b[j * width + k]) ** 2;
          values[i * columns + j] = total;
        }
      }
    };
  },
  solve({ values, shape: [rows, columns] }, [{ values: lower }, { values: right }]) {
    const packed = lower.length < rows * rows;
    return () => {
      for (let column = 0; column < columns; column++) {
        for (let i = 0; i < rows; i++) {
          let at = packed ? (i * (i + 1)) / 2 : i * rows;
          let rest = right[i * columns + column];
          for (let j = 0; j < i; j++) rest -= lower[at++] * values[j * columns + column];
          values[i * columns + column] = rest / lower[at];
        }
      }
    };
  },
  backsolve({ values, shape: [rows, columns] }, [{ values: lower }, { values: right }]) {
    const packed = lower.length < rows * rows;
    return () => {
      values.set(right);
      for (let column = 0; column < columns; column++) {
        for (let i = rows - 1; i >= 0; i--) {
          const at = packed ? (i * (i + 1)) / 2 : i * rows;
          const found = (values[i * columns + column] /= lower[at + i]);
          for (let j = 0; j < i; j++) values[j * columns + column] -= lower[at + j] * found;
        }
      }
    };
  },
  argmax({ values }, [{ values: a, shape }]) {
    const length = shape.at(-1);
    return () => {
      for (let row = 0, start = 0; row < values.length; row++, start += length) {
        let best = 0;
        for (let k = 1; k < length; k++) if (after(a[start + k], a[start + best])) best = k;
        values[row] = best;
      }
    };
  },
  argsort({ values, shape }, [{ values: a }]) {
    const order = new Int32Array(shape.at(-1));
    return () => {
      for (let start = 0; start < values.length; start += order.length) {
        for (let k = 0; k < order.length; k++) order[k] = k;
        order.sort((i, j) => after(a[start + i], a[start + j]) - after(a[start + j], a[start + i]) || i - j);
        values.set(order, start);
      }
    };
  },
  cumsum({ values, shape }, [{ values: a }]) {
    const length = shape.at(-1);
    return () => {
      for (let i = 0; i < values.length; i++) values[i] = i % length ? values[i - 1] + a[i] : a[i];
    };
  },
  gather({ values, shape }, [a, indices]) {
    const [from, picks, length, count] = [rowStarts(a, shape), rowStarts(indices, shape), a.shape.at(-1), shape.at(-1)];
    const [source, places] = [a.values, indices.values];
    return () => {
      for (let row = 0, at = 0; row < from.length; row++) {
        for (let k = 0; k < count; k++) values[at++] = source[from[row] + within(places[picks[row] + k], length)];
      }
    };
  },
  scatter({ values }, [{ values: a, shape }, indices], [length]) {
    const [picks, stride, count] = [rowStarts(indices, shape), indices.shape.at(-1) > 1 ? 1 : 0, shape.at(-1)];
    const places = indices.values;
    return () => {
      values.fill(0);
      for (let row = 0, at = 0; row < picks.length; row++) {
        for (let k = 0; k < count; k++) values[row * length + within(places[picks[row] + k * stride], length)] += a[at++];
      }
    };
  },
  sum({ values }, [{ values: a, shape }], [axis]) {
    const [length, inner] = [shape[axis], stridesOf(shape)[axis]];
    return () => {
      for (let i = 0; i < values.length; i++) {
        const first = (i - (i % inner)) * length + (i % inner);
        let total = 0;
        for (let k = 0; k < length; k++) total += a[first + k * inner];
        values[i] = total;
      }
    };
  },
  slice({ values, shape }, [a], [axis, start]) {
    const strides = stridesOf(a.shape);
    return () => gather(values, shape, a.values, strides, start * strides[axis]);
  },
  concatenate({ values }, [a, b], [axis]) {
    const [first, second] = [a, b].map(({ shape }) => sizeOf(shape.slice(axis)));
    return () => {
      for (let at = 0, i = 0, j = 0; at < values.length; ) {
        for (let k = 0; k < first; k++) values[at++] = a.values[i++];
        for (let k = 0; k < second; k++) values[at++] = b.values[j++];
      }
    };
  },
  transpose({ values, shape }, [a], axes) {
    const strides = axes.map((axis) => stridesOf(a.shape)[axis]);
    return () => gather(values, shape, a.values, strides);
  },
  reshape({ values }, [a]) {
    return () => values.set(a.values);
  },
};

for (const name of UNARY) {
  const compute = Math[name];
  OPERATIONS[name] =
    ({ values }, [{ values: a }]) =>
    () => {
      for (let i = 0; i < values.length; i++) values[i] = compute(a[i]);
    };
}

for (const [name, combine] of Object.entries(ELEMENTWISE)) {
  OPERATIONS[name] = ({ values, shape }, sides, _, spares) => {
    const [a, b, c] = sides.map((array, side) => broadcast(array, shape, spares[side]));
    return () => combine(values, a(), b(), c?.());
  };
}

/** Each step's array. Once it has been read for the last time, a later step of the same size takes it over. */
function allot(steps, outputs) {
  const [lastRead, free, arrays] = [new Map(), new Map(), []];
  steps.forEach((step, index) => step.arguments?.forEach((k) => lastRead.set(k, index)));
  for (const index of outputs) lastRead.delete(index);
  steps.forEach(({ shape, values, arguments: given }, index) => {
    const size = sizeOf(shape);
    if (!free.has(size)) free.set(size, []);
    arrays.push({ shape, values: values ?? free.get(size).pop() ?? new Float64Array(size) });
    for (const k of new Set(given))
      if (lastRead.get(k) === index && !steps[k].values) free.get(arrays[k].values.length).push(arrays[k].values);
  });
  return arrays;
}

/** A function from the graph's inputs, by name, to a list of its outputs. */
export function compile({ steps, outputs }) {
  const arrays = allot(steps, outputs);
  const needs = ({ operation, shape, arguments: [a, b] = [] }) => {
    if (operation !== "matmul") return operation in ELEMENTWISE ? sizeOf(shape) : 0;
    const matrices = [a, b].map((k) => sizeOf(steps[k].shape.slice(-2)));
    return sizeOf(shape.slice(0, -2)) > 1 ? sizeOf(shape.slice(0, -2)) * Math.max(...matrices) : 0;
  };
  const room = steps.reduce((most, step) => Math.max(most, needs(step)), 0);
  const spares = [0, 1, 2].map(() => new Float64Array(room));
  const work = steps.flatMap((step, index) => {
    if (step.operation === "constant") return [];
    if (step.operation === "input") return (inputs) => arrays[index].values.set(inputs[step.name]);
    const given = step.arguments.map((k) => arrays[k]);
    return OPERATIONS[step.operation](arrays[index], given, step.options, spares);
  });
  return (inputs) => {
    for (const step of work) step(inputs);
    return outputs.map((index) => arrays[index].values.slice());
  };
}
