// Builds elements. A string always becomes a text node: nothing on this page is ever parsed as HTML.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties A string is the class.
 * @param {Child[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? properties && { className: properties } : properties);
  element.append(fragment(children));
  return element;
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(fragment(children));
}

/** @param {Child[]} children */
function fragment(children, into = document.createDocumentFragment()) {
  for (const child of children) {
    if (Array.isArray(child)) fragment(child, into);
    else if (child) into.append(child);
  }
  return into;
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Fills an element only if `data` has changed, so that the focus and the selection survive an update.
 * @param {Element} element
 * @param {unknown} data
 * @param {() => Child} draw
 */
export function redraw(element, data, draw) {
  const text = JSON.stringify(data);
  if (drawnFrom.get(element) === text) return;
  drawnFrom.set(element, text);
  fill(element, draw());
}

/** A browser's own menus keep the release of a button to themselves. */
const LONGEST_PRESS = 2000;
/** The click comes just after the release. */
const CLICK_DELAY = 100;

/** @type {Promise<unknown>} */
let click = Promise.resolve();
addEventListener("pointerdown", () => {
  click = new Promise((resolve) => {
    const signal = AbortSignal.timeout(LONGEST_PRESS);
    signal.addEventListener("abort", resolve);
    addEventListener("pointerup", () => setTimeout(resolve, CLICK_DELAY), { signal });
  });
});

/** Resolves once no click is under way. A click is lost if its element is replaced between press and release. */
export function afterClick() {
  return click;
}

/**
 * Puts `children` in an element in order, and moves only those that are out of place.
 * @param {Element} element
 * @param {Element[]} children
 */
export function arrange(element, children) {
  const wanted = new Set(children);
  for (const child of Array.from(element.children)) if (!wanted.has(child)) child.remove();
  let next = element.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else element.insertBefore(child, next);
  }
}

/**
 * @param {string} label
 * @param {() => unknown} action The button is disabled until a promise from this settles.
 * @param {{ kind?: string, key?: string }} options `key` presses the button from the keyboard.
 */
export function button(label, action, { kind = "", key } = {}) {
  const element = h("button", { type: "button", className: kind }, label);
  element.addEventListener("click", async () => {
    const outcome = action();
    if (!(outcome instanceof Promise)) return;
    element.disabled = true;
    await outcome.finally(() => (element.disabled = false));
  });
  return key ? withKey(element, key) : element;
}

/**
 * Gives a control a key, and shows it.
 * @template {HTMLElement} Control
 * @param {Control} control
 * @param {string} key
 */
export function withKey(control, key) {
  control.dataset.key = key;
  control.append(h("kbd", { ariaHidden: "true" }, key));
  return control;
}

/**
 * @param {string} tone `good`, `warn`, `bad`, `busy` or `plain`.
 * @param {string} label
 */
export function badge(tone, label) {
  return h("span", `badge ${tone}`, label);
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export function empty(title, ...children) {
  return h("div", "empty", h("h2", "", title), children);
}

/**
 * What went wrong, why, and what to do.
 * @param {unknown} error
 */
export function problem(error) {
  const { message, detail, hint } = /** @type {Problem} */ (error);
  return h(
    "div",
    { className: "callout bad", role: "alert" },
    h("strong", "", sentence(message)),
    detail && h("pre", "", detail),
    hint && h("p", "", sentence(hint)),
  );
}

/**
 * A sentence, and on further lines what it is about.
 * @param {string} text
 */
export function reason(text) {
  const [first, ...rest] = text.trim().split("\n");
  return [h("p", "", sentence(first)), rest.length > 0 && h("pre", "", rest.join("\n"))];
}

/**
 * Words of the user's, exactly as they were typed.
 * @param {string} text
 */
export function verbatim(text) {
  return h("p", "verbatim", text);
}

/**
 * One of pxd's messages, which start in lower case. A path or a name at the start stays as it is.
 * @param {string} text
 */
export function sentence(text) {
  return inline(text.replace(/^(?!px|git)[a-z](?=[a-z]*[ :,])/, (letter) => letter.toUpperCase()));
}

/**
 * Sets apart what px's own messages have in backticks.
 * @param {string} text
 */
export function inline(text) {
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? h("code", "", part) : part));
}

/**
 * @param {number} added
 * @param {number} removed
 */
export function diffstat(added, removed) {
  return h("span", "diffstat", h("span", "added", `+${added}`), " ", h("span", "removed", `−${removed}`));
}
