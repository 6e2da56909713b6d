// Every element is built here. Strings become text nodes, so a user's names are never read as markup.

export function html(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else element.setAttribute(name, value);
  }
}

export function button(text, onclick, attributes = {}) {
  return html("button", { type: "button", onclick, ...attributes }, text);
}

/** A row of buttons of which one is pressed. Calls `choose` with its number. */
export function choice(label, options, chosen, choose) {
  const press = (index) => buttons.forEach((one, i) => one.setAttribute("aria-pressed", i === index));
  const buttons = options.map((option, index) =>
    button(option, () => {
      press(index);
      choose(index);
    }),
  );
  press(chosen);
  return html("div", { class: "ff-choice", role: "group", "aria-label": label }, ...buttons);
}

/** A button that stays pressed. Calls `change` with whether it is. */
export function toggle(text, pressed, change) {
  const press = () => {
    made.ariaPressed = made.ariaPressed !== "true";
    change(made.ariaPressed === "true");
  };
  const made = button(text, press, { "aria-pressed": Boolean(pressed) });
  return made;
}

export function placeAt(element, { x, y, width, height }) {
  Object.assign(element.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
}

function filled(element, attributes, children) {
  setAttributes(element, attributes);
  element.append(...children);
  return element;
}
