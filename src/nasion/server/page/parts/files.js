// Choosing and dropping files, and the camera that goes with them.

import { h } from "../dom.js";
import { changed, state } from "../state.js";
import { files as filesText } from "../words.js";

const endsIn = (suffixes, file) => suffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix));
const isCameraFile = (file) => endsIn(state.about.camera_suffixes, file);
const byName = new Intl.Collator([], { numeric: true }).compare;

/** The files that were dropped, and those in any folder that was. */
export async function droppedFiles(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const read = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? filesIn(entry) : item.getAsFile();
  });
  return (await Promise.all(read)).flat();
}

async function filesIn(entry) {
  if (entry.isFile) return new Promise((resolve) => entry.file(resolve, () => resolve([])));
  const reader = entry.createReader();
  const found = [];
  for (let batch; (batch = await new Promise((resolve) => reader.readEntries(resolve, () => resolve([])))).length; ) {
    found.push(...(await Promise.all(batch.map(filesIn))));
  }
  return found.flat();
}

/** A label that opens the file chooser. The same file can be chosen twice running. */
export function chooser(selector, id, content, choose, props = { multiple: true }) {
  const onchange = ({ target }) => {
    if (target.files.length) choose([...target.files]);
    target.value = "";
  };
  return h(`label${selector}`, content, h("input.unseen", { id, type: "file", onchange, ...props }));
}

const SERVERS_CAMERA = {};

/** The camera last chosen under this ID, in any view, unless the server no longer knows it. */
function remembered(id) {
  const camera = (state.cameras[id] ??= JSON.parse(localStorage[`${id}-camera`] ?? "null"));
  return camera?.preset && !state.about.cameras.includes(camera.preset) ? null : camera;
}

/**
 * One person's files, and their camera: `{ preset }`, `{ name, text }` for an intrinsics file,
 * `{ beside }` for files that came with the frames, or `{}` for the server's.
 */
export class Source {
  files = null;
  #beside = null;

  /** The camera is remembered under the ID, which also names the controls. */
  constructor(id, fallback) {
    Object.assign(this, { id, fallback });
  }

  get camera() {
    return this.#beside ?? remembered(this.id) ?? this.fallback?.camera ?? SERVERS_CAMERA;
  }

  /** What an answer about these files depends on. */
  get inputs() {
    return this.files && [this.files, this.camera];
  }

  get label() {
    return filesText(this.files);
  }

  /** Take new files. A camera file on its own is for the files that are waiting. */
  take(files) {
    const shown = files.filter((file) => !file.name.startsWith(".")).sort((a, b) => byName(a.name, b.name));
    const [beside, scans] = [shown.filter(isCameraFile), shown.filter((file) => !isCameraFile(file))];
    if (beside.length && !scans.length) return this.chooseFile(beside);
    this.files = scans.length ? scans : files;
    this.#beside = beside.length ? { beside } : null;
  }

  choose(camera) {
    [this.#beside, state.cameras[this.id]] = [null, camera];
    localStorage[`${this.id}-camera`] = JSON.stringify(camera);
  }

  /** Only the start of a file is read, which is more than any intrinsics file holds. */
  async chooseFile([file]) {
    this.choose({ name: file.name, text: await file.slice(0, 200_000).text() });
    changed();
  }

  /** The form's fields. The second side of a comparison has other names. */
  fields({ other = false } = {}) {
    const { preset, name, text, beside = [] } = this.camera;
    const [files, intrinsics] = [[...this.files, ...beside], name && new File([text], name)];
    if (!other) return { scan: files, camera: preset, intrinsics };
    return { other: files, other_camera: intrinsics ? "" : (preset ?? "default"), other_intrinsics: intrinsics };
  }
}

export const wantsCamera = (error) => state.about.camera_reasons.includes(error?.reason);

export function cameraMenu(source, error, label = "Camera, for depth frames") {
  const { preset, name, beside } = source.camera;
  const file = name ?? beside?.[0].name;
  const onchange = ({ target }) => source.choose(target.value ? { preset: target.value } : {});
  return h("div.row.camera", { class: wantsCamera(error) && "wanted" },
    h("select", { id: `${source.id}-camera`, "aria-label": label, value: file ? "file" : (preset ?? ""), onchange },
      h("option", { value: "" }, state.about.has_default_camera ? "The server's camera" : "No camera chosen"),
      file && h("option", { value: "file" }, file),
      state.about.cameras.map((value) => h("option", { value }, value)),
    ),
    chooser(".button", `${source.id}-intrinsics`, "Camera file…", (files) => source.chooseFile(files), {}),
  );
}

export function cameraAdvice({ reason, message }, { camera }) {
  const advice = "Choose the camera in the highlighted menu, or give its camera file. The scan is waiting.";
  const none = !Object.keys(camera).length && !state.about.has_default_camera;
  return reason === "needs_camera" && none ? `This is a depth frame. ${advice}` : `${message} ${advice}`;
}
