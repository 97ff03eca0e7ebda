// Signing in, and the life of the scan on the stage: inspect, identify, compare, enrol.

import { $, call, counted, fromTemplate, notify, post } from "./api.js";
import { listPeople } from "./people.js";
import { Viewer } from "./viewer.js";

const INTRINSICS = "(intrinsics)";
const viewer = new Viewer($("#view"));

// Replaced whenever the scan changes, so that a late answer about an older one can be dropped.
let current = { files: [], views: {} };

async function signIn() {
  $("#sign-in").hidden = Boolean(sessionStorage.token);
  if (!sessionStorage.token) return;
  try {
    const about = await call("GET", "about");
    const rate = Math.round(1 / about.false_match_rate).toLocaleString("en");
    $("#about").textContent = `Model ${about.model} · threshold set for 1 false match in ${rate}`;
    $("#camera").replaceChildren(
      new Option(about.has_default_camera ? "The server's camera" : "Camera, for depth frames", ""),
      ...about.cameras.map((name) => new Option(name)),
      new Option("From an intrinsics file…", INTRINSICS),
    );
  } catch (error) {
    notify("#sign-in-notice", error.status === 401 ? "That is not this server's token." : error.message);
    sessionStorage.removeItem("token");
    return signIn();
  }
  $("main").hidden = $("#sign-out").hidden = false;
  await Promise.all([load([]), listPeople(peopleChanged)]);
}

function scanFields() {
  const camera = $("#camera").value;
  const fields = camera === INTRINSICS ? { intrinsics: [...$("#intrinsics").files] } : { camera };
  return { scan: current.files, ...fields };
}

/** Ask about the current scan, and use the answer unless the scan has changed meanwhile. */
async function ask(path, fields, use, refused = (error) => notify("#advice", error.message)) {
  const asked = current;
  try {
    const answer = await post(path, { ...scanFields(), ...fields });
    if (asked === current) await use(answer);
  } catch (error) {
    if (asked === current) refused(error);
  }
}

async function load(files) {
  const loading = (current = { files, views: {} });
  for (const id of ["#advice", "#enrol-notice"]) notify(id);
  for (const id of ["#quality", "#enrol", "#force", "#compare", "#key"]) $(id).hidden = true;
  $("#candidates").replaceChildren();
  if (!files.length) return showVerdict("", "Drop a scan to identify it, or to enrol somebody.");
  showVerdict("", "Looking for the face…");
  $("#scan").classList.add("busy");
  await ask("inspect", {}, showInspection, (error) => {
    showVerdict("Cannot use this scan", "");
    notify("#advice", error.message);
    showView();
  });
  if (loading === current) $("#scan").classList.remove("busy");
}

async function showInspection({ cloud, face, quality, others, refusal }) {
  const [{ name }, ...more] = current.files;
  const caption = `${name}${more.length ? ` and ${more.length} more` : ""} · drag to turn`;
  current.views = { scan: { cloud, surface: face, caption }, face: face && { surface: face, caption } };
  viewer.reset();
  showView("scan");
  const nearest = others ? "Other faces are in view; this is the nearest. " : "";
  notify("#advice", nearest + (refusal ?? ""));
  if (!face) return showVerdict("No face found", "");
  showMeasure($("#quality"), quality.toFixed(2), quality);
  $("#quality").hidden = $("#compare").hidden = false;
  $("#enrol").hidden = Boolean(refusal);
  await identify();
}

function identify() {
  return ask("identify", {}, ({ name, ambiguous, candidates }) => {
    let reason = "Nobody enrolled is alike enough.";
    if (name !== null) reason = "This face matches an enrolled person.";
    else if (ambiguous) reason = "Two enrolled people match about equally.";
    else if (!candidates.length) reason = "Nobody is enrolled yet.";
    showVerdict(name ?? "Unknown", reason, name !== null);
    showCandidates(candidates, (chosen) =>
      ask("verify", { name: chosen, difference: true }, (answer) => showDifference(answer, chosen)),
    );
  });
}

function compare(other) {
  const { name } = other[0];
  return ask("compare", { other, difference: true }, (answer) => {
    showVerdict(answer.match ? "Same person" : "No match", `Compared with ${name}.`, answer.match);
    showCandidates([{ name, ...answer }], () => showDifference(answer, name));
    showDifference(answer, name);
  });
}

function enrol(force) {
  $("#force").hidden = true;
  const enrolled = ({ name, scans, warnings }) => {
    const done = `Enrolled ${name}, who now has ${counted(scans, "scan")}.`;
    notify("#enrol-notice", [done, ...warnings].join(" "), !warnings.length);
    $("#name").value = "";
    return peopleChanged();
  };
  return ask("enroll", { name: $("#name").value, force }, enrolled, (error) => {
    notify("#enrol-notice", error.message);
    $("#force").hidden = error.status !== 409;
  });
}

async function peopleChanged() {
  if (current.views.difference) {
    delete current.views.difference;
    showView("face");
  }
  await Promise.all([listPeople(peopleChanged), current.views.face && identify()]);
}

function showVerdict(verdict, reason, match = false) {
  $("#verdict").textContent = verdict;
  $("#verdict").classList.toggle("match", match);
  $("#reason").textContent = reason;
}

function showMeasure(row, text, share) {
  $("i", row).style.width = `${100 * share}%`;
  $("output", row).textContent = text;
}

function showCandidates(candidates, choose) {
  // What counts is how many times nearer to 1 a score is than its threshold, which sits at 70%.
  const gap = (score) => Math.log(Math.max(1 - score, 1e-6));
  const along = (score, threshold) => Math.min(Math.max(0.7 + (gap(threshold) - gap(score)) / 4, 0.02), 1);
  const rows = candidates.map(({ name, score, threshold }) => {
    const row = fromTemplate("#candidate");
    $("bdi", row).textContent = name;
    showMeasure(row, score.toFixed(4), along(score, threshold));
    row.title = `Score ${score.toFixed(4)}, threshold ${threshold.toFixed(4)}`;
    row.classList.toggle("match", score >= threshold);
    row.onclick = () => {
      for (const other of rows) $("button", other).ariaPressed = other === row;
      choose(name);
    };
    return row;
  });
  $("#candidates").replaceChildren(...rows);
  $("#key").hidden = !rows.length;
  $("#threshold").textContent = candidates[0]?.threshold.toFixed(4);
}

function showDifference({ difference }, name) {
  current.views.difference = { surface: difference, caption: `Red stands out more than ${name}, blue less` };
  showView("difference");
}

function showView(mode) {
  const view = current.views[mode];
  viewer.show(view ?? {});
  $("#empty").hidden = Boolean(view);
  $("#modes").hidden = $("#caption").hidden = !view;
  $("#caption-text").textContent = view?.caption;
  $("#legend").hidden = mode !== "difference";
  for (const button of $("#modes").children) {
    button.disabled = !current.views[button.dataset.mode];
    button.ariaPressed = button.dataset.mode === mode;
  }
}

function onSubmit(selector, action) {
  $(selector).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

function onFiles(selector, action) {
  $(selector).onchange = ({ target }) => {
    if (target.files.length) action([...target.files]);
    target.value = ""; // So that the same file can be chosen again.
  };
}

onSubmit("#sign-in", () => {
  sessionStorage.token = $("#token").value.trim();
  signIn();
});
onSubmit("#enrol", () => enrol(false));
onFiles("#files", load);
onFiles("#other", compare);
$("#force").onclick = () => enrol(true);
$("#name").oninput = () => ($("#force").hidden = true);
$("#filter").oninput = () => listPeople(peopleChanged);
$("#modes").onclick = ({ target }) => target.dataset.mode && showView(target.dataset.mode);
$("#camera").onchange = ({ target }) => (target.value === INTRINSICS ? $("#intrinsics").click() : load(current.files));
$("#intrinsics").onchange = () => load(current.files);
$("#sign-out").onclick = () => {
  sessionStorage.clear();
  location.reload();
};
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    $("#scan").classList.toggle("dragging", type === "dragover");
    if (type === "drop" && !$("main").hidden && event.dataTransfer.files.length) load([...event.dataTransfer.files]);
  });
}

// The link that the server prints carries the token after #, which browsers send to no server.
window.onhashchange = () => {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) sessionStorage.token = token;
  history.replaceState(null, "", location.pathname);
  signIn();
};
window.onhashchange();
