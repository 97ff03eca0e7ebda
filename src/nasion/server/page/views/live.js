// The cameras that `nasion watch --server` sends: depth, tracks, names, and guided enrolment.

import { call, socketProtocols } from "../api.js";
import { h } from "../dom.js";
import { field, form, nameOf, revealFor } from "../parts/widgets.js";
import { changed, state } from "../state.js";
import { actor, counted } from "../words.js";

const PACE_MS = 50;
const IDLE_MS = 500;
const RECONNECT_MS = 2000;

export const live = {
  name: "live",
  title: "Live",
  roles: ["administer", "enrol"],
  start: () => ({ socket: null, lost: false, seen: null, camera: null, name: "", enrolling: null, ended: null }),

  follow(own) {
    own.socket ??= connect(own);
  },

  leave(own) {
    own.socket?.close();
    Object.assign(own, { socket: null, lost: false, seen: null, enrolling: null, ended: null });
  },

  draw: (own) => [stage(own), h("div.side", own.enrolling ? guidance(own) : enrolment(own), visits(own))],
};

/** One question is open at a time, so a slow network gets fewer pictures, never older ones. */
function connect(own) {
  const socket = new WebSocket(new URL("live", location.href.replace(/^http/, "ws")), socketProtocols());
  let asked;
  const ask = () => {
    asked = { camera: own.camera, enrolling: own.enrolling };
    // The server starts afresh only once it has heard that the last attempt is over.
    if (own.attempt && own.attempt !== own.enrolling) asked.enrolling = null;
    own.attempt = asked.enrolling;
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ camera: own.camera, enrol: asked.enrolling?.name }));
  };
  socket.onopen = ask;
  socket.onmessage = async ({ data }) => {
    const seen = JSON.parse(data);
    if (!seen.cameras) return; // A refusal, after which the server closes the socket.
    if (seen.picture) seen.bitmap = await decoded(seen.picture.jpeg);
    if (own.socket !== socket) return;
    take(own, seen, asked);
    changed();
    setTimeout(ask, seen.cameras.length ? PACE_MS : IDLE_MS);
  };
  socket.onclose = () => {
    if (own.socket !== socket) return;
    if (own.enrolling) own.ended = { name: own.enrolling.name, detail: "The server was lost. Look in People to see whether they were stored." };
    Object.assign(own, { lost: true, seen: null, enrolling: null });
    changed();
    setTimeout(async () => {
      await call("GET", "about").catch(() => {}); // This signs out a token that was revoked.
      if (own.socket === socket) own.socket = null;
      changed();
    }, RECONNECT_MS);
  };
  return socket;
}

const decoded = (jpeg) => createImageBitmap(new Blob([Uint8Array.from(atob(jpeg), (letter) => letter.charCodeAt(0))]));

function take(own, seen, asked) {
  own.seen?.bitmap?.close();
  Object.assign(own, { seen, lost: false });
  if (asked.enrolling) asked.enrolling.guidance = seen.guidance;
  if (asked.enrolling && seen.outcome) {
    own.ended = { name: asked.enrolling.name, ...seen.outcome };
    if (own.enrolling === asked.enrolling) own.enrolling = null;
    if (!seen.outcome.detail) own.name = "";
    state.changes++;
  }
  // An enrolment never moves on to another camera, before which somebody else may stand.
  if (!own.enrolling && !seen.cameras.some(({ camera }) => camera === own.camera)) own.camera = seen.cameras[0]?.camera ?? null;
}

function stage(own) {
  const { cameras = [], picture, bitmap, tracks } = own.seen ?? {};
  const paint = (canvas) => canvas.getContext("2d").drawImage(bitmap, 0, 0);
  const onchange = (event) => (own.camera = Number(event.target.value));
  return h("section.card#scan", { "aria-label": "Camera" },
    h("div.stage",
      picture
        ? h("div#frame", { style: `--shape: ${picture.width / picture.height}` },
            h("canvas", { width: bitmap.width, height: bitmap.height, role: "img", "aria-label": "The camera's depth", after: paint }),
            tracks.map((track) => box(track, picture)),
          )
        : h("div.drop#waiting", { role: "status" }, waiting(own, cameras)),
    ),
    cameras.length > 0 && h("div.row.tools",
      h("label.field", h("span", "Camera"),
        h("select", { value: String(own.camera), onchange, disabled: Boolean(own.enrolling) },
          cameras.map((one) => h("option", { value: one.camera }, `${actor(one.actor)} (${one.camera})`))),
      ),
    ),
  );
}

function waiting(own, cameras) {
  if (own.lost) return [h("strong", "The server cannot be reached"), h("span", "Trying again…")];
  if (!own.seen) return h("strong", "Connecting…");
  if (cameras.length) return [h("strong", "No picture"), h("span", "The camera is connected, but sends no frames.")];
  return [
    h("strong", "No camera is connected"),
    h("span", "On the camera's computer, put a token in NASION_TOKEN and run:"),
    h("code", `nasion watch realsense --server ${new URL(".", location.href)}`),
  ];
}

/** A near face overflows the picture, so its box is cut to fit, and its name goes inside. */
function box({ name, unknown, box_px: edges }, { width, height }) {
  const [left, top, right, bottom] = edges.map((edge, i) => Math.min(Math.max(edge, 0), i % 2 ? height : width));
  const share = (part, whole) => `${(100 * part) / whole}%`;
  const style = `left: ${share(left, width)}; top: ${share(top, height)}; width: ${share(right - left, width)}; height: ${share(bottom - top, height)}`;
  return h("div.track", { class: name ? "named" : unknown && "unknown", style },
    h("span", { class: bottom > 0.85 * height && "inside" }, name ? nameOf(name) : unknown ? "Unknown" : "Looking…"));
}

function guidance(own) {
  const { name, guidance: now } = own.enrolling;
  const percent = Math.round(100 * (now?.progress ?? 0));
  return h("section.card#guide", { "aria-label": "Guided enrolment", after: revealFor(own.enrolling) },
    h("h2", "Enrolling ", nameOf(name)),
    h("p#prompt", { role: "status" }, now?.text ?? "Look at the camera."),
    h("span.bar", { role: "progressbar", "aria-label": "Head turn", "aria-valuenow": percent }, h("i", { style: `width: ${percent}%` })),
    h("button", { onclick: () => (own.enrolling = null) }, "Cancel"),
  );
}

function enrolment(own) {
  const begin = () => Object.assign(own, { enrolling: { name: own.name.trim() }, ended: null });
  return h("section.card#guide", { "aria-label": "Guided enrolment" },
    h("h2", "Enrol from this camera"),
    h("p.quiet", "The person stands alone before it, and turns their head slowly to each side."),
    form(begin, field("Name", own, "name", { id: "name", maxlength: 200, required: true }), h("button.primary", { disabled: !own.seen?.picture }, "Start")),
    own.ended && ending(own.ended),
  );
}

function ending({ name, detail, added, warnings }) {
  if (detail) return h("div.notice#ended", { role: "alert" }, h("p", h("strong", nameOf(name), " was not enrolled. "), detail));
  return h("div.notice#ended", { role: "status", class: !warnings.length && "good" },
    h("p", "Enrolled ", nameOf(name), ` from ${counted(added, "frame")}.`), warnings.map((warning) => h("p", warning)));
}

const DEEDS = { arrived: "arrived", identified: "was identified", unknown: "is unknown", left: "left" };

function visits({ seen }) {
  const line = ({ kind, track, name, at }) =>
    h("li.row.apart", h("span", name ? nameOf(name) : `Visitor ${track}`, ` ${DEEDS[kind]}`), h("span.quiet", new Date(at).toLocaleTimeString()));
  return h("section.card", { "aria-label": "Visits" },
    h("h2", "Visits"),
    seen?.events.length ? h("ol#visits", seen.events.slice(0, 10).map(line)) : h("p.quiet", "Nobody has come yet."),
  );
}
