// What every panel has: a title, axes with units, a hover label and drag-to-zoom.

import { html, setAttributes, svg } from "./dom.js";
import { clamp, labelled, ticks } from "./numbers.js";

const CHARACTER = 7; // pixels, in a tick label

export const labelWidth = (marks) => CHARACTER * Math.max(4, ...marks.map(({ text }) => text.length));

export class Plot {
  /**
   * `hover(x, y)` gives {lines, x, y} or null. `zoom({x, y})` is given the dragged ranges, or null to reset.
   * `click(x, y)` is told of a press that did not become a drag.
   */
  constructor(kind, title, { hover, zoom, click }) {
    this.note = html("span", { class: "ff-note" });
    this.axes = svg("g", { class: "ff-axes" });
    this.marks = svg("svg", { class: "ff-marks" }); // a nested drawing clips to the plotting area
    this.pointer = svg("circle", { class: "ff-pointer", r: 4, visibility: "hidden" });
    this.band = svg("rect", { class: "ff-selection" });
    this.surface = svg("rect", { class: "ff-surface" });
    this.drawing = svg("svg", { class: "ff-drawing" }, this.axes, this.marks, this.pointer, this.band, this.surface);
    this.tip = html("div", { class: "ff-tip", role: "tooltip", hidden: "" });
    this.body = html("div", { class: "ff-body" }, this.drawing, this.tip);
    const caption = html("figcaption", {}, html("b", {}, title), this.note);
    this.element = html("figure", { class: `ff-plot ff-${kind}` }, caption, this.body);
    this.hover = hover;
    this.listen(zoom);
    if (click) this.listenForClicks(click);
  }

  /** Place the axes, each {name, unit, range}. `aspect` is the height over the width, if the shape must be kept. */
  frame(x, y, { right = 14, aspect = null, grid = false } = {}) {
    const { clientWidth, clientHeight } = this.body;
    const left = 30 + labelWidth(ticks(y.range, clientHeight / 55));
    const room = { width: Math.max(clientWidth - left - right, 20), height: Math.max(clientHeight - 50, 20) };
    const width = Math.round(aspect ? Math.min(room.width, room.height / aspect) : room.width);
    const height = Math.round(aspect ? width * aspect : room.height);
    const top = 8 + Math.round((room.height - height) / 2);
    this.box = { x: Math.round(left + (room.width - width) / 2), y: top, width, height };
    this.ranges = { x: x.range, y: y.range };
    setAttributes(this.marks, this.box);
    setAttributes(this.surface, this.box);
    this.drawAxes(x, y, left, grid);
  }

  drawAxes(x, y, margin, grid) {
    const { x: left, y: top, width, height } = this.box;
    const bottom = top + height;
    const room = Math.max(70, labelWidth(ticks(x.range, width / 70)) + 16);
    const across = ticks(x.range, width / room).flatMap(({ value, text }) => {
      const at = left + this.toColumn(value);
      return [
        svg("line", { x1: at, x2: at, y1: grid ? top : bottom, y2: bottom + 4 }),
        svg("text", { x: at, y: bottom + 17, "text-anchor": "middle" }, text),
      ];
    });
    const up = ticks(y.range, Math.min(this.body.clientHeight / 55, height / 25)).flatMap(({ value, text }) => {
      const at = top + this.toRow(value);
      return [
        svg("line", { x1: left - 4, x2: grid ? left + width : left, y1: at, y2: at }),
        svg("text", { x: left - 7, y: at + 4, "text-anchor": "end" }, text),
      ];
    });
    const turned = `translate(${left - margin + 13} ${top + height / 2}) rotate(-90)`;
    this.axes.replaceChildren(
      svg("rect", this.box),
      ...across,
      ...up,
      svg("text", { class: "ff-label", x: left + width / 2, y: bottom + 36 }, labelled(x)),
      svg("text", { class: "ff-label", transform: turned }, labelled(y)),
    );
  }

  // Columns and rows are pixels from the top left of the plotting area.
  toColumn(x) {
    const [low, high] = this.ranges.x;
    return ((x - low) / (high - low)) * this.box.width;
  }

  toRow(y) {
    const [low, high] = this.ranges.y;
    return ((high - y) / (high - low)) * this.box.height;
  }

  toX(column) {
    const [low, high] = this.ranges.x;
    return low + (column / this.box.width) * (high - low);
  }

  toY(row) {
    const [low, high] = this.ranges.y;
    return high - (row / this.box.height) * (high - low);
  }

  pixelOf({ clientX, clientY }) {
    const { left, top } = this.body.getBoundingClientRect();
    const { x, y, width, height } = this.box;
    return [clamp(clientX - left - x, 0, width), clamp(clientY - top - y, 0, height)];
  }

  listen(zoom) {
    let start = null;
    const dragged = (event) => {
      const end = this.pixelOf(event);
      const [x, y] = [0, 1].map((a) => Math.min(start[a], end[a]));
      return { x, y, width: Math.abs(end[0] - start[0]), height: Math.abs(end[1] - start[1]) };
    };
    setAttributes(this.surface, {
      onpointerdown: (event) => {
        if (!zoom || event.button) return;
        start = this.pixelOf(event);
        this.surface.setPointerCapture(event.pointerId);
      },
      onpointermove: (event) => {
        this.hovered = start ? null : this.pixelOf(event);
        this.showTip();
        if (!start) return;
        const box = dragged(event);
        setAttributes(this.band, { ...box, x: box.x + this.box.x, y: box.y + this.box.y });
      },
      onpointerup: (event) => {
        if (!start) return;
        const { x, y, width, height } = dragged(event);
        // A drag along one axis leaves the other as it is.
        const wide = width > 8 ? [this.toX(x), this.toX(x + width)] : this.ranges.x;
        const tall = height > 8 ? [this.toY(y + height), this.toY(y)] : this.ranges.y;
        if (width > 8 || height > 8) zoom({ x: wide, y: tall });
      },
      onlostpointercapture: () => {
        start = null;
        setAttributes(this.band, { width: 0, height: 0 });
      },
      onpointerleave: () => {
        this.hovered = null;
        this.showTip();
      },
      ondblclick: () => zoom?.(null),
    });
  }

  listenForClicks(click) {
    let pressed;
    setAttributes(this.surface, {
      onpointerdown: (event) => (pressed = event),
      onclick: (event) => {
        const [column, row] = this.pixelOf(event);
        const still = Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) < 4;
        if (still) click(this.toX(column), this.toY(row));
      },
    });
  }

  /** Called on every repaint too, since the keyboard can move a slider under a resting pointer. */
  showTip() {
    const found = this.hovered && this.hover(this.toX(this.hovered[0]), this.toY(this.hovered[1]));
    if (!found && this.tip.hidden) return;
    const { x, y, width, height } = this.box;
    const [cx, cy] = [x + clamp(this.toColumn(found?.x), 0, width), y + clamp(this.toRow(found?.y) || 0, 0, height)];
    placeTip(this, found?.lines, cx, cy);
  }
}

/** Show a panel's hover label at a pixel, or hide it if there are no `lines`. */
export function placeTip({ tip, pointer, body }, lines, cx, cy) {
  tip.hidden = !lines;
  setAttributes(pointer, { visibility: lines ? "visible" : "hidden" });
  if (!lines) return;
  setAttributes(pointer, { cx, cy });
  tip.replaceChildren(...lines.map((line) => html("div", {}, line)));
  const { offsetWidth, offsetHeight } = tip;
  tip.style.left = `${clamp(cx - offsetWidth / 2, 0, body.clientWidth - offsetWidth)}px`;
  tip.style.top = `${cy > offsetHeight ? cy - offsetHeight - 12 : cy + 18}px`;
}
