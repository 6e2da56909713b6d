// The controls of a part's picture. They keep `setting` up to date: {camera, cut, wired, stretched, displacement}.

import { isStretched, SLENDER, slenderness } from "./camera.js";
import { button, choice, html, setAttributes, toggle } from "./dom.js";
import { clamp, figure, placeText, readNumber } from "./numbers.js";

const CUT_STEPS = 400;

export const toolGroup = (...children) => html("div", { class: "ff-tool" }, ...children);

/** Each axis with the `nodes` that its ends are, as labels and maps take it. */
export const spanned = ({ axes, bounds }) => axes.map((axis, a) => ({ ...axis, nodes: [...bounds[a]] }));

/** The remembered cut as a Part takes it, if this part has that axis. */
export function cutOf({ axes, bounds }, { cut }) {
  const axis = axes.length === 3 ? axes.findIndex(({ name }) => name === cut?.axis) : -1;
  if (axis < 0) return null;
  const [low, high] = bounds[axis];
  // A plane that lay in the outermost face would cut nothing.
  const inset = 1e-6 * (high - low);
  return { axis, at: clamp(cut.at, low + inset, high - inset), flipped: Boolean(cut.flipped) };
}

/** The cut through the middle that faces the camera. */
export function middleCut({ axes, bounds }, axis, camera) {
  return {
    axis: axes[axis].name,
    at: (bounds[axis][0] + bounds[axis][1]) / 2,
    flipped: camera.directions()[2][axis] < 0,
  };
}

/** `moved` is called all through a drag, and `released` at its end. */
export function cutTool(description, setting, camera, { moved, released }) {
  const axes = spanned(description);
  const readout = html("output", {});
  const slider = html("input", { type: "range", max: CUT_STEPS, "aria-label": "Position of the cut" });
  const label = () => {
    const cut = cutOf(description, setting);
    slider.hidden = flip.hidden = readout.hidden = !cut;
    if (!cut) return;
    const [low, high] = axes[cut.axis].nodes;
    readout.textContent = placeText(axes[cut.axis], clamp(setting.cut.at, low, high));
    setAttributes(slider, { "aria-valuetext": readout.textContent });
    slider.value = (CUT_STEPS * (cut.at - low)) / (high - low);
  };
  const change = (cut, then) => {
    setting.cut = cut;
    label();
    then();
  };
  const flip = button("Other half", () => change({ ...setting.cut, flipped: !setting.cut.flipped }, released));
  const oninput = () => {
    const [low, high] = axes[cutOf(description, setting).axis].nodes;
    change({ ...setting.cut, at: low + ((high - low) * slider.valueAsNumber) / CUT_STEPS }, moved);
  };
  setAttributes(slider, { oninput, onchange: released });
  const names = ["None", ...axes.map(({ name }) => name)];
  const across = choice("Cut across", names, (cutOf(description, setting)?.axis ?? -1) + 1, (index) =>
    change(index ? middleCut(description, index - 1, camera) : null, released),
  );
  label();
  return toolGroup("Cut", across, slider, readout, flip);
}

export function lookTools(description, setting, released) {
  const { axes, faces } = description;
  const thin = axes.every(({ unit }) => unit === axes[0].unit) && slenderness(description) > SLENDER;
  const now = { wired: setting.wired, stretched: isStretched(description, setting) };
  const option = (text, name) =>
    toggle(text, now[name], (on) => {
      setting[name] = on;
      released();
    });
  return [...(faces.length ? [option("Mesh", "wired")] : []), ...(thin ? [option("Stretch", "stretched")] : [])];
}

/** `usual(vector)` is the scale at which a vector's displacement is easy to see. */
export function displacementTool(vectors, setting, usual, released) {
  const chosen = () => vectors.findIndex(({ name }) => name === setting.displacement?.name);
  const scale = html("input", {
    class: "ff-typed",
    size: 6,
    inputmode: "decimal",
    "aria-label": "Scale of the displacement",
  });
  const times = html("label", {}, "× ", scale);
  const change = (displacement) => {
    setting.displacement = displacement;
    label();
    released();
  };
  const label = () => {
    times.hidden = chosen() < 0;
    if (chosen() >= 0) scale.value = figure(setting.displacement.scale, Math.abs(setting.displacement.scale) / 1e6);
  };
  scale.addEventListener("change", () => {
    const { value, fault = "" } = readNumber(scale.value);
    scale.setCustomValidity(fault);
    if (scale.reportValidity()) change({ ...setting.displacement, scale: value });
  });
  const by = choice("Deform by", ["None", ...vectors.map(({ name }) => name)], chosen() + 1, (index) =>
    change(index ? { name: vectors[index - 1].name, scale: usual(vectors[index - 1]) } : null),
  );
  label();
  return toolGroup("Deform", by, times);
}

export function hintFor({ axes, note }) {
  const moves = axes.length === 3 ? "Drag to turn, Shift-drag to move, scroll to zoom." : "Drag a box to zoom.";
  return html("p", { class: "ff-hint" }, `${moves} Click to leave a probe, and beside the part to remove it. ${note}`);
}

/** The plane of two of a part's axes, as a PartMap takes it. */
export function planeOf(description, axes, setting) {
  const [x, y] = axes.map((axis) => spanned(description)[axis]);
  return { x, y, axes, stretched: isStretched(description, setting) };
}
