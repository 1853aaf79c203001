// The keyboard. A control with `data-key` is pressed by that key, so a key works exactly when its control is shown.

import { dialog } from "./dialog.js";
import { h } from "./dom.js";

const KEYS = [
  ["j k", "Next job, previous job"],
  ["/", "Filter the inbox"],
  ["1 2 3", "Changes, steps, cache"],
  ["] [", "Next file, previous file"],
  ["↓ ↑ c", "In a file: move by line, comment"],
  ["m", "Send a message, with your comments"],
  ["a A", "Apply, apply all"],
  ["r x d", "Rebase, cancel, discard"],
  ["n", "New task"],
  ["i s t", "Inbox, spend, theme"],
  ["Ctrl+Enter", "Confirm a dialog"],
  ["Esc", "Leave a field or a dialog"],
];

/** @param {Record<string, () => void>} others The keys that have no control. */
export function listenForKeys(others) {
  document.addEventListener("keydown", (event) => {
    const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    if (event.defaultPrevented || isShortcut || document.querySelector("dialog[open]")) return;
    if (event.target instanceof HTMLElement && event.target.matches("input, textarea, select")) {
      if (event.key === "Escape") event.target.blur();
      return;
    }
    const control = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
    if (control instanceof HTMLInputElement) control.focus();
    else if (control instanceof HTMLElement && !control.hidden) control.click();
    else if (Object.hasOwn(others, event.key)) others[event.key]();
    else return;
    event.preventDefault();
  });
}

export function showKeys() {
  const rows = KEYS.map(([keys, meaning]) => [
    h(
      "dt",
      "",
      keys.split(" ").map((key) => h("kbd", "", key)),
    ),
    h("dd", "", meaning),
  ]);
  dialog("Keys", h("dl", "keys", rows));
}
