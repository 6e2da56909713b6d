// The viewer in a page of its own, such as the report. Its data is in the page, compressed.

import { embedded, unpack } from "./unpack.js";
import { Viewer } from "./viewer.js";

const opening = unpack(await embedded("ff-scene"));
const host = document.getElementById("ff-live");
host.viewer = new Viewer(host, opening.scene, opening.state);
host.viewer.read(opening.state, opening.readings, true);

// A button that carries a design, as beside each candidate, moves the sliders to it.
for (const link of document.querySelectorAll("[data-design]")) {
  link.addEventListener("click", () => {
    host.viewer.moveTo(JSON.parse(link.dataset.design));
    host.scrollIntoView({ block: "center" });
  });
}
