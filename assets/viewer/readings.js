// The quantities under the sliders: as Python gave them at its design, and elsewhere by their formulas, or faded.

import { html } from "./dom.js";
import { Formula } from "./formula.js";
import { changeText, estimate } from "./numbers.js";

export class Readings {
  constructor(beliefs) {
    this.beliefs = beliefs;
    this.element = html("div", { class: "ff-readings" });
    this.cards = [];
  }

  /** Python's `readings` at a design and a pin. If they are its `last`, those with no formula are left out. */
  set({ design, pinned }, readings, last) {
    this.readAt = String([design, pinned]);
    this.last = last;
    const cards = readings.map((reading) => {
      const formula = reading.formula && new Formula(reading.formula, this.beliefs);
      const lines = ["ff-value", "ff-note", "ff-note ff-change"].map((name) => html("div", { class: name }));
      const origin = html("div", { class: "ff-note" }, reading.origin);
      const element = html("div", {}, html("div", { class: "ff-name" }, reading.name), ...lines, origin);
      return { reading, formula: formula?.usable ? formula : null, lines, element };
    });
    this.cards = cards.filter(({ formula }) => formula || !last);
    this.element.replaceChildren(...this.cards.map(({ element }) => element));
  }

  show({ design, pinned }, dragging) {
    const moved = String([design, pinned]) !== this.readAt;
    this.element.ariaBusy = moved && !this.last;
    for (const card of this.cards) {
      const live = moved && card.formula && (card.formula.quick || !dragging);
      card.element.classList.toggle("ff-stale", moved && !live);
      if (moved && !live && card.lines[0].textContent) continue;
      const { value, interval, change } = live ? this.worked(card, design, pinned) : card.reading;
      [value, interval, change].forEach((text, i) => (card.lines[i].textContent = text));
    }
  }

  worked(card, design, pinned) {
    const { formula } = card;
    const predicted = formula.at(design);
    if (card.pinned !== pinned) Object.assign(card, { pinned, before: pinned && formula.at(pinned).mean });
    if (Number.isNaN(predicted.mean)) return { value: "—", interval: "No value at this design", change: "" };
    const said = estimate(predicted, formula.given);
    if (Number.isNaN(card.before)) return { ...said, change: "The pinned design has no value" };
    const change = pinned ? changeText(predicted.mean - card.before, formula.given) : "";
    return { ...said, change };
  }
}
