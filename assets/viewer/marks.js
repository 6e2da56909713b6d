// The markers on a part, and the words for a place on it.

import { placeText } from "./numbers.js";
import { spotAt } from "./part.js";
import { spanned } from "./parttools.js";

export function markAt(part, kind, spot, lines) {
  const inside = spot.a >= part.description.outer;
  return { kind, lines, place: part.placeOf(spot, part.shift), gone: part.isCutAway(spot), inside };
}

/** The greatest of `values`, and the least too if that is further from zero. `say(value)` words them. */
export function extremeMarks(part, values, [least, most], say) {
  if (!(values[most] > values[least])) return [];
  const marked = { max: most, ...(-values[least] > values[most] ? { min: least } : {}) };
  return Object.entries(marked).map(([kind, point]) =>
    markAt(part, kind, spotAt(point), [`${kind} ${say(values[point])}`]),
  );
}

export function spotText(part, spot) {
  const place = part.placeOf(spot);
  return spanned(part.description)
    .map((axis, a) => placeText(axis, place[a]))
    .join(", ");
}
