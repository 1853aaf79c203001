// The steps that the model took, drawn from the session's log as it arrives.

import { badge, fill, h, sentence } from "./dom.js";
import { count, moment } from "./format.js";
import { prose } from "./prose.js";
import { VERDICT_TONES, standing, waitText } from "./standing.js";

export class Steps {
  element = h("ol", { className: "steps", ariaLabel: "Steps" });
  /** @type {Partial<Record<"text" | "thought", { item: HTMLElement, text: Text }>>} The reply that is arriving. */
  #reply = {};
  /** @type {Map<string, { name: string, item: HTMLElement, details: HTMLDetailsElement, note: HTMLElement }>} */
  #calls = new Map();
  /** What the model was told about the last `finish` that ran the tests. One on the same files does not. */
  testOutput = "";
  #testsAreRunning = false;

  /** @param {Logged} event */
  add(event) {
    if (event.type === "phase" && event.name === "verify") this.#testsAreRunning = true;
    switch (event.type) {
      case "prompt": {
        const author = h("div", "muted", `${event.by_px ? "px" : "You"}, ${moment(event.at)}`);
        return this.#append(event.by_px ? "said by-px" : "said", author, h("p", "", event.text));
      }
      case "turn":
        this.#reply = {};
        return undefined;
      case "text":
      case "thought":
        return this.#extend(event.type, event.text);
      case "retry":
        for (const { item } of Object.values(this.#reply)) item.remove();
        this.#reply = {};
        return this.#aside(`Asking again: ${event.cause}`);
      case "tool_started":
        return this.#startCall(event);
      case "tool_ended":
        return this.#endCall(event);
      case "todos":
        return this.#append(
          "",
          h(
            "ul",
            "todos",
            event.todos.map(({ text, status }) => h("li", status, text)),
          ),
        );
      case "phase":
        return this.#aside(event.detail ? `${event.name}: ${event.detail}` : event.name);
      case "state":
        return event.waiting && this.#aside(waitText(event.waiting));
      case "notice":
        return this.#aside([event.text, event.hint].filter(Boolean).join(". "));
      case "question":
        return this.#append("warn", h("p", "", sentence(event.question.text)));
      case "answered":
        return this.#aside(`You answered ${event.answer}`);
      case "verified": {
        const tone = VERDICT_TONES[event.verdict];
        const failing = [...event.tests.regressed, ...event.tests.still_failing].slice(0, 3).join(", ");
        return this.#append(tone, "Tests ", badge(tone, event.verdict), " ", h("span", "muted mono", failing));
      }
      case "compacted":
        return this.#aside(`Compacted from ${count(event.before)} to ${count(event.after)} tokens`);
      case "rewound":
        return this.#aside(`Rewound to turn ${event.turns}`);
      case "rested":
        return this.#end(event);
      default:
        return undefined;
    }
  }

  /**
   * The reason stays here after the job has gone on, and with it a question that the model stopped for.
   * @param {Logged & { type: "rested" }} event
   */
  #end({ session, at }) {
    for (const { item } of this.#calls.values()) item.classList.remove("busy");
    const [tone, label] = standing(session);
    const question = session.reason === "blocked" && prose(session.summary);
    const why = question || (session.explanation && h("p", "", sentence(session.explanation)));
    return this.#append(tone, "Ended ", badge(tone, label), " ", h("span", "muted", moment(at)), why);
  }

  /**
   * @param {string} kind
   * @param {Child[]} content
   */
  #append(kind, ...content) {
    return this.element.appendChild(h("li", kind, content));
  }

  /** @param {string} text */
  #aside(text) {
    return this.#append("muted", h("p", "", sentence(text)));
  }

  /**
   * @param {"text" | "thought"} kind
   * @param {string} piece
   */
  #extend(kind, piece) {
    if (!this.#reply[kind]) {
      const text = new Text();
      const words = h("p", "", text);
      const content = kind === "text" ? words : h("details", "muted", h("summary", "", "Thinking"), words);
      this.#reply[kind] = { item: this.#append("", content), text };
    }
    this.#reply[kind].text.appendData(piece);
  }

  /** @param {Logged & { type: "tool_started" }} event */
  #startCall({ call, name, title }) {
    const note = h("span", "muted");
    const details = h("details", "call", h("summary", "", h("strong", "", name), h("span", "mono", title), note));
    this.#calls.set(call, { name, item: this.#append("busy", details), details, note });
  }

  /** @param {Logged & { type: "tool_ended" }} event */
  #endCall({ call, ok, note, output, change }) {
    const started = this.#calls.get(call);
    if (!started) return;
    started.item.className = ok ? "" : "bad";
    fill(started.note, note);
    if (started.name === "finish") {
      if (this.#testsAreRunning) this.testOutput = output;
      this.#testsAreRunning = false;
      started.details.open = !ok;
    }
    const tone = (/** @type {string} */ line) => ({ "+": "added", "-": "removed" })[line[0]] ?? "";
    const lines = change?.diff.split("\n").map((line) => h("span", tone(line), `${line}\n`));
    started.details.append(h("pre", "", lines ?? (output || "No output.")));
  }
}
