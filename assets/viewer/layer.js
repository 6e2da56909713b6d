// Something to draw: a patch of cells, and where its vertices stand.

const NO_CELLS = new Int32Array();

/** Vertex i is point a[i] of the part or, given `b` and `t`, a share t[i] of the way from there to b[i]. */
export class Patch {
  constructor({ a, b = null, t = null, faces = NO_CELLS, edges = NO_CELLS, stroked = false }) {
    Object.assign(this, { a, b, t, faces, edges, stroked });
    this.dots = faces.length || b ? NO_CELLS : a.map((_, i) => i);
  }

  /** Each segment is a ribbon of four vertices, which the painter turns to face the eye. */
  static ofCurve(segments) {
    const a = Int32Array.from({ length: 2 * segments.length }, (_, i) => segments[i >> 1]);
    const corner = (_, i) => 4 * Math.floor(i / 6) + [0, 1, 2, 2, 1, 3][i % 6];
    return new Patch({ a, faces: Int32Array.from({ length: 3 * segments.length }, corner), stroked: true });
  }

  /** Every side of every face. */
  get wires() {
    const end = (_, i) => this.faces[3 * Math.floor(i / 6) + [0, 1, 1, 2, 2, 0][i % 6]];
    return (this.allSides ??= Int32Array.from({ length: this.stroked ? 0 : 2 * this.faces.length }, end));
  }

  /** What stands for the patch behind another: its sharp edges, or a curve itself. */
  get outline() {
    return this.stroked ? (this.spine ??= this.faces.filter((_, i) => i % 6 === 0 || i % 6 === 2)) : this.edges;
  }

  spot(vertex) {
    return { a: this.a[vertex], b: (this.b ?? this.a)[vertex], t: this.t?.[vertex] ?? 0 };
  }

  /** Add a column of the points' `values`, which have `width` columns, to that of `into`, which has `wide`. */
  add(into, wide, values, width, column) {
    const { a, b, t } = this;
    for (let i = 0; i < a.length; i++) {
      const first = values[a[i] * width + column];
      into[i * wide + column] += b ? first + t[i] * (values[b[i] * width + column] - first) : first;
    }
    return into;
  }

  sample(values) {
    return this.add(new Float64Array(this.a.length), 1, values, 1, 0);
  }
}

export class Layer {
  constructor(part, patch = null) {
    this.part = part;
    this.patch = patch;
    this.origin = [...part.description.origin, 0].slice(0, 3);
    this.version = 0;
  }

  get stroked() {
    return this.patch.stroked;
  }

  /** Work out `places`, and for the painter `offsets`, `normals`, and `sides`, which are positive beyond the `cut`. */
  place(shift, cut) {
    const { patch, part, origin } = this;
    const count = patch.a.length;
    if (this.sides?.length !== count) {
      this.places = new Float64Array(3 * count);
      [this.offsets, this.normals, this.sides] = [3, 3, 1].map((width) => new Float32Array(width * count));
    }
    const { places, offsets, sides } = this;
    places.fill(0);
    for (let axis = 0; axis < part.width; axis++) patch.add(places, 3, part.places, part.width, axis);
    if (cut) for (let i = 0; i < count; i++) sides[i] = (cut.flipped ? -1 : 1) * (places[3 * i + cut.axis] - cut.at);
    else sides.fill(0);
    for (let axis = 0; shift && axis < part.width; axis++) patch.add(places, 3, shift, part.width, axis);
    for (let axis = 0; axis < 3; axis++)
      for (let i = axis; i < places.length; i += 3) offsets[i] = places[i] - origin[axis];
    if (patch.stroked) findTangents(this.normals, places);
    else if (part.width === 3) findNormals(this.normals, places, patch.faces);
    this.version++;
  }

  /** The vertex nearest to what is in front at a pixel, as {vertex, depth}; or null. */
  pick(view, column, row) {
    const { sides, patch } = this;
    const [x, y, depth] = view.rows.map(([a, b, c, d], i) => this.along([a, b, c, d - [column, row, 0][i]]));
    const distance = (vertex) => Math.hypot(x[vertex], y[vertex]);
    let found = null;
    if (patch.stroked || patch.dots.length) {
      for (let i = 0; i < x.length; i++)
        if (sides[i] <= 0 && distance(i) < (found ? distance(found.vertex) : 16))
          found = { vertex: i, depth: depth[i] };
      return found;
    }
    const { faces } = patch;
    for (let f = 0; f < faces.length; f += 3) {
      const i = faces[f];
      const j = faces[f + 1];
      const k = faces[f + 2];
      const u = x[j] * y[k] - x[k] * y[j];
      const v = x[k] * y[i] - x[i] * y[k];
      const w = x[i] * y[j] - x[j] * y[i];
      if (u * v < 0 || v * w < 0 || u * w < 0 || !(u + v + w)) continue;
      const mixed = (values) => (u * values[i] + v * values[j] + w * values[k]) / (u + v + w);
      if (mixed(sides) > 0 || mixed(depth) >= (found?.depth ?? Infinity)) continue;
      const kept = [i, j, k].filter((vertex) => sides[vertex] <= 0);
      found = { vertex: kept.sort((p, q) => distance(p) - distance(q))[0], depth: mixed(depth) };
    }
    return found;
  }

  /** a x + b y + c z + d at each vertex. */
  along([a, b, c, d]) {
    const { places } = this;
    const found = new Float64Array(places.length / 3);
    for (let i = 0; i < found.length; i++)
      found[i] = a * places[3 * i] + b * places[3 * i + 1] + c * places[3 * i + 2] + d;
    return found;
  }
}

function findTangents(tangents, places) {
  for (let first = 0; first < places.length; first += 12) {
    for (let i = 0; i < 12; i++)
      tangents[first + i] = (i % 6 < 3 ? 1 : -1) * (places[first + 6 + (i % 3)] - places[first + (i % 3)]);
  }
}

/** Faces may point either way, so each is added to a vertex with the sign that agrees with those before it. */
function findNormals(normals, places, faces) {
  normals.fill(0);
  for (let f = 0; f < faces.length; f += 3) {
    const i = 3 * faces[f];
    const j = 3 * faces[f + 1];
    const k = 3 * faces[f + 2];
    const ux = places[j] - places[i];
    const uy = places[j + 1] - places[i + 1];
    const uz = places[j + 2] - places[i + 2];
    const vx = places[k] - places[i];
    const vy = places[k + 1] - places[i + 1];
    const vz = places[k + 2] - places[i + 2];
    const x = uy * vz - uz * vy;
    const y = uz * vx - ux * vz;
    const z = ux * vy - uy * vx;
    for (let corner = 0; corner < 3; corner++) {
      const at = 3 * faces[f + corner];
      const sign = x * normals[at] + y * normals[at + 1] + z * normals[at + 2] < 0 ? -1 : 1;
      normals[at] += sign * x;
      normals[at + 1] += sign * y;
      normals[at + 2] += sign * z;
    }
  }
  for (let at = 0; at < normals.length; at += 3) {
    const length = Math.sqrt(normals[at] ** 2 + normals[at + 1] ** 2 + normals[at + 2] ** 2) || 1;
    for (let axis = 0; axis < 3; axis++) normals[at + axis] /= length;
  }
}
