// What the emulator believes of an output at one design. A value is worked out only when it is asked for.

import { Designs } from "./designs.js";
import { interval } from "./field.js";
import { compile } from "./graph.js";
import { restored, withRounding } from "./rounding.js";

/** A series' values lie step by step, and a belief about one of its steps starts part of the way along them. */
class Belief {
  constructor(output, design, step) {
    Object.assign(this, { output, design, step, start: step * (output.count ?? 0) });
  }

  /** The prediction at one point, with its 95% interval. */
  at(point) {
    const mean = this.mean(point);
    const [low, high] = interval(this.output, mean, this.margin(point, mean));
    return { mean, low, high };
  }

  /** The same at a spot: a share `t` of the way from point `a` to point `b`. */
  between({ a, b, t }) {
    const [from, to] = [this.at(a), this.at(b)];
    return Object.fromEntries(Object.keys(from).map((key) => [key, from[key] + t * (to[key] - from[key])]));
  }

  /** Work out the values at `points`, of which each has `width`. */
  fillMeans(points, into, width = 1) {
    for (let i = 0; i < points.length; i++) {
      for (let at = points[i] * width, end = at + width; at < end; at++) into[at] = this.mean(at);
    }
    return into;
  }

  fillMargins(points, means, into) {
    for (let i = 0; i < points.length; i++) into[points[i]] = this.margin(points[i], means[points[i]]);
    return into;
  }
}

/** A sum of basis vectors. `parts` is the variance that each level causes. */
class Linear extends Belief {
  constructor(output, design, step, coefficients, parts) {
    super(output, design, step);
    const { offset, vectors, variance } = restored(output);
    Object.assign(this, { offset, vectors, variance, coefficients, parts });
    this.rank = vectors.length / offset.length;
  }

  atStep(step) {
    return new Linear(this.output, this.design, step, this.coefficients, this.parts);
  }

  mean(point) {
    const { coefficients, vectors, rank } = this;
    const first = (this.start + point) * rank;
    // Four running sums, because each addition would otherwise wait for the one before.
    let a = 0,
      b = 0,
      c = 0,
      d = 0,
      k = 0;
    for (; k + 3 < rank; k += 4) {
      a += coefficients[k] * vectors[first + k];
      b += coefficients[k + 1] * vectors[first + k + 1];
      c += coefficients[k + 2] * vectors[first + k + 2];
      d += coefficients[k + 3] * vectors[first + k + 3];
    }
    for (; k < rank; k++) a += coefficients[k] * vectors[first + k];
    const value = this.offset[this.start + point] + (a + b + c + d);
    if (this.output.inLogarithms) return Math.exp(Math.min(Math.max(value, -300), 300));
    return this.output.positive ? Math.max(value, 0) : value;
  }

  /** Half the width of the 95% interval about `mean`; to first order, if the errors are relative ones. */
  margin(point, mean) {
    const { parts, variance, output } = this;
    let total = 0;
    for (let j = 0, at = (this.start + point) * parts.length; j < parts.length; j++)
      total += parts[j] * variance[at + j];
    return output.factor * Math.sqrt(total) * (output.inLogarithms ? mean : 1);
  }
}

/** A graph has given every value and its variance, as for a front. */
class Listed extends Belief {
  constructor(output, design, step, means, variances) {
    super(output, design, step);
    Object.assign(this, { means, variances });
  }

  atStep(step) {
    return new Listed(this.output, this.design, step, this.means, this.variances);
  }

  mean(point) {
    return this.means[this.start + point];
  }

  margin(point) {
    return this.output.factor * Math.sqrt(this.variances[this.start + point]);
  }
}

/** Of a vector or a tensor. The length of the error bounds the error of the length. */
class Magnitude extends Belief {
  constructor(output, design, step, components) {
    super(output, design, step);
    this.components = components;
  }

  atStep(step) {
    const components = this.components.map((each) => each.atStep(step));
    return new Magnitude(this.output, this.design, step, components);
  }

  mean(point) {
    return this.length((each) => each.mean(point));
  }

  margin(point) {
    return this.length((each) => {
      const mean = each.mean(point);
      return interval(each.output, mean, each.margin(point, mean))[1] - mean;
    });
  }

  length(part) {
    let total = 0;
    for (let i = 0; i < this.components.length; i++) total += this.output.counts[i] * part(this.components[i]) ** 2;
    return Math.sqrt(total);
  }
}

export class Beliefs {
  /** `scene` is what finefield.report.scene gives. */
  constructor({ designs, outputs }) {
    this.designs = new Designs(designs);
    this.outputs = new Map(outputs.map((output) => [output.name, output]));
    this.graphs = new WeakMap(); // each is made ready when it is first needed, and keeps its last results
  }

  /** Of an output, a shape or a series' times. */
  about(model, design, step = 0) {
    if (model.components) {
      const components = model.components.map((name) => this.about(this.outputs.get(name), design, step));
      return new Magnitude(model, design, step, components);
    }
    const [mean, parts] = this.run(model.graph, design);
    if (model.listed) return new Listed(model, design, step, mean, parts);
    return new Linear(model, design, step, mean, withRounding(model, mean, parts));
  }

  /** A series' own times at a design. */
  times({ time: { nodes, model } }, design) {
    return model ? this.about(model, design).fillMeans([...nodes.keys()], nodes.slice()) : nodes;
  }

  run(graph, design) {
    if (!this.graphs.has(graph)) this.graphs.set(graph, { compiled: compile(graph) });
    const known = this.graphs.get(graph);
    if (known.design !== String(design))
      Object.assign(known, { design: String(design), results: known.compiled(this.designs.at(design)) });
    return known.results;
  }
}
