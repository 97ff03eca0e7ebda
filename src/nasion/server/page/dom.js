// Describe elements with h(), and make the document match with patch().
// Strings only ever become text nodes or attribute values, so a name always stays text.

/**
 * An element, such as h("button.primary#save", { onclick }, "Save"). Special properties:
 * `key` (a new one makes a new element), `value`, `style` and `after(element)`, run on each patch.
 */
export function h(selector, ...rest) {
  const props = rest[0]?.constructor === Object && !rest[0].tag ? rest.shift() : {};
  const [tag, ...marks] = selector.split(/(?=[.#])/);
  const marked = (sign) => marks.filter((mark) => mark[0] === sign).map((mark) => mark.slice(1));
  const classes = [...marked("."), props.class].filter(Boolean).join(" ") || null;
  return { tag, props: { id: marked("#")[0], ...props, class: classes }, children: rest.flat(Infinity) };
}

const described = new WeakMap();

/** Elements that stay are kept, with their focus and scroll. `handled` is called after each event. */
export function patch(parent, children, handled) {
  children.forEach((child, i) => {
    let node = parent.childNodes[i];
    const place = (made) => (node ? node.replaceWith(made) : parent.append(made), (node = made));
    if (!child?.tag) {
      const text = child ? String(child) : ""; // What is absent keeps its place.
      if (node?.nodeType !== Node.TEXT_NODE) place(document.createTextNode(text));
      else if (node.data !== text) node.data = text;
      return;
    }
    const old = node && described.get(node);
    if (old?.tag !== child.tag || old.props.key !== child.props.key || old.props.id !== child.props.id) {
      place(document.createElement(child.tag));
    }
    update(node, child, handled);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

function update(element, description, handled) {
  const before = described.get(element)?.props ?? {};
  const { key, value, after, ...props } = description.props;
  described.set(element, description);
  for (const name of new Set([...Object.keys(before), ...Object.keys(props)])) {
    const now = props[name];
    if (now === before[name] || ["key", "value", "after"].includes(name)) continue;
    if (name.startsWith("on")) element[name] = now && ((event) => void (now(event), handled()));
    else if (name === "style") element.style.cssText = now ?? "";
    else if (name.startsWith("aria-") && now != null) element.setAttribute(name, now);
    else if (now == null || now === false) element.removeAttribute(name);
    else element.setAttribute(name, now === true ? "" : now);
  }
  patch(element, description.children, handled);
  // A date that is half typed has no value, and setting one would wipe it.
  if (value !== undefined && element.value !== value) element.value = value;
  after?.(element);
}
