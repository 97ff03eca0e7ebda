// The list of enrolled people.

import { $, call, counted, fromTemplate, notify } from "./api.js";

const SHOWN = 200;
let latest;

/** Fill the list; `changed` is called after a person is renamed or removed. */
export async function listPeople(changed) {
  const contains = $("#filter").value;
  const request = (latest = call("GET", `people?${new URLSearchParams({ contains, limit: SHOWN })}`));
  try {
    const { people, total } = await request;
    if (request !== latest) return;
    $("#people").replaceChildren(...people.map((person) => personRow(person, changed)));
    $("#count").textContent = total;
    const none = contains ? "No name holds that text." : "Nobody is enrolled yet.";
    $("#people-note").textContent = !total ? none : total > SHOWN ? `These are the first ${SHOWN}.` : "";
    notify("#people-notice");
  } catch (error) {
    notify("#people-notice", error.message);
  }
}

function personRow({ name, scans, quality }, changed) {
  const row = fromTemplate("#person");
  $(".initial", row).textContent = [...name][0].toUpperCase();
  $("bdi", row).textContent = name;
  const state = quality ? `quality ${quality.toFixed(2)}` : "needs a new scan";
  $("small", row).textContent = `${counted(scans, "scan")} · ${state}`;

  const change = (method, body) =>
    call(method, `people/${encodeURIComponent(name)}`, body).then(changed, (error) =>
      notify("#people-notice", error.message),
    );
  $(".rename", row).ariaLabel = `Rename ${name}`;
  $(".rename", row).onclick = () => {
    const renamed = prompt(`Rename ${name} to:`, name);
    if (renamed) change("PATCH", JSON.stringify({ name: renamed }));
  };
  $(".remove", row).ariaLabel = `Remove ${name}`;
  $(".remove", row).onclick = () => {
    if (confirm(`Erase ${name} and ${counted(scans, "scan")}? This cannot be undone.`)) change("DELETE");
  };
  return row;
}
