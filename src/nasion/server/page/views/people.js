// The list of people, beside the one who is chosen.

import { call } from "../api.js";
import { h } from "../dom.js";
import { field, menu, nameOf, progress } from "../parts/widgets.js";
import { follow, state } from "../state.js";
import { counted, day, qualityOf } from "../words.js";
import { addScans, followPerson, openPerson, personCard } from "./person.js";

const PAGE = 50;
const ORDERS = { name: "Name", newest: "Newest", expiry: "Expiry" };

export const people = {
  name: "people",
  title: "People",
  roles: ["administer", "enrol"],
  start: () => ({ search: "", order: "name", offset: 0, person: null }),
  drop: (own, files) => own.person && addScans(own.person, files),

  follow(own) {
    const { search, order, list } = own;
    if (list && (search !== list.inputs[0] || order !== list.inputs[1])) own.offset = 0;
    if (list?.value && !list.busy && own.offset >= list.value.total) own.offset = 0;
    const query = { contains: search, order, offset: own.offset, limit: PAGE };
    follow(own, "list", [search, order, own.offset, state.changes], (signal) => call("GET", "people", { query, signal }), { keep: true });
    if (own.person) followPerson(own.person);
  },

  leave(own) {
    own.list = null; // Others may change the gallery meanwhile.
  },

  draw: (own) => [
    listCard(own),
    own.person ? personCard(own) : h("p.card.placeholder.wide-only", "Choose somebody to see their scans and details."),
  ],
};

function listCard(own) {
  const { people: shown = [], total } = own.list.value ?? {};
  const turn = (label, step, possible) =>
    h("button", { "aria-disabled": !possible, onclick: () => possible && (own.offset += step) }, label);
  return h("section.card#list", { class: own.person && "wide-only", "aria-labelledby": "people-title" },
    h("h2#people-title", total === undefined ? "People" : counted(total, "person", "people")),
    h("div.row", field("Find a name or ID", own, "search", { id: "filter", type: "search" }), menu("Order", own, "order", ORDERS)),
    progress(own.list, total === undefined && "Loading…"),
    h("ul#people", shown.map((person) => row(own, person))),
    total === 0 && h("p.quiet", own.search.trim() ? "Nobody matches that search." : "Nobody is enrolled yet. Enrol a scan under Identify."),
    total > PAGE && h("div.row.pages",
      turn("Previous", -PAGE, own.offset > 0),
      h("span.quiet", `${own.offset + 1} to ${own.offset + shown.length}`),
      turn("Next", PAGE, own.offset + PAGE < total),
    ),
  );
}

function row(own, { name, scans, quality, outside_id: id, expires, expired }) {
  const facts = [id, counted(scans, "scan"), qualityOf(quality), expires && !expired && `until ${day(expires)}`];
  return h("li", h("button.person", { "aria-pressed": own.person?.name === name, onclick: () => openPerson(own, name) },
    h("span.initial", { "aria-hidden": true }, [...name][0].toUpperCase()),
    h("span.lines", nameOf(name), h("small.quiet", facts.filter(Boolean).join(" · "))),
    expired && h("span.badge", "expired"),
  ));
}
