// What both panels of a part have: the picture, the markers on it, and what is under the pointer.

import { html, setAttributes, svg } from "./dom.js";
import { clamp } from "./numbers.js";
import { openPainter } from "./painter.js";

const NO_WEBGL =
  "This browser gives no WebGL 2, so the part cannot be drawn. The numbers are still right. Turn on graphics acceleration, or use another browser.";
const NO_LIBRARY = "The library that draws the part did not start. Reload the page.";
const INKS = { edges: [0.04, 0.06, 0.1, 0.6], wires: [0.04, 0.06, 0.1, 0.22], ghost: [0.53, 0.57, 0.64, 0.9] };
const NO_VALUE = -1e30; // as at some steps of a series; the painter leaves such cells out
const HIDDEN_DEPTH = 1e-3; // how far behind the surface a marker is before it is drawn as hidden

export class PartCanvas {
  constructor(canvas, bar) {
    Object.assign(this, { canvas, bar });
    this.markers = svg("g", { class: "ff-markers" });
    this.notice = html("p", { class: "ff-warning ff-no-webgl", hidden: "" });
  }

  /**
   * `picture` is {layers, values, ghosts, wired, marks}: `values` are the points', and `ghosts` are layers of which only
   * the edges are drawn. A mark is {kind, place, lines, gone, inside}.
   */
  draw(view, picture) {
    Object.assign(this, { view, picture });
    this.markers.replaceChildren(...picture.marks.flatMap((mark) => this.marker(mark)));
    const opening = openPainter();
    if (opening === this.opening) return this.paint();
    this.opening = opening;
    this.painter = null;
    this.canvas.ariaBusy = true;
    return opening.then(
      (painter) => this.open(painter, NO_WEBGL),
      () => this.open(null, NO_LIBRARY),
    );
  }

  open(painter, otherwise) {
    this.painter = painter;
    Object.assign(this.notice, { hidden: Boolean(painter), textContent: painter ? "" : otherwise });
    this.markers.style.display = painter ? "" : "none";
    this.paint();
    this.canvas.ariaBusy = false;
  }

  paint() {
    if (!this.painter) return;
    const { canvas, view, bar } = this;
    const { layers, values, ghosts, wired } = this.picture;
    const [width, height] = [view.width, view.height].map((size) => Math.ceil(size * Math.min(devicePixelRatio, 2)));
    if (canvas.width !== width || canvas.height !== height) setAttributes(canvas, { width, height });
    const [low, high] = bar.scale.range;
    const filled = layers.map((layer) => {
      const own = layer.patch.sample(values);
      const shares = new Float32Array(own.length);
      for (let i = 0; i < own.length; i++) shares[i] = Number.isNaN(own[i]) ? NO_VALUE : (own[i] - low) / (high - low);
      const kind = layer.patch.dots.length ? "dots" : "faces";
      return { layer, kind, indices: layer.patch[kind], shares };
    });
    const lines = (own, name, ink) => own.map((layer) => ({ layer, kind: "edges", indices: layer.patch[name], ink }));
    const outlines = ghosts.map((layer) => ({ layer, kind: "edges", indices: layer.patch.outline, ink: INKS.ghost }));
    const drawn = [...lines(wired ? layers : [], "wires", INKS.wires), ...lines(layers, "edges", INKS.edges)];
    this.painter.paint(canvas, view, [...filled, ...drawn, ...outlines], bar);
  }

  /** What is in front at a pixel, as {spot, place, depth}; or null. */
  pick(column, row) {
    const hits = (this.picture?.layers ?? []).flatMap((layer) => {
      const hit = layer.pick(this.view, column, row);
      if (!hit) return [];
      const place = [...layer.places.subarray(3 * hit.vertex, 3 * hit.vertex + 3)];
      return { spot: layer.patch.spot(hit.vertex), place, depth: hit.depth };
    });
    return hits.sort((p, q) => p.depth - q.depth)[0] ?? null;
  }

  marker({ kind, place, lines, gone, inside }) {
    const { view } = this;
    const [x, y, depth] = view.project(place);
    if (!(x > -1 && x < view.width + 1 && y > -1 && y < view.height + 1)) return [];
    const hidden = gone || (view.toEye && this.pick(x, y)?.depth < depth - HIDDEN_DEPTH);
    const ring = svg("circle", { cx: x, cy: y, r: 5 });
    const group = svg("g", { class: `ff-marker ff-${kind}${hidden ? " ff-behind" : ""}` }, ring.cloneNode(), ring);
    if (!lines.length) return group;
    if (hidden && kind !== "probe") lines = [`${lines[0]}, ${gone ? "cut away" : inside ? "inside" : "behind"}`];
    const [width, height] = [16 + this.textWidth(lines), 6 + 16 * lines.length];
    // The maximum's label goes up and the others' down, so that two can be read at one place.
    const above = kind === "max" ? y > height + 20 : y + height + 20 > view.height;
    const left = clamp(x + 14, 0, Math.max((view.room ?? view.width) - width, 0));
    const top = above ? y - height - 18 : y + 18;
    group.prepend(
      svg("path", { d: `M${x} ${y}L${clamp(x, left + 6, left + width - 6)} ${above ? top + height : top}` }),
    );
    group.append(svg("rect", { x: left, y: top, width, height, rx: 6 }));
    group.append(...lines.map((line, i) => svg("text", { x: left + width / 2, y: top + 15 + 16 * i }, line)));
    return group;
  }

  /** The first line is in bold. */
  textWidth(lines) {
    const context = this.canvas.getContext("2d");
    this.font ||= getComputedStyle(this.canvas).fontFamily;
    const width = (line, i) => {
      context.font = `${i ? 400 : 600} 12px ${this.font}`;
      return context.measureText(line.replace(/\d/g, "0")).width;
    };
    return Math.max(...lines.map(width));
  }
}
