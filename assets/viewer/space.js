// The values that a slider may take, and the track that it runs on.

import { clamp, roundStep } from "./numbers.js";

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
