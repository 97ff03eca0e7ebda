// The audit log, the newest entries first.

import { call, request } from "../api.js";
import { h } from "../dom.js";
import { field, form, nameOf, progress } from "../parts/widgets.js";
import { Task, follow } from "../state.js";
import { actor, counted, moment } from "../words.js";

const PAGE = 50;
const EVENTS = { unknown: "not recognised", expired: "refused as expired", retention_set: "log retention set" };

export const log = {
  name: "log",
  title: "Log",
  roles: ["administer"],
  // `ends` has the time before which each page after the first lies.
  start: () => ({ typed: "", name: "", ends: [], days: "", asked: 0 }),

  follow(own) {
    const query = { name: own.name, until: own.ends.at(-1), newest_first: true, limit: PAGE };
    follow(own, "page", [query.name, query.until, own.asked], (signal) => call("GET", "log", { query, signal }), { keep: true });
    own.retention ??= new Task(async () => (own.days = String((await call("GET", "log/retention")).days)));
  },

  leave(own) {
    Object.assign(own, log.start(), { page: null, retention: null, saved: null });
  },

  draw(own) {
    const { entries, more } = own.page.value ?? {};
    const show = () => Object.assign(own, { name: own.typed.trim(), ends: [], asked: own.asked + 1 });
    const turn = (label, possible, go) => h("button", { "aria-disabled": !possible, onclick: () => possible && !own.page.busy && go() }, label);
    return h("section.card", { "aria-labelledby": "log-title" },
      h("h2#log-title", "Audit log"),
      h("div.row.apart",
        form(show, field("Person", own, "typed", { placeholder: "Everybody" }), h("button", "Show"),
          h("button", { type: "button", onclick: () => (own.export = new Task(() => download(own.name))) }, "Export CSV")),
        form(() => keep(own), field("Days to keep entries", own, "days", { type: "number", min: 0, max: 36500, required: true }), h("button", "Save")),
      ),
      progress(own.export, "Exporting…"),
      progress(own.retention),
      own.saved && h("p.notice.good", { role: "status" }, own.saved),
      progress(own.page, !entries && "Loading…"),
      entries?.length === 0 && h("p.quiet", "There are no entries."),
      entries?.length > 0 && h("table#entries",
        h("thead", h("tr", ["When", "Event", "Person", "By", "Detail"].map((title) => h("th", title)))),
        h("tbody", entries.map(row)),
      ),
      (more || own.ends.length > 0) && h("div.row.pages",
        turn("Newer", own.ends.length > 0, () => own.ends.pop()),
        turn("Older", Boolean(more), () => own.ends.push(entries.at(-1).at)),
      ),
    );
  },
};

function row({ at, action, name, removed, actor: by, detail }) {
  return h("tr",
    h("td.quiet", moment(at)),
    h("td", h("span.badge", { class: ["identified", "verified", "enrolled"].includes(action) ? "good" : "neutral" }, EVENTS[action] ?? action.replaceAll("_", " "))),
    h("td", removed ? h("em.quiet", "a removed person") : name && nameOf(name)),
    h("td", nameOf(actor(by))),
    h("td.quiet", detail),
  );
}

function keep(own) {
  const days = Number(own.days);
  const loss = days ? `Entries older than ${counted(days, "day")} will be erased.` : "The log will be emptied and turned off.";
  if (!(days >= Number(own.retention.value)) && !confirm(`${loss} Go on?`)) return;
  own.saved = null;
  own.retention = new Task(async () => {
    await call("PUT", "log/retention", { json: { days } });
    own.saved = days ? `Entries are kept for ${counted(days, "day")}.` : "The log is off.";
    own.asked++;
    return days;
  });
}

async function download(name) {
  const href = URL.createObjectURL(await (await request("GET", "log.csv", { query: { name } })).blob());
  Object.assign(document.createElement("a"), { href, download: "nasion-log.csv" }).click();
  URL.revokeObjectURL(href);
}
