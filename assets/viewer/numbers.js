// Numbers as they are shown: how many digits, and where the ticks go.

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const labelled = ({ name, unit }) => (unit ? `${name} (${unit})` : name);

export const withUnit = (text, unit) => (unit ? `${text} ${unit}` : text);

const magnitude = (value) => Math.floor(Math.log10(Math.abs(value)) + 1e-9);

/** `value` down to the leading digit of `resolution`, so that 300.002 and 300.004 can be told apart. */
export function figure(value, resolution = Math.abs(value) / 1000) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "—" : value > 0 ? "∞" : "−∞";
  if (value === 0) return "0";
  const digits = clamp(magnitude(value) - magnitude(resolution || value / 1000) + 1, 1, 12);
  const rounded = Number(value.toPrecision(digits));
  const plain = Math.abs(rounded) >= 1e-3 && Math.abs(rounded) < 1e6;
  return (plain ? String(rounded) : rounded.toExponential().replace("e+", "e")).replace(/^-/, "−");
}

/** A position along an axis, such as "x = 2.5 mm". */
export function placeText({ name, unit, nodes }, value) {
  const resolution = (nodes.at(-1) - nodes[0]) / 1000;
  return withUnit(`${name} = ${figure(Math.abs(value) < resolution / 100 ? 0 : value, resolution)}`, unit);
}

/** "least to most", without the round-off that makes a zero look like a number. */
export function spanText([least, most]) {
  const width = most - least;
  const ends = [least, most].map((value) => (Math.abs(value) < width * 1e-7 ? 0 : value));
  return ends.map((value) => figure(value, Math.min(width, Math.abs(value)) / 100)).join(" to ");
}

export function changeText(change, unit) {
  return `${withUnit((change > 0 ? "+" : "") + figure(change), unit)} from the pinned design`;
}

/** A value with its interval, in as many digits as the interval's width justifies. */
export function estimate({ mean, low, high }, unit) {
  const resolution = clamp((high - low) / 20, Math.abs(mean) * 1e-7, Math.abs(mean) / 100 || Infinity);
  const [value, from, to] = [mean, low, high].map((number) => figure(number, resolution));
  return { value: withUnit(value, unit), interval: `95% interval ${withUnit(`${from} to ${to}`, unit)}` };
}

/** The least of 1, 2 or 5 times a power of ten that is at least `rough`. */
export function roundStep(rough) {
  const power = magnitude(rough);
  return [1, 2, 5, 10].map((lead) => Number(`${lead}e${power}`)).find((step) => step >= rough * (1 - 1e-9));
}

/** About `count` round values in a range, and at least two, with their labels. */
export function ticks([low, high], count) {
  const step = roundStep((high - low) / Math.max(count, 2.5));
  const first = Math.ceil(low / step - 1e-6);
  const length = clamp(Math.floor(high / step + 1e-6) - first + 1, 0, 50) || 0;
  if (length < 2 && count < 8) return ticks([low, high], Math.max(count, 2.5) * 1.5);
  return Array.from({ length }, (_, i) => (first + i) * step).map((value) => ({ value, text: figure(value, step) }));
}

/** The least and greatest value, ignoring gaps. */
export function extent(values) {
  let low = Infinity;
  let high = -Infinity;
  for (let i = 0; i < values.length; i++) {
    if (values[i] < low) low = values[i];
    if (values[i] > high) high = values[i];
  }
  return low <= high ? [low, high] : [NaN, NaN];
}

/** A range that can be drawn: wider by `share` at each end, and never empty. */
export function widened([low, high], share = 0) {
  if (!Number.isFinite(high - low)) return [0, 1];
  const size = Math.max(Math.abs(low), Math.abs(high));
  const margin = high - low > 1e-11 * size ? share * (high - low) : size / 100 || 1;
  return [low - margin, high + margin];
}

/** Where `value` falls among ascending `nodes`, as a fractional index; NaN beyond them. */
export function positionIn(nodes, value) {
  let [low, high] = [0, nodes.length - 1];
  const slack = 1e-9 * (nodes[high] - nodes[low]);
  if (!(value >= nodes[low] - slack && value <= nodes[high] + slack)) return NaN;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (nodes[middle] <= value) low = middle;
    else high = middle;
  }
  return low + clamp((value - nodes[low]) / (nodes[high] - nodes[low]) || 0, 0, 1);
}
