// Numbers and dates, as people read them.

export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
export const day = (date) => new Date(date.length === 10 ? `${date}T12:00` : date).toLocaleDateString([], { dateStyle: "medium" });
export const moment = (date) => new Date(date).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
export const qualityOf = (quality) => (quality ? `quality ${quality.toFixed(2)}` : "needs a new scan");

const FIXED_TOKENS = { "env:NASION_TOKEN": "Server token", "env:NASION_IDENTIFY_TOKEN": "Server identify token" };
export const actor = (name) => FIXED_TOKENS[name] ?? name.replace(/^user:(.*)/, "$1 (local user)").replace(/^token:/, "");

export const ROLES = {
  identify: "Identify: a door or a kiosk, which sees only names",
  enrol: "Enrol: also adds people and sees scores, but erases nothing",
  administer: "Administer: everything, tokens and the log too",
};

/** The least probability that is put in figures, since rarer ones are extrapolations. */
export const RAREST = 1e-6;

export function oneIn(probability) {
  if (probability < RAREST) return "under 1 in a million";
  if (probability > 0.5) return "over 1 in 2";
  return `1 in ${Number(Math.round(1 / probability).toPrecision(2)).toLocaleString("en")}`;
}

export function files(list) {
  return list.length === 1 ? list[0].name : `${list[0].name} and ${list.length - 1} more`;
}
