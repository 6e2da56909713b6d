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

/** Zero, if `value` is only round-off beside the values that the output takes. */
export function cleaned(value, { range, logarithmic }) {
  return !logarithmic && Math.abs(value) < 1e-12 * Math.max(...range.map(Math.abs)) ? 0 : value;
}

/**
 * Values of an output down to `resolution`, in at least three digits and in none that single precision has spoilt.
 * With no resolution, the digits go by how much the output varies.
 */
function figures(values, resolution, output) {
  const size = Math.abs(values[0]);
  const variation = output.logarithmic ? size : cleaned(output.change, output) || size;
  const sound = resolution ? Math.max(resolution, 1e-6 * variation) : 1e-4 * variation;
  return values.map((value) => figure(cleaned(value, output), Math.min(sound, Math.abs(value) / 100)));
}

/** "least to most", or one number if they cannot be told apart. */
export function spanText([least, most], output) {
  const width = most - least;
  const ends = [least, most].map((value) => (Math.abs(value) < width * 1e-7 ? 0 : value));
  return [...new Set(figures(ends, cleaned(width, output) / 100, output))].join(" to ");
}

/** One value, in the digits that `spanText` gives the ends of its range. */
export function valueText(value, [least, most], output) {
  return figures([value], cleaned(most - least, output) / 100, output)[0];
}

export function marginText(margin, output) {
  return `± ${figure(cleaned(margin, output), margin / 10)}`;
}

export function changeText(difference, output) {
  const change = cleaned(difference, output);
  return `${withUnit((change > 0 ? "+" : "") + figure(change), output.unit)} from the pinned design`;
}

/** A value with its interval, in as many digits as the interval's width justifies. */
export function estimate({ mean, low, high }, output) {
  const resolution = cleaned(high - low, output) / 20;
  const [value, from, to] = figures([mean, low, high], resolution, output);
  const interval = from === to ? marginText((high - low) / 2, output) : `${from} to ${to}`;
  return { value: withUnit(value, output.unit), interval: `95% interval ${withUnit(interval, output.unit)}` };
}

/** A typed number as {value}, or else {fault}. It takes nothing that the importer would read otherwise. */
export function readNumber(typed) {
  const text = typed.trim().replaceAll("−", "-");
  if (/^[+-]?[1-9]\d{0,2},\d{3}$/.test(text))
    return { fault: `“${text}” could have a decimal mark or a thousands separator. Use only a point.` };
  const value = /^[+-]?(\d+\.?|\d*[.,]\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text.replace(",", ".")) : NaN;
  if (Number.isFinite(value)) return { value };
  return { fault: `“${text.slice(0, 40)}” is not a number. Write it as 0.25 or 2.8e7, with no unit.` };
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
