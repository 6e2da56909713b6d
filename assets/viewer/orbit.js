// A part in three dimensions, which can be turned, moved, zoomed and probed.

import { ColourBar } from "./colourbar.js";
import { html, placeAt, setAttributes, svg } from "./dom.js";
import { clamp, figure, roundStep, withUnit } from "./numbers.js";
import { PartCanvas } from "./partcanvas.js";
import { placeTip } from "./plot.js";

const TURNS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOMS = { "+": 1.25, "=": 1.25, "-": 0.8 };
const WHEEL_REST = 400; // milliseconds

export class OrbitPlot {
  /** `describe` and `probe` are as for a PartMap. `moved` is called as the `camera` moves, and `released` after. */
  constructor(kind, title, colours, camera, events) {
    Object.assign(this, { camera, events });
    this.note = html("span", { class: "ff-note" });
    this.canvas = html("canvas", { role: "img", "aria-label": title });
    this.bar = new ColourBar(colours);
    this.picture = new PartCanvas(this.canvas, this.bar);
    this.pointer = svg("circle", { class: "ff-pointer", r: 4, visibility: "hidden" });
    this.ruler = svg("g", { class: "ff-ruler" });
    const label = `${title}: the arrow keys turn it, + and − zoom, and Home resets`;
    this.surface = svg("rect", {
      class: "ff-surface",
      width: "100%",
      height: "100%",
      tabindex: 0,
      "aria-label": label,
    });
    this.arms = camera.axes.map(({ name }, axis) => this.arm(name, axis));
    this.marks = svg("svg", {}, this.picture.markers); // a nested drawing clips to the picture
    const parts = [this.bar.drawing, this.ruler, this.marks, this.pointer, this.surface, ...this.arms];
    this.tip = html("div", { class: "ff-tip", role: "tooltip", hidden: "" });
    const drawing = svg("svg", { class: "ff-drawing" }, ...parts);
    this.body = html("div", { class: "ff-body" }, this.canvas, this.bar.canvas, drawing, this.tip, this.picture.notice);
    const caption = html("figcaption", {}, html("b", {}, title), this.note);
    this.element = html("figure", { class: `ff-plot ff-orbit ff-${kind}` }, caption, this.body);
    this.listenToPointer();
    this.listenToWheelAndKeys();
  }

  /** One axis of the triad. A click looks along it. */
  arm(name, axis) {
    const look = () => this.change(() => this.camera.lookAlong(axis));
    const onkeydown = (event) => event.key === "Enter" && look();
    const button = { role: "button", tabindex: 0, "aria-label": `Look along ${name}`, onclick: look, onkeydown };
    const end = svg("g", button, svg("circle", { r: 9 }), svg("text", { y: 4 }, name));
    return svg("g", { class: `ff-arm ff-arm-${axis}` }, svg("line", {}), end);
  }

  change(action) {
    action();
    this.events.moved();
    this.events.released();
  }

  pixelOf({ clientX, clientY }) {
    const { left, top } = this.body.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  listenToPointer() {
    let drag = null;
    setAttributes(this.surface, {
      onpointerdown: (event) => {
        const at = this.pixelOf(event);
        // Close up, the part turns about what was grasped.
        const pivot = this.camera.state.zoom > 1.5 ? this.picture.pick(...at)?.place : null;
        drag = { at, pivot, pans: event.button > 0 || event.shiftKey, moved: false };
        this.surface.setPointerCapture(event.pointerId);
      },
      onpointermove: (event) => {
        const at = this.pixelOf(event);
        this.hovered = drag ? null : at;
        this.showTip();
        const by = drag && at.map((now, i) => now - drag.at[i]);
        if (!drag || (!drag.moved && Math.hypot(...by) < 4)) return;
        Object.assign(drag, { at, moved: true });
        if (drag.pans) this.camera.pan(...by.map((pixels) => pixels / this.view.size));
        else this.turn(by[0] / 140, by[1] / 140, drag.pivot);
        this.events.moved();
      },
      onlostpointercapture: () => {
        if (drag.moved) this.events.released();
        else if (!drag.pans) this.events.probe(this.picture.pick(...drag.at)?.spot ?? null);
        drag = null;
      },
      onpointerleave: () => {
        this.hovered = null;
        this.showTip();
      },
      oncontextmenu: (event) => event.preventDefault(),
      ondblclick: () => this.change(() => this.camera.set(null)),
    });
  }

  listenToWheelAndKeys() {
    const onwheel = (event) => {
      event.preventDefault();
      const [{ size, room, height }, [column, row]] = [this.view, this.pixelOf(event)];
      const steps = clamp(event.deltaY * (event.deltaMode ? 30 : 1), -200, 200);
      this.camera.zoom(Math.exp(-steps / 500), (column - room / 2) / size, (row - height / 2) / size);
      this.events.moved();
      clearTimeout(this.resting);
      this.resting = setTimeout(this.events.released, WHEEL_REST);
    };
    const isOwn = ({ key, ctrlKey, metaKey }) =>
      (key in TURNS || key in ZOOMS || key === "Home") && !ctrlKey && !metaKey;
    const onkeydown = (event) => {
      if (!isOwn(event)) return;
      event.preventDefault();
      if (event.key in TURNS) this.camera.turn(...TURNS[event.key].map((way) => (way * Math.PI) / 24));
      else if (event.key in ZOOMS) this.camera.zoom(ZOOMS[event.key]);
      else this.camera.set(null);
      this.events.moved();
    };
    setAttributes(this.surface, { onwheel, onkeydown, onkeyup: (event) => isOwn(event) && this.events.released() });
  }

  turn(across, down, pivot) {
    const before = pivot && this.view.project(pivot);
    this.camera.turn(across, down);
    if (!pivot) return;
    const [{ size }, after] = [this.view, this.view.project(pivot)];
    this.camera.pan((before[0] - after[0]) / size, (before[1] - after[1]) / size);
  }

  get view() {
    const { width, height, room } = this.box;
    return Object.assign(this.camera.view(width, height, room), { room });
  }

  arrange(scale) {
    const [width, height] = [this.body.clientWidth, this.body.clientHeight].map((size) => Math.max(size, 120));
    const tall = Math.min(height - 60, 300);
    const room = width - this.bar.set(scale, tall) - 4;
    this.box = { x: 0, y: 0, width: room, height, room };
    placeAt(this.canvas, this.box);
    setAttributes(this.marks, { width: room + 6, height });
    this.bar.place(room + 8, (height - tall) / 2, tall);
  }

  paint(picture, extremes) {
    const { view } = this;
    this.picture.draw(view, picture);
    this.bar.markPast(extremes);
    const [right, up] = this.camera.directions();
    this.arms.forEach(({ children: [line, end] }, axis) => {
      const [x1, y1] = [46, view.height - 46];
      const [x2, y2] = [x1 + 28 * right[axis], y1 - 28 * up[axis]];
      setAttributes(line, { x1, y1, x2, y2 });
      setAttributes(end, { transform: `translate(${x2} ${y2})` });
    });
    this.drawRuler(view);
    this.showTip();
  }

  drawRuler({ size, room, height }) {
    const { toScale, factors, axes } = this.camera;
    const length = roundStep(45 / (size * factors[0]));
    const pixels = toScale ? length * size * factors[0] : 60;
    const text = toScale ? withUnit(figure(length), axes[0].unit) : "Not to scale";
    this.ruler.replaceChildren(
      ...(toScale ? [svg("path", { d: `M${room - 8} ${height - 20}v5h${-pixels}v-5` })] : []),
      svg("text", { x: room - 8 - pixels / 2, y: height - 22 }, text),
    );
  }

  showTip() {
    const hit = this.hovered && this.picture.pick(...this.hovered);
    if (!hit && this.tip.hidden) return;
    const [cx, cy] = hit ? this.picture.view.project(hit.place) : [];
    placeTip(this, hit && this.events.describe(hit.spot), cx, cy);
  }
}
