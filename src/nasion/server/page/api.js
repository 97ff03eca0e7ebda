// Calls to the server. A failure is thrown as an Error with a `status` (0 for none) and a `reason`.

import { reset, state } from "./state.js";

const failure = (message, facts) => Object.assign(new Error(message), facts);

/** The response to a request with a `query`, and a `json` body or a `form`, whose lists repeat. */
export async function request(method, path, { query, json, form, signal } = {}) {
  const { token } = sessionStorage;
  const headers = { Authorization: `Bearer ${token}`, ...(json && { "Content-Type": "application/json" }) };
  const body = json ? JSON.stringify(json) : form && formData(form);
  const url = query ? `${path}?${new URLSearchParams(given(query))}` : path;
  const response = await fetch(url, { method, headers, body, signal }).catch(lost);
  if (response.ok) return response;
  const { status } = response;
  const { detail, ...problem } = await response.json().catch(() => ({}));
  if (status === 401 && token === sessionStorage.token) {
    reset(state.about ? "The server no longer accepts your token. Sign in again." : "That is not this server's token.");
  }
  throw failure(detail ?? `The server answered ${status}.`, { status, ...problem });
}

export async function call(...options) {
  const response = await request(...options);
  return response.status === 204 ? null : response.json().catch(lost);
}

/** A call that changes the gallery. It may have done so even if its answer was lost. */
export const change = (...options) => call(...options).finally(() => state.changes++);

export const named = (folder, name) => `${folder}/${encodeURIComponent(name)}`;

/** What to give `new WebSocket(url, protocols)`, which can set no header. */
export function socketProtocols() {
  const token = btoa(sessionStorage.token).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return ["nasion", `bearer.${token}`];
}

function lost(error) {
  if (error.name === "AbortError") throw error;
  throw failure("Check the network, and that the server is running.", { status: 0 });
}

const given = (fields) => Object.entries(fields).filter(([, value]) => value != null && value !== "");

function formData(fields) {
  const form = new FormData();
  let bytes = 0;
  for (const [field, values] of given(fields)) {
    for (const value of [values].flat()) {
      form.append(field, value);
      bytes += value.size ?? 0;
    }
  }
  // A browser reports the server's early refusal of a large upload as a lost connection.
  const limit = state.about.max_upload_mb;
  if (bytes > limit * 1e6) {
    throw failure(`The files are over the limit of ${limit} MB. Choose fewer, or crop them.`, { status: 413 });
  }
  return form;
}
