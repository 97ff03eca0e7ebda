import { call } from "../api.js";
import { h } from "../dom.js";
import { field, form, progress } from "../parts/widgets.js";
import { Task, reset, state } from "../state.js";

export function signIn(token) {
  if (!/^[!-~]+$/.test(token)) return reset("That is not this server's token.");
  reset();
  sessionStorage.token = token;
  const own = state.signIn;
  own.task = new Task(async () => {
    const about = await call("GET", "about");
    if (state.signIn === own) Object.assign(state, { about, focus: null });
  });
}

export function signInForm() {
  const own = state.signIn;
  return h("section.card#sign-in",
    h("h2", "Sign in"),
    h("p.quiet", "Use the token that you were given for this server."),
    form(() => signIn(own.token.trim()),
      field("Token", own, "token", { id: "token", type: "password", required: true }),
      h("button.primary", "Sign in"),
    ),
    own.notice && h("p.notice", { role: "alert" }, own.notice),
    progress(own.task, "Signing in…"),
  );
}
