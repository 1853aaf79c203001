// Comments on the lines of a job's diff. They are drafts until they go to the session together, as one message.

import { call } from "./api.js";
import { dialog, dollars, field, toast } from "./dialog.js";
import { button, h } from "./dom.js";
import { plural } from "./format.js";

export class Comments {
  /** @type {{ drafts: Draft[], note: string }} */
  #unsent;
  #key;
  #changed;

  /**
   * @param {string} id
   * @param {() => void} changed
   */
  constructor(id, changed) {
    this.#key = `unsent ${id}`;
    this.#unsent = JSON.parse(sessionStorage.getItem(this.#key) ?? "null") ?? { drafts: [], note: "" };
    this.#changed = changed;
  }

  get drafts() {
    return this.#unsent.drafts;
  }

  /**
   * @param {string} path
   * @param {Line} line
   */
  at(path, line) {
    const isSame = (/** @type {Line} */ other) => place(other) === place(line) && other.text === line.text;
    return this.drafts.find((draft) => draft.path === path && isSame(draft.line));
  }

  /**
   * An empty text removes the comment.
   * @param {string} path
   * @param {Line} line
   * @param {string} text
   */
  set(path, line, text) {
    const old = this.at(path, line);
    const others = this.drafts.filter((draft) => draft !== old);
    this.#unsent.drafts = text.trim() ? [...others, { path, line, text }] : others;
    this.#save();
  }

  /**
   * Opens the message, with the comments in it.
   * @param {Session} job
   * @param {() => void} closed
   */
  write(job, closed) {
    const drafts = this.#inOrder();
    const note = h("textarea", { rows: 4, value: this.#unsent.note, required: drafts.length === 0 });
    note.addEventListener("input", () => {
      this.#unsent.note = note.value;
      this.#save();
    });
    const budget = dollars();
    budget.required = job.reason === "budget";
    const items = drafts.map(({ path, line, text }) => {
      const remove = () => {
        this.set(path, line, "");
        item.remove();
        note.required = this.drafts.length === 0;
      };
      const top = h(
        "div",
        "row-top",
        h("code", "", `${path}:${place(line)}`),
        button("Remove", remove, { kind: "small" }),
      );
      /** @type {HTMLElement} */
      const item = h("li", "", top, h("p", "", text));
      return item;
    });
    const body = [
      items.length > 0 && h("ul", "reasons", items),
      field(items.length > 0 ? "Anything else" : "Message", note),
      budget.required && field("Dollars that it may spend from now on", budget),
    ];
    const submit = async () => {
      const sent = this.drafts.length;
      const more = budget.value ? budget.valueAsNumber : null;
      await call("session.send", { id: job.id, text: this.#message(), budget: more, detach: job.kind === "run" });
      this.#unsent = { drafts: [], note: "" };
      this.#save();
      toast(sent > 0 ? `Sent ${plural(sent, "comment")}.` : "Sent.");
      location.hash = `#/job/${job.id}/steps`;
    };
    dialog("Send to the session", body, { label: "Send", submit }).addEventListener("close", closed);
  }

  /** Each comment quotes its line, as the numbers shift with the model's first edit. */
  #message() {
    const comments = this.#inOrder().map(({ path, line, text }) => {
      return `${path}:${place(line)}\n> ${line.text.trim().slice(0, 200)}\n${text.trim()}`;
    });
    const heading = comments.length > 0 ? "Review comments on your change:" : "";
    return [this.#unsent.note.trim(), heading, ...comments].filter(Boolean).join("\n\n");
  }

  #inOrder() {
    const number = (/** @type {Draft} */ { line }) => line.after ?? line.before ?? 0;
    return this.drafts.toSorted((a, b) => a.path.localeCompare(b.path) || number(a) - number(b));
  }

  #save() {
    this.#changed();
    sessionStorage.setItem(this.#key, JSON.stringify(this.#unsent));
  }
}

/** @param {Line} line */
function place(line) {
  return line.after === null ? `${line.before} (a line that you removed)` : `${line.after}`;
}
