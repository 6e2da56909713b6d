// finefield.study.inputs.InputSpace, for one design, and the track that each input's slider runs on.

import { clamp, roundStep } from "./numbers.js";

/** A design as distances are measured between designs. A choice has a coordinate of 0 or 1 for each value. */
export function coordinates(inputs, design) {
  return inputs.flatMap(({ log, slots }, i) => {
    if (slots) return slots.map((value) => Number(value === design[i]));
    return log ? Math.log(Math.max(design[i], 1e-300)) : design[i];
  });
}

export function toUnit(inputs, design) {
  const [origins, spans] = ["origins", "spans"].map((part) => inputs.flatMap((input) => input[part]));
  return coordinates(inputs, design).map((at, j) => clamp((at - origins[j]) / spans[j], -1e6, 1e6));
}

export const choiceName = ({ menu }, chosen) => menu.find(({ value }) => value === chosen).label;

function nearestIn(values, value) {
  const gaps = values.map((each) => Math.abs(each - value));
  return gaps.indexOf(Math.min(...gaps));
}

/** The design with each discrete input on its nearest value, and those that follow from a rule worked out. */
export function conformed(inputs, design) {
  const set = inputs.map(({ whole, values }, i) =>
    values.length ? values[nearestIn(values, design[i])] : whole ? Math.round(design[i]) : design[i],
  );
  return inputs.map(({ follows, low, high }, i) => {
    if (!follows) return set[i];
    const value = set.reduce((sum, other, j) => sum + follows[j] * other, follows.at(-1));
    return Math.abs(value) < 1e-13 * Math.max(-low, high) ? 0 : Number(value.toPrecision(13));
  });
}

export const ARITHMETIC = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  "**": (a, b) => a ** b,
  abs: Math.abs,
};

/** finefield.study.rules: a tree's value, and the size of its terms. */
function reckon([name, ...operands], design) {
  if (!ARITHMETIC[name]) {
    const value = name === "input" ? design[operands[0]] : operands[0];
    return [value, Math.abs(value)];
  }
  const parts = operands.map((operand) => reckon(operand, design));
  const value = ARITHMETIC[name](...parts.map(([each]) => each));
  return [value, "+-".includes(name) ? parts[0][1] + parts[1][1] : Math.abs(value)];
}

/** Why a design is not possible: a sentence for each rule that it breaks, and each count that is left a fraction. */
export function faultsOf({ inputs, rules }, design) {
  const broken = rules.filter(({ sign, room, tolerance }) => {
    const [value, size] = reckon(room, design);
    const slack = tolerance * size;
    return !(Number.isFinite(value) && { "<": value > slack, "<=": value >= -slack, "==": Math.abs(value) <= slack }[sign]);
  });
  const split = inputs.filter(({ whole }, i) => whole && Math.abs(design[i] - Math.round(design[i])) > 1e-9);
  return [
    ...new Set(broken.map(({ text }) => `This design breaks the rule ${text}.`)),
    ...split.map(({ name }) => `${name} must be a whole number.`),
  ];
}

/** A slider's `min`, `max` and `step`, its `placeOf` a value and the `valueAt` a place, and each value's `resolution`. */
export function trackOf({ low, high, log, whole, values }) {
  if (whole && log) {
    // Even steps in the logarithm would be less than one at the low end, and an arrow key would get nowhere.
    const stops = Array.from({ length: 401 }, (_, i) => Math.round(low * (high / low) ** (i / 400)));
    return trackOf({ values: [...new Set(stops)] });
  }
  if (values.length) {
    const [placeOf, valueAt] = [(value) => nearestIn(values, value), (place) => values[clamp(place, 0, values.length - 1)]];
    return { min: 0, max: values.length - 1, step: 1, placeOf, valueAt, resolution: (value) => value * 1e-6 };
  }
  const placeOf = log ? (value) => Math.log10(Math.max(value, 1e-300)) : (value) => value;
  const step = Math.max(roundStep((placeOf(high) - placeOf(low)) / 400 || 1), whole ? 1 : 0);
  const [min, max] = [Math.floor(placeOf(low) / step + 1e-6), Math.ceil(placeOf(high) / step - 1e-6)].map((count) =>
    Number((count * step).toPrecision(14)),
  );
  const digits = clamp(1 - Math.floor(Math.log10(step)), 3, 14);
  const valueAt = (place) => Number(log ? (10 ** place).toPrecision(digits) : place.toPrecision(14));
  return { min, max, step, placeOf, valueAt, resolution: (value) => (log ? (value * step) / 5 : step) };
}
