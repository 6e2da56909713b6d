// The ranges of a field's panels. They are chosen when a slider is let go, and so hold still while it is dragged.

import { choice } from "./dom.js";
import { interval } from "./field.js";
import { cleaned, extent, marginText, spanText, widened, withUnit } from "./numbers.js";

export const TITLES = { prediction: "Prediction", margin: "Uncertainty", difference: "Change from the pinned design" };

/**
 * `images` are every value that the panels may show, with the `pinned` design's if there is one. `fitted` is whether
 * the scales suit this design rather than typical runs, and `flat` whether the panels are curves.
 */
export function scalesFor(output, { prediction, margin, difference, pinned }, extremes, fitted, flat) {
  const { name, unit, typical, typicalMargin, change } = output;
  const holding = (...parts) => extent(parts.flat().filter(Number.isFinite));
  const size = (value) => cleaned(value, output);
  const largest = (image, usual) =>
    size(holding(extent(image).map(Math.abs), fitted ? [] : usual)[1]) || size(usual) || 1;
  const values = holding(extremes, fitted ? [] : typical);
  const band = [0, 1].map((side) => extent(prediction.map((mean, i) => interval(output, mean, margin[i])[side])));
  const curves = { name, unit, range: widened(holding(values, ...band, extent(pinned ?? [])), 0.05) };
  const room = flat ? 1.05 : 1;
  // On a map, a wider band than usual should look it. A curve would leave its panel instead.
  const widest = flat || fitted ? largest(margin, typicalMargin) : size(typicalMargin) || 1;
  return {
    prediction: flat ? curves : { name, unit, range: widened(values) },
    // Uncertainty spans decades between a run and the edge of the range, so its colours go by the square root.
    margin: { name: "± 95%", unit, range: [0, room * widest], rooted: true },
    difference: { name: "change", unit, range: [-room, room].map((side) => side * largest(difference, change)) },
    cut: curves,
  };
}

export function scaleChoice(look, chosen) {
  return choice("Scale", ["Typical runs", "This design"], look.fitted ? 1 : 0, (index) => {
    look.fitted = index === 1;
    chosen();
  });
}

/** What a panel's caption says of its least and greatest values. */
export function rangeText(kind, extremes, output) {
  return withUnit(
    kind === "margin" ? `up to ${marginText(extremes[1], output)}` : spanText(extremes, output),
    output.unit,
  );
}
