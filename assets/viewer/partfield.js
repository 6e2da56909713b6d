// A field on its part at one design: where the points are, how they are displaced, and the values there.

import { roundStep } from "./numbers.js";
import { firstPoints, Part } from "./part.js";

const QUICK_PRODUCTS = 2e6; // with more than this to multiply inside a solid, a drag computes only what is drawn

export class PartField {
  constructor(output, beliefs) {
    Object.assign(this, { output, beliefs });
    this.part = new Part(output.part);
    const { count, width } = this.part;
    [this.every, this.outer] = [count, output.part.outer].map(firstPoints);
    [this.means, this.margins, this.component] = [0, 1, 2].map(() => new Float64Array(count));
    this.shift = new Float64Array(count * width);
    const rank = output.bytes / 4 + width * (output.part.shape?.rank ?? 0);
    this.large = (count - this.outer.length) * rank > QUICK_PRODUCTS;
  }

  /** `displacement` is {name, scale} or null. With `quick`, the inside may be left out, all but the `probe`. */
  predict(belief, cut, displacement, quick = false, probe = null) {
    const { part, output } = this;
    const { shape, displacements } = output.part;
    const some = quick && this.large;
    const probed = probe ? [probe.a, probe.b] : [];
    if (shape && (belief !== this.belief || !this.placed)) {
      this.placed = !some || Boolean(cut);
      part.move(this.beliefs.about(shape, belief.design), this.placed ? this.every : this.drawn(probed));
    }
    part.slice(cut);
    if (belief !== this.belief || this.points !== this.every) {
      this.points = some ? this.drawn(probed, part.section.patch) : this.every;
      belief.fillMeans(this.points, this.means);
      belief.fillMargins(this.points, this.means, this.margins);
    }
    this.belief = belief;
    const vector = displacements.find(({ name }) => name === displacement?.name);
    part.pose(vector && this.displace(vector, displacement.scale));
  }

  /** The outer points, these `others`, and those beside a `section`. */
  drawn(others, section = null) {
    const { length } = this.outer;
    const inside = new Set(
      [...others, ...(section?.a ?? []), ...(section?.b ?? [])].filter((point) => point >= length),
    );
    const points = new Int32Array(length + inside.size);
    points.set(this.outer);
    points.set([...inside], length);
    return points;
  }

  displace({ components, factors }, scale) {
    const { shift, points, component, beliefs, belief } = this;
    shift.fill(0);
    components.forEach((name, axis) => {
      if (name === null) return;
      beliefs.about(beliefs.outputs.get(name), belief.design, belief.step).fillMeans(points, component);
      for (const point of points) shift[point * components.length + axis] = scale * factors[axis] * component[point];
    });
    return shift;
  }

  /** A round scale at which the runs' largest displacement is about a tenth of the part. */
  usualScale({ components, factors }) {
    const reach = (name, axis) =>
      name === null ? 0 : factors[axis] * Math.max(...this.beliefs.outputs.get(name).typical.map(Math.abs));
    const size = Math.hypot(...this.output.part.bounds.map(([low, high]) => high - low));
    const rough = (0.04 * size) / Math.hypot(...components.map(reach));
    return rough > 1 && rough < Infinity ? roundStep(rough) : 1;
  }
}
