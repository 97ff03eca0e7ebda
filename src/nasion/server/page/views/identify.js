// Identify a scan, compare it with another, or enrol it.

import { call } from "../api.js";
import { h } from "../dom.js";
import { enrol } from "../parts/enrolments.js";
import { evidenceKey, evidenceRow } from "../parts/evidence.js";
import { Source, cameraMenu, chooser } from "../parts/files.js";
import { differenceCaption, picture } from "../parts/stage.js";
import { field, form, progress, revealFor, unusedFiles } from "../parts/widgets.js";
import { follow, state } from "../state.js";
import { counted } from "../words.js";
import { answer } from "./answer.js";

const MODES = { scan: "Scan", face: "Face", difference: "Difference" };

export const identify = {
  name: "identify",
  title: "Identify",
  roles: ["administer", "enrol"],

  start() {
    const scan = new Source("scan");
    return { scan, other: new Source("other", scan), mode: "scan", chosen: null, name: "" };
  },

  follow(own) {
    const { scan, other } = own;
    const post = (path, fields) => (signal) => call("POST", path, { form: { ...scan.fields(), ...fields }, signal });
    follow(own, "inspection", scan.inputs, post("inspect"));
    const usable = own.inspection?.value?.quality != null;
    follow(own, "search", usable && [...scan.inputs, state.changes], post("identify"));
    const comparing = usable && other.files;
    follow(own, "comparison", comparing && [...scan.inputs, ...other.inputs],
      post("compare", comparing && { ...other.fields({ other: true }), difference: true }));
    if (!own.search?.value?.candidates.some(({ name }) => name === own.chosen)) own.chosen = null;
    follow(own, "verification", own.chosen && [own.chosen, own.search], post("verify", { name: own.chosen, difference: true }));
  },

  drop(own, files, target) {
    const source = target === "other" ? own.other : own.scan;
    const before = source.files;
    source.take(files);
    if (source.files === before) return;
    own.mode = source === own.other ? "difference" : "scan";
    if (source === own.scan) own.other.files = null;
  },

  draw(own) {
    const seen = own.inspection?.value;
    return [stage(own, seen), h("div.side", answer(own), evidence(own, seen), seen?.face && actions(own, seen))];
  },
};

function stage(own, seen) {
  const take = (files) => identify.drop(own, files);
  const difference = (own.comparison ?? own.verification)?.value?.difference;
  const scenes = {
    scan: seen && { cloud: seen.cloud, surface: seen.face },
    face: seen?.face && { surface: seen.face },
    difference: difference && { surface: difference },
  };
  const mode = scenes[own.mode] ? own.mode : "scan";
  const modeButton = ([name, title]) =>
    h("button", { "aria-pressed": name === mode, disabled: !scenes[name], onclick: () => (own.mode = name) }, title);
  const caption = mode === "difference"
    ? differenceCaption(own.comparison ? own.other.label : own.chosen)
    : seen && h("span", h("bdi", seen.file ?? own.scan.label), seen.frames > 1 && `, the best of ${seen.frames} frames`,
        seen.cameras?.length > 0 && ` · camera: ${seen.cameras[0].split(" (")[0]}`, " · drag to turn");
  return h("section.card#scan", { "aria-label": "Scan" },
    h("div.stage", { class: own.inspection?.busy && "busy", after: revealFor(own.verification) },
      seen
        ? [
            h("div.picture", { key: seen }, picture(scenes[mode], "The scan in 3D. Drag, or use the arrow keys, to turn it.", { id: "view" })),
            h("div#modes", { role: "group", "aria-label": "View" }, Object.entries(MODES).map(modeButton)),
            h("p#caption", caption),
          ]
        : chooser(".drop", "drop-files", [
            h("img", { src: "page/icon.svg", alt: "", width: 56, height: 56 }),
            h("strong", own.scan.files ? h("bdi", own.scan.label) : "Drop a scan here, or tap to choose"),
            h("span", own.scan.files ? "Drop another scan here, or tap to choose." : "A mesh, a point cloud, depth frames or their folder. Several files are taken as one person."),
          ], take),
    ),
    h("div.row.tools",
      chooser(".button.primary", "files", "Choose a scan", take),
      chooser(".button.wide-only", "folder", "Folder…", take, { webkitdirectory: true }),
      cameraMenu(own.scan, own.inspection?.error),
    ),
  );
}

function evidence(own, seen) {
  if (seen?.quality == null) return null;
  const compared = own.comparison?.value;
  const found = own.search.value;
  const show = (name) => () => Object.assign(own, { chosen: name, mode: "difference" });
  const rows = own.comparison
    ? compared && [evidenceRow(own.other.label, compared, { match: compared.match, onclick: show(null) })]
    : found?.candidates.map((one) =>
        evidenceRow(one.name, one, { match: one.name === found.name, pressed: one.name === own.chosen, onclick: show(one.name) }));
  return h("section.card#evidence", { "aria-label": "Evidence" },
    rows?.length > 0 && h("div", h("ol#candidates", rows), evidenceKey()),
    progress(own.verification, "Mapping the difference…"),
    h("div.measure#quality",
      h("span", seen.frames > 1 ? `Quality of ${counted(seen.frames, "frame")}` : "Scan quality"),
      h("span.bar", h("i", { style: `width: ${seen.quality * 100}%` })),
      h("span.figure", `${seen.quality.toFixed(2)} of 1`),
    ),
    unusedFiles((compared ?? seen).unused),
  );
}

function actions(own, seen) {
  const submit = () => {
    enrol(own.name.trim(), own.scan);
    own.name = "";
  };
  const back = () => {
    own.other.files = null;
    state.focus = "other";
  };
  const mixed = seen.reason === "mixture";
  return h("section.card#actions", { "aria-label": "Enrol or compare" },
    seen.refusal && !mixed
      ? h("p.notice", seen.refusal)
      : form(submit, field("Name", own, "name", { id: "name", maxlength: 200, required: true }), h("button", "Enrol this face")),
    !mixed && h("div.row.compare", { "data-drop": "other" },
      chooser(".button", "other", "Compare with…", (files) => identify.drop(own, files, "other")),
      own.other.files ? h("button.plain", { onclick: back }, "Stop comparing") : h("span.quiet.wide-only", "or drop a second scan here"),
      own.other.files && cameraMenu(own.other, own.comparison?.error, "Camera of the second scan"),
    ),
  );
}
