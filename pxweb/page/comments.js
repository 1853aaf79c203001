// Comments on the lines of a job's diff. They are drafts until they go to the session together, as one message.

import { send } from "./actions.js";
import { dialog, dollars, field, toast } from "./dialog.js";
import { button, h } from "./dom.js";
import { getDraft, setDraft } from "./drafts.js";
import { plural } from "./format.js";

export class Comments {
  /** @type {{ drafts: Draft[], note: string, budget: string }} */
  #unsent;
  #key;
  #changed;

  /**
   * @param {string} id
   * @param {() => void} changed
   */
  constructor(id, changed) {
    this.#key = `message-${id}`;
    this.#unsent = getDraft(this.#key, { drafts: [], note: "", budget: "" });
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
   * Moves each comment to where its line is in a new diff, and returns those whose line is no longer there.
   * @param {FilePatch[]} files
   */
  follow(files) {
    const lost = [];
    /** @type {Set<Line>} */
    const taken = new Set();
    for (const draft of this.#inOrder()) {
      const lines = files.find(({ path }) => path === draft.path)?.hunks.flatMap((hunk) => hunk.lines) ?? [];
      const line = likeliest(draft.line, lines, taken);
      if (line) {
        draft.line = line;
        taken.add(line);
      } else {
        lost.push(draft);
      }
    }
    return lost;
  }

  /**
   * Opens the message, with the comments in it.
   * @param {Session} job
   * @param {() => void} closed
   */
  write(job, closed) {
    const drafts = this.#inOrder();
    const note = h("textarea", { rows: 4, autofocus: true, value: this.#unsent.note, required: drafts.length === 0 });
    note.addEventListener("input", () => {
      this.#unsent.note = note.value;
      this.#save();
    });
    const budget = dollars();
    budget.required = job.next === "add_budget";
    budget.value = budget.required ? this.#unsent.budget : "";
    budget.addEventListener("input", () => {
      this.#unsent.budget = budget.value;
      this.#save();
    });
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
      await send(job, this.#message(), budget.value ? budget.valueAsNumber : null);
      this.#unsent = { drafts: [], note: "", budget: "" };
      this.#save();
      toast(sent > 0 ? `Sent ${plural(sent, "comment")}.` : "Sent.");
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
    return this.drafts.toSorted((a, b) => a.path.localeCompare(b.path) || number(a.line) - number(b.line));
  }

  #save() {
    this.#changed();
    const { drafts, note, budget } = this.#unsent;
    setDraft(this.#key, drafts.length > 0 || note || budget ? this.#unsent : null);
  }
}

/**
 * The line that `old` has become: one with its text, and of those the nearest with the same lines around it.
 * @param {Line} old
 * @param {Line[]} lines
 * @param {Set<Line>} taken
 * @returns {Line | undefined}
 */
function likeliest(old, lines, taken) {
  const isAlike = (/** @type {Line} */ line) => line.text === old.text && (line.sign === "-") === (old.sign === "-");
  const changes = (/** @type {Line} */ line) => Number(line.above !== old.above) + Number(line.below !== old.below);
  const distance = (/** @type {Line} */ line) => Math.abs(number(line) - number(old));
  const alike = lines.filter((line) => isAlike(line) && !taken.has(line));
  return alike.toSorted((a, b) => changes(a) - changes(b) || distance(a) - distance(b))[0];
}

/** @param {Line} line */
function number(line) {
  return line.after ?? line.before ?? 0;
}

/** @param {Line} line */
export function place(line) {
  return line.after === null ? `${line.before} (a line that you removed)` : `${line.after}`;
}
