// From a part's coordinates to a panel's pixels. The projection is parallel, so that lengths can be compared.

import { clamp } from "./numbers.js";

const inner = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

export const SLENDER = 8; // a part this many times as long as it is thick may be stretched to fill its panel
const UNREADABLE = 40; // a plane part or a box that is so slender starts out stretched
const DEPTH = 0.125; // of the part's size, in the range of depths

export function slenderness({ bounds }) {
  const spans = bounds.map(([low, high]) => high - low);
  return Math.max(...spans) / Math.min(...spans);
}

export function isStretched(description, { stretched }) {
  const [ratio, plain] = [slenderness(description), description.axes.length === 2 || description.box];
  return ratio > SLENDER && (stretched ?? (plain && ratio > UNREADABLE));
}

export class View {
  /** `rows` give the column, the row and a depth in ±1 from (x, y, z, 1). `toEye` turns normals, if there is light. */
  constructor(width, height, rows, toEye = null) {
    Object.assign(this, { width, height, rows, toEye });
  }

  project(place) {
    return this.rows.map((row) => inner(row, place) + row[3]);
  }

  /** A vector's direction on screen, as long as the part of it that lies across the line of sight. */
  seen([x, y, z = 0]) {
    const [across, down, depth] = this.rows.map((row) => inner(row, [x, y, z]));
    const flat = Math.hypot(across, down);
    const length = this.toEye
      ? (Math.hypot(x, y, z) * flat) / Math.hypot(flat, (depth * this.size) / DEPTH)
      : Math.hypot(...[x, y, z].filter((_, a) => this.rows[0][a] || this.rows[1][a]));
    return [across, down].map((part) => (flat ? (part * length) / flat : 0));
  }
}

/** Looks at a box. Its state is `setting.camera`: two angles, a zoom, and the target in shares of the box's size. */
export class Camera {
  constructor(description, setting) {
    const { axes, bounds } = description;
    Object.assign(this, { axes, description, setting });
    this.centre = bounds.map(([low, high]) => (low + high) / 2);
    this.spans = bounds.map(([low, high]) => high - low);
    // It starts by facing the part's broader side.
    this.home = { azimuth: this.spans[0] < this.spans[1] ? -0.55 : -1.02, elevation: 0.42, zoom: 1, target: [0, 0, 0] };
    if (this.spans[2] < 0.35 * Math.min(this.spans[0], this.spans[1])) this.home.elevation = 0.85;
  }

  get state() {
    return this.setting.camera ?? this.home;
  }

  set(change) {
    this.setting.camera = change && { ...this.state, ...change };
  }

  get toScale() {
    return !isStretched(this.description, this.setting) && this.axes.every(({ unit }) => unit === this.axes[0].unit);
  }

  /** What each axis is multiplied by, for the part to be about 1 across. */
  get factors() {
    return this.spans.map((span) => 1 / (this.toScale ? Math.hypot(...this.spans) : Math.sqrt(3) * span));
  }

  /** Right, up and towards the eye. */
  directions({ azimuth, elevation } = this.state) {
    const [c, s, level, rise] = [Math.cos(azimuth), Math.sin(azimuth), Math.cos(elevation), Math.sin(elevation)];
    return [
      [-s, c, 0],
      [-rise * c, -rise * s, level],
      [level * c, level * s, rise],
    ];
  }

  /** Pixels for each unit of the part's size. */
  magnification(width, height) {
    const sides = this.spans.map((span, a) => span * this.factors[a]);
    const [wide, tall] = this.directions(this.home).map((way) => inner(way.map(Math.abs), sides));
    return 0.97 * this.state.zoom * Math.min(width / wide, height / tall);
  }

  /** The part is centred in the left `room` pixels of the panel. */
  view(width, height, room) {
    const [{ factors }, ways, size] = [this, this.directions(), this.magnification(room, height)];
    const rows = ways.map((way, i) => {
      const gain = [size, -size, -DEPTH][i];
      const row = way.map((along, a) => gain * along * factors[a]);
      const aside = i < 2 ? gain * inner(way, this.state.target) : 0;
      return [...row, [room / 2, height / 2, 0][i] - inner(row, this.centre) - aside];
    });
    const least = Math.min(...factors);
    const toEye = ways.map((way) => way.map((along, a) => (along * least) / factors[a]));
    return Object.assign(new View(width, height, rows, toEye), { size });
  }

  turn(across, down) {
    const { azimuth, elevation } = this.state;
    this.set({ azimuth: azimuth - across, elevation: clamp(elevation + down, -Math.PI / 2, Math.PI / 2) });
  }

  /** Move the picture, by shares of the part's size. */
  pan(across, down) {
    const [right, up] = this.directions();
    this.set({ target: this.state.target.map((at, a) => at - across * right[a] + down * up[a]) });
  }

  /** The place that is `across` and `down` from the middle stays under the pointer. */
  zoom(by, across = 0, down = 0) {
    const zoom = clamp(by * this.state.zoom, 0.2, 500);
    const slip = this.state.zoom / zoom - 1;
    this.pan(across * slip, down * slip);
    this.set({ zoom });
  }

  lookAlong(axis) {
    const [azimuth, elevation] = [
      [0, 0],
      [-Math.PI / 2, 0],
      [-Math.PI / 2, Math.PI / 2],
    ][axis];
    this.set({ azimuth, elevation });
  }
}
