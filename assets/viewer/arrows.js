// A vector's arrows. They stand on an even lattice of pixels, so that they can be read at any zoom and on any mesh.

import { html, setAttributes, svg, toggle } from "./dom.js";
import { extent, figure, roundStep, withUnit } from "./numbers.js";
import { firstPoints } from "./part.js";

const SPACING = 26; // pixels between arrows
const LONGEST = 1.4 * SPACING; // for the top of the scale
const SHORTEST = 1.5;

/** The vector that an output belongs to. `setting.plain` is whether its arrows are turned off. */
export class Flow {
  constructor({ arrows }, beliefs, setting) {
    Object.assign(this, { beliefs, setting });
    this.magnitude = beliefs.outputs.get(arrows.magnitude);
    this.components = arrows.along.map((name) => beliefs.outputs.get(name));
  }

  tool(changed) {
    return toggle("Arrows", !this.setting.plain, (on) => {
      this.setting.plain = !on;
      changed();
    });
  }

  /** Choose the scale, as that of the magnitude's colours is chosen. */
  settle({ design }, fitted) {
    const { magnitude, beliefs } = this;
    if (this.measured !== String(design)) {
      const all = firstPoints(magnitude.count * (magnitude.time?.nodes.length ?? 1));
      this.greatest = extent(beliefs.about(magnitude, design).fillMeans(all, new Float64Array(all.length)))[1];
      this.measured = String(design);
    }
    this.most = Math.max(this.greatest, fitted ? 0 : magnitude.typical[1]) || 1;
  }

  /** What `Arrows.draw` takes. */
  at({ design, step }) {
    if (this.setting.plain) return null;
    const along = this.components.map((output) => output && this.beliefs.about(output, design, step));
    return { along, most: this.most, unit: this.magnitude.unit };
  }
}

export class Arrows {
  /** Draws on a `plot`, under its markers, and puts the key in its caption. */
  constructor(plot) {
    this.paths = [svg("path", {}), svg("path", {})]; // a halo, since a map has every colour
    this.element = svg("g", { class: "ff-arrows" }, ...this.paths);
    [this.sample, this.words] = [svg("path", {}), html("span", {})];
    this.picture = svg("svg", { height: 12 }, this.sample);
    this.key = html("span", { class: "ff-key", hidden: "" }, this.picture, this.words);
    plot.marks.prepend(this.element);
    plot.note.after(this.key);
  }

  /**
   * Each of `sites()` is {column, row, points, weights}: a pixel, and the mesh points that it is a sum of.
   * `flow` is {along, most, unit}, with a belief or null for each axis; or null, for no arrows.
   * `seen(vector)` is its direction on screen, as long as the part of it that lies across the line of sight.
   */
  draw(flow, sites, seen) {
    this.key.hidden = !flow;
    this.drawn = (flow ? sites() : []).map(({ column, row, points, weights }) => {
      const at = (belief) => points.reduce((sum, point, i) => sum + (weights[i] && weights[i] * belief.mean(point)), 0);
      const vector = flow.along.map((belief) => (belief ? at(belief) : 0));
      return { column, row, vector, pixels: seen(vector).map((part) => (part * LONGEST) / flow.most) };
    });
    const d = this.drawn.map(({ column, row, pixels }) => arrow(column, row, ...pixels)).join("");
    for (const path of this.paths) setAttributes(path, { d });
    if (!flow) return;
    const length = roundStep(0.4 * flow.most);
    const width = (length * LONGEST) / flow.most;
    setAttributes(this.picture, { width: width + 2 });
    setAttributes(this.sample, { d: arrow(1 + width / 2, 6, width, 0) });
    this.words.textContent = withUnit(figure(length), flow.unit);
  }
}

/** Centred on its pixel. */
function arrow(x, y, dx, dy) {
  const length = Math.hypot(dx, dy);
  if (!(length >= SHORTEST)) return "";
  const head = Math.min(0.4, 6 / length);
  const at = (along, aside) =>
    `${(x + along * dx - aside * dy).toFixed(1)} ${(y + along * dy + aside * dx).toFixed(1)}`;
  return `M${at(-0.5, 0)}L${at(0.5, 0)}M${at(0.5 - head, head / 2)}L${at(0.5, 0)}L${at(0.5 - head, -head / 2)}`;
}

const pixelsAlong = (size) => Array.from({ length: Math.round(size / SPACING) }, (_, i) => (i + 0.5) * SPACING);

/** The sites on a Heatmap of a Sheet. */
export function sitesOnSheet(map, sheet) {
  const width = sheet.x.nodes.length;
  return pixelsAlong(map.box.height).flatMap((row) =>
    pixelsAlong(map.box.width).flatMap((column) => {
      const [across, up] = [map.columns[column], map.rows[row]];
      const site = { column, row, points: [], weights: [] };
      const shares = (at) => [Math.floor(at), Math.ceil(at)].map((node, side) => [node, side ? at % 1 : 1 - (at % 1)]);
      for (const [i, wide] of shares(across)) {
        for (const [j, tall] of shares(up)) {
          site.points.push(...sheet.corners.map((corner) => corner[j * width + i]));
          site.weights.push(...sheet.weights.map((weight) => wide * tall * weight[j * width + i]));
        }
      }
      return site.weights.some(Number.isNaN) ? [] : site;
    }),
  );
}

/** The sites on whatever of a part's `layers` is in front. */
export function sitesOnLayers(layers, view) {
  const [wide, tall] = [view.width, view.height].map((size) => pixelsAlong(size).length);
  const found = new Map();
  for (const layer of layers) {
    const { patch, sides } = layer;
    // In these units the lattice is at whole numbers.
    const [x, y] = [0, 1].map((i) => layer.along(view.rows[i]).map((pixel) => pixel / SPACING - 0.5));
    const depths = layer.along(view.rows[2]);
    const offer = (i, j, vertices, shares) => {
      const mixed = (values) => vertices.reduce((sum, vertex, c) => sum + shares[c] * values[vertex], 0);
      const seen = i >= 0 && i < wide && j >= 0 && j < tall && mixed(sides) <= 0;
      if (!seen || mixed(depths) >= (found.get(j * wide + i)?.depth ?? Infinity)) return;
      const spots = vertices.map((vertex) => patch.spot(vertex));
      found.set(j * wide + i, {
        depth: mixed(depths),
        column: (mixed(x) + 0.5) * SPACING,
        row: (mixed(y) + 0.5) * SPACING,
        points: spots.flatMap(({ a, b }) => [a, b]),
        weights: spots.flatMap(({ t }, c) => [(1 - t) * shares[c], t * shares[c]]),
      });
    };
    if (patch.stroked || patch.dots.length) x.forEach((_, v) => offer(Math.round(x[v]), Math.round(y[v]), [v], [1]));
    else coverFaces(patch.faces, x, y, wide, tall, offer);
  }
  return [...found.values()];
}

/** Calls `offer` for each node of the lattice in each face, with its share of each corner. */
function coverFaces(faces, x, y, wide, tall, offer) {
  for (let f = 0; f < faces.length; f += 3) {
    const [p, q, r] = [faces[f], faces[f + 1], faces[f + 2]];
    const [right, bottom] = [Math.max(x[p], x[q], x[r]), Math.max(y[p], y[q], y[r])];
    for (let i = Math.max(Math.ceil(Math.min(x[p], x[q], x[r])), 0); i <= right && i < wide; i++) {
      for (let j = Math.max(Math.ceil(Math.min(y[p], y[q], y[r])), 0); j <= bottom && j < tall; j++) {
        const area = (a, b) => (x[a] - i) * (y[b] - j) - (x[b] - i) * (y[a] - j);
        const areas = [area(q, r), area(r, p), area(p, q)];
        const shares = areas.map((own) => own / (areas[0] + areas[1] + areas[2]));
        if (shares.every((share) => share > -1e-9 && share < 2)) offer(i, j, [p, q, r], shares);
      }
    }
  }
}
