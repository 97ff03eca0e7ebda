// Calls to the server, and the few helpers that the page's parts share.
// Names and messages reach the page only through textContent, so they always stay text.

export const $ = (selector, root = document) => root.querySelector(selector);
export const fromTemplate = (id) => $(id).content.firstElementChild.cloneNode(true);
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function notify(selector, text = "", good = false) {
  $(selector).textContent = text;
  $(selector).classList.toggle("good", good);
}

/** The server's answer. A refusal is thrown as an Error with its advice and its `status`. */
export async function call(method, path, body) {
  const headers = { Authorization: `Bearer ${sessionStorage.token}` };
  if (typeof body === "string") headers["Content-Type"] = "application/json";
  const response = await fetch(path, { method, headers, body }).catch(() => {
    throw new Error("The request did not get through. Check the token, and that the server is running.");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  const error = new Error(answer?.detail ?? `The server answered ${response.status}; try again.`);
  throw Object.assign(error, { status: response.status });
}

/** POST a form; a field whose value is a list is repeated. */
export function post(path, fields) {
  const form = new FormData();
  for (const [field, values] of Object.entries(fields)) {
    for (const value of [values].flat()) form.append(field, value);
  }
  return call("POST", path, form);
}
