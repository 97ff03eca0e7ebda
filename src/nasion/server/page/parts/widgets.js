// Small parts that several views use.

import { h } from "../dom.js";
import { may } from "../state.js";
import { wantsCamera } from "./files.js";

export const nameOf = (name) => h("bdi", name);
export const working = (text) => h("p.working", { role: "status" }, text);

export function form(submit, ...children) {
  return h("form.row", { onsubmit: (event) => (event.preventDefault(), submit()) }, children);
}

/** A labelled input whose text is `owner[slot]`. */
export function field(label, owner, slot, props = {}) {
  const oninput = (event) => (owner[slot] = event.target.value);
  return h("label.field", h("span", label), h("input", { autocomplete: "off", value: owner[slot], oninput, ...props }));
}

export function menu(label, owner, slot, choices) {
  const options = Object.entries(choices).map(([value, text]) => h("option", { value }, text));
  const onchange = (event) => (owner[slot] = event.target.value);
  return h("label.field", h("span", label), h("select", { value: owner[slot], onchange }, options));
}

const revealed = new WeakSet();

/** An `after` that brings its element into view, once for each cause. On a phone it may be far off. */
export const revealFor = (cause) => (element) => {
  if (!cause || revealed.has(cause)) return;
  revealed.add(cause);
  element.scrollIntoView({ block: "nearest" });
};

/** A heading for an error that is the server's or the network's, and so may pass. */
function passingTrouble({ status, reason }) {
  if (status === 0 || status === 408) return "The server cannot be reached";
  if (status === 429 || reason === "busy") return "The server is busy";
  return status >= 500 ? "The server has a problem" : null;
}

export function heading(error) {
  if (error.reason === "mixture") return "These scans show more than one person";
  if (wantsCamera(error)) return "Which camera took this?";
  return passingTrouble(error) ?? (error.no_face ? "No face found" : "Cannot use this scan");
}

export function retry(task) {
  return passingTrouble(task.error) && h("button", { type: "button", onclick: () => task.run() }, "Try again");
}

/** What a task is doing, or why it failed. `override` is [label, action], for a check that refused. */
export function progress(task, text, override) {
  if (task?.busy) return text && working(text);
  if (!task?.error) return null;
  const trouble = passingTrouble(task.error);
  return h("div.notice", { role: "alert" },
    h("p", trouble && h("strong", `${trouble}. `), task.error.message),
    retry(task),
    override && task.error.status === 409 && may("administer") && h("button", { type: "button", onclick: override[1] }, override[0]),
  );
}

/** The files that played no part, and why. */
export function unusedFiles(unused) {
  return unused?.length > 0 && h("div.notice.unused", { tabindex: 0, role: "group", "aria-label": "Left out" },
    h("strong", "Left out"),
    h("ul", unused.map(({ file, detail }) => h("li", nameOf(file), `: ${detail}`))),
  );
}
