// finefield.emulators.chain and OutputModel.belief, for one design.

import { joined, scaled, sum } from "./algebra.js";
import { clamp } from "./numbers.js";
import { STAGES } from "./stages.js";

/** An output's coefficients at `u`, a design in the unit cube, and the variance that each stage causes. */
export function believe({ links, rank, logarithm }, u) {
  const design = u.map((value) => clamp(value, -1e6, 1e6));
  let [mean, parts, spread] = [new Float64Array(), new Float64Array(), []];
  for (const link of links) {
    const total = sum(parts);
    const pushed = STAGES[link.stage.$type].push(link.stage, design, { mean, total, spread });
    const gain = pushed.carried / Math.max(total, 1e-300);
    parts = joined(
      parts.map((part, j) => part * gain * link.carry[j]),
      [link.scale * pushed.own],
    );
    [mean, spread] = [pushed.mean, link.spread];
  }
  if (!logarithm) return { mean: mean.slice(0, rank), parts };
  const value = Math.exp(clamp(logarithm[0] + logarithm[1] * mean[0], -300, 300));
  return { mean: Float64Array.of(value), parts: scaled(parts, value ** 2) };
}
