// Enrolments. They take a while, so they go on, and are reported, whatever is chosen meanwhile.

import { change } from "../api.js";
import { h } from "../dom.js";
import { Task, state } from "../state.js";
import { counted } from "../words.js";
import { nameOf, progress } from "./widgets.js";

const forget = (test) => (state.jobs = state.jobs.filter((job) => !test(job)));

/** What was said of somebody is no longer true once they are removed, renamed or merged. */
export const forgetEnrolments = (name) => forget((job) => job.task.value?.name === name);

export function enrol(name, source) {
  forget(({ task, ...job }) => (task.value && !task.value.warnings.length) || (task.error && job.name === name));
  const job = { name, label: source.label, files: source.files, form: { ...source.fields(), name } };
  job.task = new Task(() => change("POST", "enroll", { form: job.form }));
  state.jobs.push(job);
  return job;
}

function outcome({ name, added, scans, warnings }) {
  const [who, total] = [nameOf(name), counted(scans, "scan")];
  let text = ["Added ", counted(added, "scan"), " to ", who, `, who now has ${total}.`];
  if (!added) text = ["Nothing was added: ", who, " has these scans already."];
  else if (added === scans) text = ["Enrolled ", who, `, with ${total}.`];
  return h("div.notice", { class: added && !warnings.length && "good" }, h("p", text), warnings.map((warning) => h("p", warning)));
}

function report(job) {
  const { task, name, label } = job;
  const force = () => {
    job.form.force = true;
    task.run();
  };
  return h("div.job", { key: job },
    task.error && h("p", h("strong", nameOf(name), task.error.status ? " was not enrolled" : " may not be enrolled"), ` from ${label}.`),
    task.value ? outcome(task.value) : progress(task, ["Enrolling ", nameOf(name), ` from ${label}…`], ["Enrol anyway", force]),
    !task.busy && h("button.plain.dismiss", { "aria-label": "Dismiss", onclick: () => forget((other) => other === job) }, "×"),
  );
}

export const enrolments = () => h("aside#jobs", { "aria-label": "Enrolments", "aria-live": "polite" }, state.jobs.map(report));
