// Named tokens: make one, see it once, revoke it.

import { call, named } from "../api.js";
import { h } from "../dom.js";
import { field, form, menu, nameOf, progress } from "../parts/widgets.js";
import { Task, follow, state } from "../state.js";
import { ROLES, day } from "../words.js";

export const tokens = {
  name: "tokens",
  title: "Tokens",
  roles: ["administer"],
  start: () => ({ name: "", role: "identify", made: null, changes: 0 }),

  follow(own) {
    follow(own, "list", [own.changes], (signal) => call("GET", "tokens", { signal }), { keep: true });
  },

  leave(own) {
    Object.assign(own, { made: null, list: null, action: null });
  },

  draw(own) {
    const listed = own.list.value;
    return h("section.card", { "aria-labelledby": "tokens-title" },
      h("h2#tokens-title", "Tokens"),
      h("p.quiet", "Give each person, door and program its own, so that the log can say who acted and one can be revoked alone."),
      form(() => create(own),
        field("Name", own, "name", { id: "token-name", maxlength: 200, required: true, placeholder: "Front door" }),
        menu("Role", own, "role", ROLES),
        h("button.primary", "Make token"),
      ),
      progress(own.action, "Saving…"),
      own.made && h("div.notice.good",
        h("label.field",
          h("span", "The token of ", nameOf(own.made.name), ". Copy it now: it is not shown again."),
          h("input#secret", { readonly: true, value: own.made.secret, onfocus: ({ target }) => target.select() }),
        ),
      ),
      progress(own.list, !listed && "Loading…"),
      listed?.length === 0 && h("p.quiet", "There are no named tokens yet."),
      h("ul#tokens", listed?.map(({ name, role, created_at: made }) => h("li.row",
        h("span.lines", nameOf(name), h("small.quiet", `Made ${day(made)}`)),
        h("span.badge.neutral", role),
        h("button.plain.danger", { "aria-label": `Revoke ${name}`, onclick: () => revoke(own, name) }, "Revoke"),
      ))),
    );
  },
};

function create(own) {
  if (own.action?.busy) return;
  const json = { name: own.name.trim(), role: own.role };
  own.action = new Task(async () => {
    const { secret } = await call("POST", "tokens", { json }).finally(() => own.changes++);
    Object.assign(own, { made: { name: json.name, secret }, name: "" });
    state.focus = "secret";
  });
}

function revoke(own, name) {
  if (!confirm(`Revoke ${name}? Whatever uses this token stops working at once.`)) return;
  own.action = new Task(async () => {
    await call("DELETE", named("tokens", name)).finally(() => own.changes++);
    if (own.made?.name === name) own.made = null;
    state.focus = "token-name";
  });
}
