// The frame around the views, and the loop that draws the page from its state.

import { h, patch } from "./dom.js";
import { droppedFiles } from "./parts/files.js";
import { enrolments } from "./parts/enrolments.js";
import { changed, onChange, reset, state } from "./state.js";
import { VIEWS, stateOf } from "./views/index.js";
import { signIn, signInForm } from "./views/sign-in.js";
import { actor } from "./words.js";

const allowed = () => (state.about ? VIEWS.filter((view) => view.roles.includes(state.about.role)) : []);
const openView = () => allowed().find((view) => `#${view.name}` === location.hash) ?? allowed()[0];

function header(open) {
  const link = (view) => h("a", { href: `#${view.name}`, "aria-current": view === open ? "page" : null }, view.title);
  return h("header",
    h("img", { src: "page/icon.svg", alt: "", width: 30, height: 30 }),
    h("h1", "Nasion"),
    h("nav", { "aria-label": "Views" }, allowed().length > 1 && allowed().map(link)),
    state.about && h("span.quiet.wide-only", actor(state.about.actor)),
    h("a.plain.wide-only", { href: "docs" }, "API"),
    state.about && h("button.plain", { onclick: () => reset() }, "Sign out"),
  );
}

let shown = {}; // Kept apart from the state, so that a view is also left when that is reset.

function draw() {
  const view = openView();
  if (view !== shown.view) shown.view?.leave?.(shown.own);
  shown = { view, own: view && stateOf(view) };
  view?.follow?.(shown.own);
  document.title = view ? `${view.title} · Nasion` : "Nasion";
  const main = h("main", { key: view?.name, class: view?.name }, view ? view.draw(shown.own) : signInForm());
  patch(document.querySelector("#app"), [header(view), main, enrolments()], changed);
  document.body.classList.toggle("dragging", Boolean(state.dragging && view?.drop));
  const wanted = document.getElementById(state.focus);
  if (wanted) [state.focus] = [null, wanted.focus()];
}

/** A link may carry a token after "#", which a browser sends nowhere. It leaves the address at once. */
function followAddress(kept) {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) history.replaceState(null, "", location.pathname);
  if (token ?? kept) signIn(token ?? kept);
  changed();
}

function drag(event) {
  event.preventDefault();
  state.dragging = event.type === "dragover";
  changed();
}

window.ondragover = window.ondragleave = drag;
window.ondrop = async (event) => {
  drag(event);
  const view = openView();
  const own = view && stateOf(view);
  const target = event.target.closest?.("[data-drop]")?.dataset.drop;
  const files = await droppedFiles(event.dataTransfer);
  if (files.length) view?.drop?.(own, files, target);
  changed();
};
window.onhashchange = () => followAddress();

const kept = sessionStorage.token;
onChange(draw);
reset();
followAddress(kept);
