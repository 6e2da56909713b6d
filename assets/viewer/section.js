// Where a plane meets a part's cells, and where a line meets a flat patch.

import { Patch } from "./layer.js";

/** For each way in which a cell's corners can fall on the two sides, the edges that cross, in order round the cut. */
function crossings(corners) {
  return Array.from({ length: 2 ** corners }, (_, code) => {
    const [near, far] = [0, 1].map((side) => [0, 1, 2, 3].filter((c) => c < corners && ((code >> c) & 1) === side));
    return near.flatMap((from, i) => (i ? far.toReversed() : far).map((to) => [from, to]));
  });
}

const CROSSINGS = { 3: crossings(3), 4: crossings(4) };

/** The faces of the cut through a solid, and its outline on the surface. */
export function sectionOf(part, { axis, at }) {
  const { places, count, description } = part;
  const beyond = new Uint8Array(count);
  for (let i = 0; i < count; i++) beyond[i] = places[3 * i + axis] > at ? 1 : 0;
  const [a, b, t, faces, edges, known] = [[], [], [], [], [], new Map()];
  const vertex = (from, to) => {
    const key = from * count + to;
    if (!known.has(key)) {
      known.set(key, a.length);
      a.push(from);
      b.push(to);
      t.push((at - places[3 * from + axis]) / (places[3 * to + axis] - places[3 * from + axis]));
    }
    return known.get(key);
  };
  const solids = description.solids ?? [];
  for (let c = 0; c < solids.length; c += 4) {
    const code = beyond[solids[c]] + 2 * beyond[solids[c + 1]] + 4 * beyond[solids[c + 2]] + 8 * beyond[solids[c + 3]];
    if (code === 0 || code === 15) continue;
    const ring = CROSSINGS[4][code].map((edge) => vertex(solids[c + edge[0]], solids[c + edge[1]]));
    faces.push(ring[0], ring[1], ring[2]);
    if (ring.length === 4) faces.push(ring[0], ring[2], ring[3]);
  }
  const point = (corner) => description.vertices[description.faces[corner]];
  for (let f = 0; f < description.faces.length; f += 3) {
    const code = beyond[point(f)] + 2 * beyond[point(f + 1)] + 4 * beyond[point(f + 2)];
    if (code && code < 7)
      for (const [from, to] of CROSSINGS[3][code]) edges.push(vertex(point(f + from), point(f + to)));
  }
  const whole = Object.entries({ a, b, faces, edges }).map(([name, list]) => [name, Int32Array.from(list)]);
  return new Patch({ ...Object.fromEntries(whole), t: Float64Array.from(t) });
}

/**
 * A function from the points' values to their values at `places`, which are evenly spaced along a line; NaN off the
 * patch. `axes` are the two of the part's that the places are in.
 */
export function lineSampler(part, patch, axes, places) {
  const [x, y] = axes.map((axis) => {
    const both = patch.add(new Float64Array(3 * patch.a.length), 3, part.places, part.width, axis);
    return new Float64Array(patch.a.length).map((_, i) => both[3 * i + axis]);
  });
  const [[x0, y0], last] = [places[0], places.length - 1];
  const [dx, dy] = [places[last][0] - x0, places[last][1] - y0];
  const step = (vertex) => (last * ((x[vertex] - x0) * dx + (y[vertex] - y0) * dy)) / (dx * dx + dy * dy) || 0;
  const aside = x.map((_, i) => (x[i] - x0) * dy - (y[i] - y0) * dx);
  const found = places.map(() => null);
  const { faces } = patch;
  for (let f = 0; f < faces.length; f += 3) {
    if (aside[faces[f]] * aside[faces[f + 1]] > 0 && aside[faces[f]] * aside[faces[f + 2]] > 0) continue;
    const corners = [faces[f], faces[f + 1], faces[f + 2]];
    const steps = corners.map(step);
    for (let s = Math.max(Math.floor(Math.min(...steps)), 0); s <= Math.min(Math.ceil(Math.max(...steps)), last); s++) {
      const [px, py] = places[s];
      const areas = corners.map((_, c) => {
        const [j, k] = [corners[(c + 1) % 3], corners[(c + 2) % 3]];
        return (x[j] - px) * (y[k] - py) - (x[k] - px) * (y[j] - py);
      });
      const weights = areas.map((area) => area / (areas[0] + areas[1] + areas[2]));
      if (weights.every((weight) => weight > -1e-6 && weight < 2)) found[s] = { corners, weights };
    }
  }
  return (values) => {
    const own = patch.sample(values);
    return found.map((at) => at?.corners.reduce((sum, corner, c) => sum + at.weights[c] * own[corner], 0) ?? NaN);
  };
}
