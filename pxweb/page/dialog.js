// Dialogs, their fields, and the short notes that say what an action came to.

import { placeBanner } from "./banner.js";
import { button, fill, h, inline, problem } from "./dom.js";
import { refresh } from "./jobs.js";

export const toasts = h("div", { className: "toasts", role: "status" });

/**
 * Opens a modal form. If `submit` throws, the form stays as it was typed, and shows why.
 *
 * One letter can open a dialog while the user means to type somewhere else. So the keyboard never starts on a button,
 * but on a field with `autofocus` or on the form itself, and Enter alone does not submit from a field.
 * @param {string} title
 * @param {Child} body
 * @param {{ label: string, kind?: string, submit(): Promise<unknown> }} [action]
 */
export function dialog(title, body, action) {
  const failure = h("div");
  const confirm = action && h("button", action.kind ?? "primary", action.label);
  const close = button("Close", () => element.close());
  const form = h("form", { tabIndex: -1 }, h("h2", "", title), body, failure, h("footer", "", close, confirm));
  const element = h("dialog", { ariaLabel: title }, form);
  const isTypingElsewhere = watchForStrayTyping(form);

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (!confirm || confirm.disabled) return;
    if (isTypingElsewhere()) {
      fill(failure, h("p", "callout warn", "This opened while you were typing, so only a click confirms it."));
      return;
    }
    confirm.disabled = true;
    confirm.ariaBusy = "true";
    fill(failure);
    try {
      await action.submit();
      element.close();
    } catch (error) {
      if (element.open) fill(failure, problem(error));
      else complain(error);
      failure.scrollIntoView({ block: "nearest" });
    }
    confirm.disabled = false;
    confirm.ariaBusy = "false";
    refresh();
  });
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    const submits = event.ctrlKey || event.metaKey;
    if (submits || event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement) {
      event.preventDefault();
    }
    if (submits) form.requestSubmit();
  });
  element.addEventListener("close", () => {
    placeBanner();
    element.remove();
  });
  document.body.append(element);
  element.showModal();
  placeBanner();
  /** @type {HTMLElement} */
  const first = form.querySelector("[autofocus]") ?? form;
  first.focus();
  return element;
}

/**
 * Returns a function that tells whether characters were typed at no field of the form since the last click in it.
 * @param {HTMLFormElement} form
 */
function watchForStrayTyping(form) {
  let isStray = false;
  form.addEventListener("keydown", ({ key, target }) => (isStray ||= target === form && key.length === 1));
  form.addEventListener("pointerdown", () => (isStray = false));
  return () => isStray;
}

/**
 * @param {string} label
 * @param {Child} control
 */
export function field(label, control) {
  return h("label", "field", h("span", "", label), control);
}

/** @param {Child[]} label */
export function checkbox(...label) {
  const input = h("input", { type: "checkbox" });
  return { input, element: h("label", "check", input, label) };
}

export function dollars() {
  return h("input", { type: "number", min: "0.001", step: "any", inputMode: "decimal" });
}

/** @param {string} text */
export function toast(text) {
  const element = h("div", "toast", inline(text));
  toasts.append(element);
  setTimeout(() => element.remove(), 6000);
}

/** @param {unknown} error */
export function complain(error) {
  dialog("That did not work", problem(error));
}

/**
 * For an action that needs no dialog first.
 * @param {Promise<unknown>} request
 */
export function attempt(request) {
  return request.catch(complain).finally(refresh);
}
