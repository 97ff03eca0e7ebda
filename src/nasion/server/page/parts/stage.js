// A scan in 3D, with its caption.

import { h } from "../dom.js";
import { FULL_COLOUR_MM, Viewer } from "./viewer.js";

const viewers = new WeakMap();

/** A canvas that shows `{ cloud, surface }`. A `still` one cannot be turned. */
export function picture(scene, label, { still = false, id } = {}) {
  const after = (canvas) => {
    if (!viewers.has(canvas)) viewers.set(canvas, new Viewer(canvas, { still }));
    viewers.get(canvas).show(scene);
  };
  return h("canvas", { id, role: "img", "aria-label": label, tabindex: still ? null : 0, after });
}

export function differenceCaption(other) {
  return [
    h("span", "Red stands out more than ", h("bdi", other), `, blue less. The colours stop at ${FULL_COLOUR_MM} mm; grey was not seen in both scans.`),
    h("span.legend", `−${FULL_COLOUR_MM} mm`, h("i"), `+${FULL_COLOUR_MM} mm`),
  ];
}
