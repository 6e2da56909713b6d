// The viewer in a page of its own, such as the report. Its data is in the page, as base64.

import { unpack } from "./unpack.js";
import { Viewer } from "./viewer.js";

const encoded = atob(document.getElementById("ff-scene").textContent);
const decoded = new Uint8Array(encoded.length);
for (let i = 0; i < decoded.length; i++) decoded[i] = encoded.charCodeAt(i);
const opening = unpack(decoded);
const host = document.getElementById("ff-live");
host.viewer = new Viewer(host, opening.scene, opening.state);

// A button that carries a design, as beside each candidate, moves the sliders to it.
for (const link of document.querySelectorAll("[data-design]")) {
  link.addEventListener("click", () => {
    host.viewer.moveTo(JSON.parse(link.dataset.design));
    host.scrollIntoView({ block: "center" });
  });
}
