// For the identify role: a name or none, which clears itself before the next visitor.

import { call } from "../api.js";
import { h } from "../dom.js";
import { Source, cameraMenu, chooser, wantsCamera } from "../parts/files.js";
import { nameOf } from "../parts/widgets.js";
import { changed, follow } from "../state.js";
import { answerCard, failed } from "./answer.js";

const SHOWN_MS = 10_000;

export const kiosk = {
  name: "kiosk",
  title: "Kiosk",
  roles: ["identify"],
  start: () => ({ scan: new Source("scan") }),
  drop: (own, files) => own.scan.take(files),

  follow(own) {
    const { inputs } = own.scan;
    const clear = () => {
      const task = own.search;
      if (task?.inputs === inputs && !task.busy && !wantsCamera(task.error)) own.scan.files = null;
      changed();
    };
    follow(own, "search", inputs, (signal) => {
      clearTimeout(own.timer);
      return call("POST", "identify", { form: own.scan.fields(), signal }).finally(() => (own.timer = setTimeout(clear, SHOWN_MS)));
    });
  },

  draw(own) {
    const error = own.search?.error;
    return [
      answerCard("Who is this?", wording(own)),
      h("div.stage", chooser(".drop", "files", [
        h("img", { src: "page/icon.svg", alt: "", width: 56, height: 56 }),
        h("strong", "Drop a scan here, or tap to choose"),
      ], (files) => own.scan.take(files))),
      h("details", { open: wantsCamera(error) }, h("summary", "Camera"), cameraMenu(own.scan, error)),
    ];
  },
};

function wording({ search: task, scan }) {
  if (!task) return { title: "Ready", tone: "idle" };
  if (task.busy) return { title: "Looking…", tone: "working" };
  if (task.error) return failed(task, scan);
  const { name, others } = task.value;
  if (name === null) return { title: "Not recognised", text: "Face the camera and try again, or ask for help.", others };
  return { title: ["Welcome, ", nameOf(name)], tone: "match", others };
}
