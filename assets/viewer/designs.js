// What is known of a design itself, from the graph that finefield.report.designs gives.

import { compile } from "./graph.js";

export class Designs {
  constructor(given) {
    Object.assign(this, { given, compiled: compile(given.graph) });
  }

  /**
   * Its place `u` in the unit cube; whether it is `outside` the runs, and which inputs are `beyond` their range; a
   * sentence for each of its `faults`; the fields that are `withheld`; and if runs have failed, its `chance` of
   * failing, and whether it is `avoided`.
   */
  at(design) {
    if (this.design === String(design)) return this.known;
    const { names, rules, counts, gaps } = this.given;
    const found = Object.fromEntries(this.compiled({ x: design }).map((values, k) => [names[k], values]));
    const marked = (items, marks) => items.filter((_, k) => marks[k]);
    const faults = [
      ...new Set(marked(rules, found.broken).map((text) => `This design breaks the rule ${text}.`)),
      ...marked(counts, found.split).map((name) => `${name} must be a whole number.`),
    ];
    const [outside, withheld] = [Boolean(found.outside[0]), marked(gaps, found.withheld)];
    const failing = found.chance && { chance: found.chance[0], avoided: found.avoided.includes(1) };
    this.design = String(design);
    return (this.known = { u: found.u, beyond: found.beyond, outside, faults, withheld, ...failing });
  }
}
