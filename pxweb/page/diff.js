// A job's diff, with each finding and comment at its line.
//
// A long diff stays quick because it is drawn in blocks. A block is plain text, which the browser's own search can
// find, until it comes near the screen and becomes highlighted rows.

import { place } from "./comments.js";
import { badge, diffstat, fill, h, sentence } from "./dom.js";
import { spaced } from "./format.js";
import { highlight } from "./highlight.js";

/** @import { Comments } from "./comments.js" */
/** @import { Token } from "./highlight.js" */

const BLOCK_LINES = 80;
/** Characters that would hide or reorder the code around them. */
const DECEPTIVE = /((?!\t)[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029])/u;

export class FileDiff {
  /** @type {Map<Line, HTMLElement>} */
  #rows = new Map();
  /** @type {Map<Line, () => void>} Draws the block that holds a line. */
  #drawers = new Map();
  /** @type {Map<Finding, Line | undefined>} */
  #findings;
  /** @type {Line | undefined} */
  #cursor;
  #lines;
  /** Whether some lines end in CRLF and some in LF, so that each has to show which. */
  #mixesEndings;
  #comments;
  #body;

  /**
   * @param {FilePatch} file
   * @param {Finding[]} findings Those in this file.
   * @param {Comments | null} comments Null when the session takes no more messages.
   */
  constructor(file, findings, comments) {
    this.path = file.path;
    this.#comments = comments;
    this.#lines = file.hunks.flatMap((hunk) => hunk.lines);
    const ended = this.#lines.filter((line) => !line.unterminated);
    this.#mixesEndings = ended.some((line) => line.crlf) && ended.some((line) => !line.crlf);
    this.#findings = new Map(findings.map((finding) => [finding, this.#lineOf(finding)]));
    const hunks = file.hunks.map((hunk) => [h("div", "hunk", hunk.header), this.#blocks(hunk)]);
    this.#body = h("div", { className: "lines", tabIndex: 0, role: "group", ariaLabel: file.path }, hunks);
    this.#body.classList.toggle("commentable", Boolean(comments));
    this.#body.addEventListener("keydown", (event) => this.#press(event));

    const [added, removed] = ["+", "-"].map((sign) => this.#lines.filter((line) => line.sign === sign).length);
    const notes = file.notes.map((note) => badge("plain outline", note));
    if (this.#mixesEndings) notes.push(badge("warn outline", "line endings differ"));
    const summary = h("summary", "", h("span", "path", revealed(file.path)), notes, diffstat(added, removed));
    const lineless = findings.filter((finding) => !this.#findings.get(finding)).map(findingNote);
    this.element = h("details", { className: "file", open: true }, summary, lineless, this.#body);
  }

  /**
   * Scrolls to a finding, or to the top of the file, and takes the keyboard there.
   * @param {Finding} [finding]
   */
  show(finding) {
    this.element.open = true;
    this.#body.focus({ preventScroll: true });
    const line = finding && this.#lineOf(finding);
    if (line) this.#point(line, "center");
    else this.element.scrollIntoView({ block: "start" });
  }

  /** @param {Finding} finding */
  #lineOf({ kind, line: number }) {
    if (number === null) return undefined;
    const removed = this.#lines.find((line) => line.sign === "-" && line.before === number);
    const kept = this.#lines.find((line) => line.after === number);
    return /delet|remov|fewer/.test(kind) ? (removed ?? kept) : (kept ?? removed);
  }

  /** @param {Hunk} hunk */
  #blocks({ lines }) {
    /** @type {Map<Line, Token[]> | undefined} */
    let tokens;
    return Array.from({ length: Math.ceil(lines.length / BLOCK_LINES) }, (_, index) => {
      const part = lines.slice(index * BLOCK_LINES, (index + 1) * BLOCK_LINES);
      const block = h("div", "block undrawn", part.map((line) => line.text).join("\n"));
      block.style.setProperty("--lines", `${part.length}`);
      const draw = () => {
        if (!block.classList.contains("undrawn")) return;
        block.classList.remove("undrawn");
        tokens ??= highlight(this.path, lines);
        fill(
          block,
          part.map((line) => this.#row(line, tokens?.get(line) ?? [])),
        );
      };
      // The browser says when a block is near enough to the screen to be laid out.
      block.addEventListener("contentvisibilityautostatechange", (event) => {
        if (!(/** @type {ContentVisibilityAutoStateChangeEvent} */ (event).skipped)) draw();
      });
      for (const line of part) this.#drawers.set(line, draw);
      return block;
    });
  }

  /**
   * @param {Line} line
   * @param {Token[]} tokens
   */
  #row(line, tokens) {
    const gutter = h("span", "gutter");
    Object.assign(gutter.dataset, { before: line.before ?? "", after: line.after ?? "" });
    const code = h(
      "span",
      "code",
      tokens.map(([kind, text]) => (kind ? h("span", kind, revealed(text)) : revealed(text))),
    );
    if (this.#mixesEndings && !line.unterminated) code.dataset.ending = line.crlf ? "CRLF" : "LF";
    gutter.addEventListener("click", () => this.#comment(line));
    // A drag over the code selects it.
    code.addEventListener("click", () => getSelection()?.type === "Range" || this.#comment(line));
    const kind = { "+": "line plus", "-": "line minus", " ": "line" }[line.sign];
    const findings = [...this.#findings].filter(([, at]) => at === line).map(([finding]) => findingNote(finding));
    const draft = this.#comments?.at(this.path, line);
    const ending = line.unterminated && h("div", "hunk", "No newline at the end of the file");
    const row = h("div", "", h("div", kind, gutter, code), ending, findings, draft && this.#editor(line, draft.text));
    this.#rows.set(line, row);
    return row;
  }

  /** @param {Line} line */
  #comment(line) {
    const row = this.#point(line, "nearest");
    if (row && this.#comments) (row.querySelector("textarea") ?? row.appendChild(this.#editor(line, ""))).focus();
  }

  /**
   * @param {Line} line
   * @param {string} value
   */
  #editor(line, value) {
    const editor = h("textarea", { className: "draft", value, placeholder: "Comment for the model" });
    editor.ariaLabel = `Comment on line ${line.after ?? line.before}`;
    editor.addEventListener("input", () => this.#comments?.set(this.path, line, editor.value));
    // An editor that went at once would move the line that is being clicked.
    editor.addEventListener("blur", () => {
      setTimeout(() => editor.value.trim() || editor === document.activeElement || editor.remove(), 200);
    });
    editor.addEventListener("keydown", (event) => {
      const isDone = event.key === "Escape" || (event.key === "Enter" && (event.ctrlKey || event.metaKey));
      if (!isDone) return;
      event.preventDefault();
      this.#body.focus({ preventScroll: true });
    });
    return editor;
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.target !== this.#body || event.ctrlKey || event.metaKey || event.altKey) return;
    const index = this.#cursor ? this.#lines.indexOf(this.#cursor) : -1;
    const next = this.#lines[event.key === "ArrowUp" ? index - 1 : index + 1];
    if (["ArrowUp", "ArrowDown"].includes(event.key) && next) this.#point(next, "nearest");
    else if (["c", "Enter"].includes(event.key) && this.#lines[0]) this.#comment(this.#cursor ?? this.#lines[0]);
    else return;
    event.preventDefault();
  }

  /**
   * Moves the keyboard's cursor to a line, and returns its row.
   * @param {Line} line
   * @param {ScrollLogicalPosition} block
   */
  #point(line, block) {
    if (this.#cursor) this.#rows.get(this.#cursor)?.classList.remove("cursor");
    this.#cursor = line;
    this.#drawers.get(line)?.();
    const row = this.#rows.get(line);
    row?.classList.add("cursor");
    row?.scrollIntoView({ block });
    return row;
  }
}

/**
 * The comments whose lines the diff no longer has. They can still be edited, and are sent with the others.
 * @param {Draft[]} lost
 * @param {Comments} comments
 */
export function lostComments(lost, comments) {
  const items = lost.map(({ path, line, text }) => {
    const editor = h("textarea", { value: text, ariaLabel: `Comment on ${path}` });
    editor.addEventListener("input", () => comments.set(path, line, editor.value));
    return [h("p", "mono", `${path}:${place(line)}`), h("pre", "", revealed(line.text)), editor];
  });
  const title = "Comments on lines that have changed";
  return h("section", { className: "callout warn", ariaLabel: title }, h("strong", "", title), items);
}

/** @param {Finding} finding */
function findingNote({ kind, message }) {
  return h(
    "div",
    { className: "finding", role: "note" },
    badge("warn", spaced(kind)),
    h("span", "", sentence(message)),
  );
}

/**
 * Spells out the characters that could make code look like other code.
 * @param {string} text
 */
export function revealed(text) {
  return text.split(DECEPTIVE).map((part, index) => {
    if (index % 2 === 0) return part;
    return h("span", "deceptive", `U+${part.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`);
  });
}
