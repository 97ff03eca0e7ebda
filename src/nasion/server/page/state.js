// The page's one state. Handlers and tasks change it, and the whole page is then drawn from it.

/**
 * about: what the server said at sign-in, or null. views: each view's
 * own state. jobs: enrolments. cameras: those chosen. changes: counts the changes to the gallery.
 * focus: the ID of the element that gets it next.
 */
export const state = {};

let draw = () => {};
let pending = false;

export function onChange(drawPage) {
  draw = drawPage;
}

export function changed() {
  if (pending) return;
  pending = true;
  queueMicrotask(() => {
    pending = false;
    draw();
  });
}

/** Forget everything, faces and names too. What is still running has nowhere to put its answer. */
export function reset(notice = "") {
  sessionStorage.removeItem("token");
  const signIn = { token: "", notice, task: null };
  Object.assign(state, { about: null, views: {}, jobs: [], cameras: {}, changes: 0, signIn, focus: "token" });
  changed();
}

export const may = (role) => state.about.role === "administer" || state.about.role === role;

/**
 * Work in progress, as a part of the state: `busy`, then `value` or `error`.
 * An answer goes only into its own task, so a slow one can never overwrite a newer one.
 */
export class Task {
  #work;
  #controller = new AbortController();

  /** `replaced` is stopped. With `keep`, its value is shown until the new one comes. */
  constructor(work, replaced, { keep = false } = {}) {
    replaced?.stop();
    this.#work = work;
    this.value = keep ? replaced?.value : undefined;
    this.run();
  }

  async run() {
    [this.busy, this.error] = [true, undefined];
    changed();
    try {
      this.value = await this.#work(this.#controller.signal);
    } catch (error) {
      [this.value, this.error] = [undefined, error];
      if (error.status === undefined && error.name !== "AbortError") reportError(error);
    }
    this.busy = false;
    changed();
  }

  stop() {
    this.#controller.abort();
  }
}

/**
 * Keep `owner[slot]` as the task for these inputs, and start another whenever they change.
 * So what is shown always belongs to what is chosen. With no inputs there is no task.
 */
export function follow(owner, slot, inputs, work, options) {
  const task = owner[slot];
  if (!inputs) {
    task?.stop();
    owner[slot] = null;
  } else if (!task || inputs.some((input, i) => input !== task.inputs[i])) {
    owner[slot] = Object.assign(new Task(work, task, options), { inputs });
  }
}
