// The answer of the Identify view, in words.

import { h } from "../dom.js";
import { MORE_FRAMES, chance, isNearMiss } from "../parts/evidence.js";
import { cameraAdvice, wantsCamera } from "../parts/files.js";
import { heading, nameOf, retry, revealFor } from "../parts/widgets.js";

const OTHERS_IN_VIEW = "Somebody else was in view. This answer is about the nearest face.";

export function failed(task, source) {
  const { error } = task;
  return { title: heading(error), tone: "trouble", text: wantsCamera(error) ? cameraAdvice(error, source) : error.message, action: retry(task) };
}

function searched({ name, ambiguous, expired, candidates: [best, next] }) {
  if (name !== null) return { title: nameOf(name), tone: "match", text: chance(best) };
  if (!best) return { title: "Unknown", text: "Nobody is enrolled yet." };
  const who = nameOf(best.name);
  if (expired) return { title: "Expired", tone: "near", text: ["This face matches ", who, ", whose enrolment has expired."] };
  if (ambiguous) {
    const both = next ? [who, " and ", nameOf(next.name)] : "Two enrolled people";
    return { title: "Not sure", tone: "near", text: [both, ` match about equally. ${MORE_FRAMES}`] };
  }
  if (isNearMiss(best)) return { title: "Not sure", tone: "near", text: ["Close to ", who, `, but not close enough to name. ${MORE_FRAMES}`] };
  return { title: "Unknown", text: "Nobody enrolled is more alike than strangers often are." };
}

function compared(result, { scan, other }) {
  const pair = [nameOf(scan.label), " against ", nameOf(other.label), ". "];
  if (result.match) return { title: "Same person", tone: "match", text: [pair, chance(result)] };
  if (isNearMiss(result)) return { title: "Not sure", tone: "near", text: [pair, `Close, but not close enough to match. ${MORE_FRAMES}`] };
  return { title: "No match", text: [pair, chance(result)] };
}

function wording(own) {
  const { inspection } = own;
  if (!inspection) return { title: "No scan yet", tone: "idle", text: "Give a scan to see who it shows, to enrol it, or to compare it with another." };
  const task = own.comparison ?? own.search ?? inspection;
  if (task.busy) return { title: task === own.comparison ? "Comparing…" : "Looking…", tone: "working" };
  if (task.error) return failed(task, task === own.comparison ? own.other : own.scan);
  if (task === inspection) {
    const { reason, refusal } = task.value;
    return { title: heading({ reason, no_face: true }), tone: "trouble", text: refusal };
  }
  return { ...(own.comparison ? compared(task.value, own) : searched(task.value)), others: task.value.others, size: task.value.size_notice };
}

export function answerCard(question, { title, tone, text, action, others, size }, cause) {
  return h("section.card#result", { class: tone, "aria-live": "polite", "aria-labelledby": "question", after: revealFor(cause) },
    h("h2#question", question),
    h("p#answer", title),
    text && h("p#reason", text),
    others > 0 && h("p.notice", OTHERS_IN_VIEW),
    size && h("p.notice", size),
    action,
  );
}

export function answer(own) {
  return answerCard(own.comparison ? "Is this one person?" : "Who is this?", wording(own), own.comparison ?? own.inspection);
}
