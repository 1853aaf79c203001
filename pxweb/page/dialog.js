// Dialogs, their fields, and the short notes that say what an action came to.

import { button, fill, h, inline, problem } from "./dom.js";
import { refresh } from "./jobs.js";

export const toasts = h("div", { className: "toasts", role: "status" });

/**
 * Opens a modal form. If `submit` throws, the form stays as it was typed, and shows why.
 * @param {string} title
 * @param {Child} body
 * @param {{ label: string, kind?: string, submit(): Promise<unknown> }} [action]
 */
export function dialog(title, body, action) {
  const failure = h("div");
  const confirm = action && h("button", action.kind ?? "primary", action.label);
  const close = button("Close", () => element.close());
  const form = h("form", "", h("h2", "", title), body, failure, h("footer", "", close, confirm));
  const element = h("dialog", { ariaLabel: title }, form);

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (!confirm || confirm.disabled) return;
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
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  element.addEventListener("close", () => element.remove());
  document.body.append(element);
  element.showModal();
  (form.querySelector("textarea") ?? confirm ?? close).focus();
  return element;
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
