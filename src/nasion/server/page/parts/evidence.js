// How strong a result is. A score is no probability, so the page gives the chance of a false match.

import { h } from "../dom.js";
import { state } from "../state.js";
import { RAREST, oneIn } from "../words.js";
import { nameOf } from "./widgets.js";

// Below this chance, a face that does not match is worth another try. It decides nothing.
const NEAR_MISS = 0.05;

export const isNearMiss = (result) => result.false_match_probability < NEAR_MISS;
export const MORE_FRAMES = "Try again with more frames of this person together, facing the camera.";

export const chance = (result) => `The chance that a stranger would be this alike is ${oneIn(result.false_match_probability)}.`;

/** Where a chance lies on a bar: further right is rarer, by equal steps for each factor of ten. */
function along(probability) {
  const end = Math.min(RAREST, state.about.false_match_rate / 100);
  return `${Math.min(Math.max(Math.log(probability) / Math.log(end), 0.02), 1) * 100}%`;
}

export function evidenceRow(name, result, { match, pressed, onclick }) {
  const title = `Score ${result.score.toFixed(4)}, threshold ${result.threshold.toFixed(4)}`;
  return h("li", h("button.measure", { class: match && "match", "aria-pressed": pressed, title, onclick },
    h("span.who", nameOf(name), result.expired && h("span.badge", "expired")),
    h("span.bar",
      h("i", { style: `width: ${along(result.false_match_probability)}` }),
      h("b", { style: `left: ${along(state.about.false_match_rate)}` }),
    ),
    h("span.figure", oneIn(result.false_match_probability)),
  ));
}

export function evidenceKey() {
  return h("p.quiet", `Each figure is the chance that a stranger would be as alike. A match must pass the mark, ${oneIn(state.about.false_match_rate)}. Choose a row to see where the faces differ.`);
}
