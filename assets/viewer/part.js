// A part at one design: where its points stand, and the layers that are drawn of it.
// A spot is {a, b, t}: the place a share t of the way from point a to point b.

import { Layer, Patch } from "./layer.js";
import { sectionOf } from "./section.js";

export class Part {
  /** `description` is what finefield.report.parts gives. */
  constructor(description) {
    const { axes, origin, places, vertices, faces, edges, segments } = description;
    this.description = description;
    this.width = axes.length;
    this.count = places.length / this.width;
    this.places = Float64Array.from(places, (offset, i) => origin[i % this.width] + offset);
    const patch = segments.length ? Patch.ofCurve(segments) : new Patch({ a: vertices, faces, edges });
    [this.skin, this.section, this.flatSection] = [new Layer(this, patch), new Layer(this), new Layer(this)];
    this.shift = null;
    this.moves = 0;
  }

  /** Put `points` where the belief about the `shape` has them. */
  move(shape, points) {
    shape.fillMeans(points, this.places, this.width);
    this.moves++;
  }

  /** `cut` is {axis, at, flipped}, or null. It cuts the part as it stands before any displacement. */
  slice(cut) {
    const key = JSON.stringify([this.moves, cut]);
    if (key === this.sliced) return;
    this.sliced = key;
    this.cut = cut;
    this.section.patch = this.flatSection.patch = cut && sectionOf(this, cut);
  }

  /** Make the layers ready, with the points displaced by `shift` unless that is null. */
  pose(shift = null) {
    if (!shift && !this.shift && this.posed === this.sliced) return;
    this.posed = this.sliced;
    this.shift = shift;
    this.skin.place(shift, this.cut);
    if (this.cut) this.section.place(shift, null);
    if (this.cut && shift) this.flatSection.place(null, null);
  }

  get layers() {
    return this.cut ? [this.skin, this.section] : [this.skin];
  }

  /** What a flat map shows: a plane part, or a solid's section with no displacement. */
  get mapped() {
    return this.width === 2 ? this.skin : this.shift ? this.flatSection : this.section;
  }

  /** A spot's three coordinates. */
  placeOf({ a, b, t }, shift = null) {
    const at = (point, axis) => this.places[point * this.width + axis] + (shift?.[point * this.width + axis] ?? 0);
    return [0, 1, 2].map((axis) => (axis < this.width ? at(a, axis) + t * (at(b, axis) - at(a, axis)) : 0));
  }

  isCutAway(spot) {
    const { axis, at, flipped } = this.cut ?? {};
    const [low, high] = this.description.bounds[axis] ?? [];
    return (flipped ? -1 : 1) * (this.placeOf(spot)[axis] - at) > 1e-6 * (high - low);
  }
}

export const spotAt = (point) => ({ a: point, b: point, t: 0 });

export const valueAt = (values, { a, b, t }) => values[a] + t * (values[b] - values[a]);

/** The least and the greatest of `values` among `points`, as points. */
export function extremePoints(values, points) {
  let [least, most] = [points[0], points[0]];
  for (let i = 1; i < points.length; i++) {
    if (values[points[i]] < values[least] || Number.isNaN(values[least])) least = points[i];
    if (values[points[i]] > values[most] || Number.isNaN(values[most])) most = points[i];
  }
  return [least, most];
}

export const firstPoints = (count) => new Int32Array(count).map((_, i) => i);
