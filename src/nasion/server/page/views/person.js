// One person: their details and scans, and what can be done to them.

import { call, change, named } from "../api.js";
import { h } from "../dom.js";
import { enrol, forgetEnrolments } from "../parts/enrolments.js";
import { Source, cameraAdvice, cameraMenu, chooser, wantsCamera } from "../parts/files.js";
import { picture } from "../parts/stage.js";
import { field, form, nameOf, progress, revealFor } from "../parts/widgets.js";
import { Task, follow, may, state } from "../state.js";
import { counted, day, qualityOf } from "../words.js";

const SCANS_AT_ONCE = 8;

export function openPerson(list, name, notice) {
  list.person = { name, notice, draft: null, into: "", shown: SCANS_AT_ONCE, faces: {}, source: new Source("scan") };
  state.focus = "person-title";
}

export function addScans(own, files) {
  own.source.take(files);
}

export function followPerson(own) {
  const { name, source } = own;
  follow(own, "record", [name, state.changes], async (signal) => {
    const [person, scans] = await Promise.all([
      call("GET", named("people", name), { signal }),
      call("GET", "scans", { query: { name }, signal }),
    ]);
    own.draft ??= editable(person);
    return { ...person, scans: scans.reverse() };
  }, { keep: true });
  for (const { id } of own.record.value?.scans.slice(0, own.shown) ?? []) {
    own.faces[id] ??= new Task(() => call("GET", `scans/${id}`, { query: { name } }));
  }
  follow(own, "suggestions", own.into.trim() && [own.into], (signal) =>
    call("GET", "people", { query: { contains: own.into, limit: 8 }, signal }), { keep: true });

  // New files are enrolled at once, and again with another camera if they were refused for theirs.
  const again = wantsCamera(own.job?.task.error) && source.camera !== own.camera;
  if (source.files && (source.files !== own.job?.files || again)) {
    [own.job, own.camera] = [enrol(name, source), source.camera];
  }
}

const editable = ({ name, outside_id: id, expires }) => ({ name, outside_id: id ?? "", expires: expires ?? "" });

/** Run a change. What follows it on the page happens only if this person is still the one shown. */
function act(list, work, then, override) {
  const own = list.person;
  if (own.action?.busy) return;
  Object.assign(own, { notice: null, override });
  own.action = new Task(async () => {
    const done = await work();
    if (list.person === own) then(done);
  });
}

function save(list, person, force = false) {
  const own = list.person;
  const before = editable(person);
  const edited = Object.entries(own.draft).filter(([key, value]) => value !== before[key]);
  const json = { ...Object.fromEntries(edited.map(([key, value]) => [key, value.trim() || null])), force };
  const { name } = own;
  const request = () => change("PATCH", named("people", name), { json }).then(() => json.name && forgetEnrolments(name));
  const saved = () => Object.assign(own, { name: json.name ?? name, notice: "Saved." });
  act(list, request, saved, json.name && !json.outside_id && ["Rename anyway", () => save(list, person, true)]);
}

function merge(list, force = false) {
  const { name } = list.person;
  const into = list.person.into.trim();
  if (!force && !confirm(`Move the scans of ${name} to ${into}? The name ${name} will be gone.`)) return;
  const request = () => change("POST", "merge", { json: { name, into, force } }).then((done) => (forgetEnrolments(name), done));
  const merged = (done) => openPerson(list, done.name, [`Merged ${name} into this person.`, ...done.warnings].join(" "));
  act(list, request, merged, ["Merge anyway", () => merge(list, true)]);
}

function remove(list) {
  const { name } = list.person;
  if (!confirm(`Remove ${name}, with all their scans? This cannot be undone.`)) return;
  act(list, () => change("DELETE", named("people", name)).then(() => forgetEnrolments(name)), () => close(list));
}

function removeScan(list, id) {
  const own = list.person;
  if (!confirm("Remove this scan? This cannot be undone.")) return;
  act(list, () => change("DELETE", `scans/${id}`, { query: { name: own.name } }), () => {
    forgetEnrolments(own.name);
    [own.notice, state.focus] = ["The scan was removed.", "add-scans"];
  });
}

function close(list) {
  [list.person, state.focus] = [null, "filter"];
}

export function personCard(list) {
  const own = list.person;
  const person = own.record.value;
  return h("section.card#person", { key: own, "aria-labelledby": "person-title" },
    h("div.row.title",
      h("h2#person-title", { tabindex: -1 }, nameOf(own.name), person?.expired && h("span.badge", "expired")),
      h("button.plain", { onclick: () => close(list) }, "Close"),
    ),
    progress(own.record, !person && "Loading…"),
    person && [
      h("p.quiet", `Enrolled ${day(person.enrolled_at)} · ${qualityOf(person.quality)}`),
      form(() => save(list, person),
        field("Name", own.draft, "name", { maxlength: 200, required: true, id: "new-name" }),
        field("Outside ID", own.draft, "outside_id", { maxlength: 200, placeholder: "None" }),
        field("Last valid day", own.draft, "expires", { type: "date", max: "9999-12-31" }),
        h("button.primary", "Save"),
      ),
      h("div#outcome", { "aria-live": "polite", after: revealFor(own.action?.error) },
        own.notice && h("p.notice.good", own.notice), progress(own.action, "Saving…", own.override)),
      scans(list, person.scans),
      may("administer") && erasing(list),
    ],
  );
}

function scans(list, all) {
  const own = list.person;
  const error = own.job?.task.error;
  const tile = ({ id, quality, added_at: added }) => h("li", { key: id },
    own.faces[id].error
      ? h("button.thumbnail", { onclick: () => own.faces[id].run() }, "Not loaded. Try again")
      : h("div.thumbnail", picture({ surface: own.faces[id].value }, `Scan ${id}`, { still: true })),
    h("small", day(added)),
    h("small.quiet", quality ? `Quality ${quality.toFixed(2)}` : "Not usable"),
    may("administer") && all.length > 1 &&
      h("button.plain.danger", { "aria-label": `Remove scan ${id}`, onclick: () => removeScan(list, id) }, "Remove"),
  );
  return h("div.part",
    h("h3", counted(all.length, "scan")),
    h("ul#scans", all.slice(0, own.shown).map(tile)),
    all.length > own.shown && h("button", { onclick: () => (own.shown += SCANS_AT_ONCE) }, "Show more scans"),
    h("div.row", chooser(".button", "add-scans", "Add scans…", (files) => addScans(own, files)), cameraMenu(own.source, error)),
    wantsCamera(error) && h("p.notice", cameraAdvice(error, own.source)),
  );
}

function erasing(list) {
  const own = list.person;
  const others = own.suggestions?.value?.people.filter(({ name }) => name !== own.name) ?? [];
  return h("div.part",
    form(() => merge(list),
      field("Enrolled twice? Merge into", own, "into", { list: "suggestions", required: true, placeholder: "The name to keep" }),
      h("datalist#suggestions", others.map(({ name }) => h("option", { value: name }))),
      h("button", "Merge"),
      h("button.danger", { type: "button", onclick: () => remove(list) }, "Remove person"),
    ),
  );
}
