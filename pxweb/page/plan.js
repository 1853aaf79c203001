// The part of New task that has a goal split into steps, and shows the plan for editing.

import { call } from "./api.js";
import { field } from "./dialog.js";
import { button, fill, h, problem } from "./dom.js";

const POLL_MS = 500;

/**
 * Its `controls` belong in the form's draft, so that a plan which is being written outlives a reload.
 * @param {() => object | null} goal The parameters that say what to plan, or null if the form lacks some.
 */
export function planEditor(goal) {
  const plan = h("textarea", { rows: 12, spellcheck: false });
  const planner = h("input", { type: "hidden" });
  const editor = field("Plan. Edit it before you queue it, or empty it to queue one job", plan);
  const status = h("div", { role: "status" });
  const start = button("Plan it as a goal", () => ask().catch(fail));
  const element = h("div", "planner", h("div", "", start), status, editor, planner);

  async function ask() {
    const params = goal();
    if (!params) return;
    const session = await call("session.start", { ...params, ask: true, split: true });
    set(planner, session.id);
    follow();
  }

  async function follow() {
    start.hidden = Boolean(planner.value || plan.value);
    editor.hidden = !plan.value;
    fill(status, planner.value && h("p", "callout", "The planner is reading the repository. You can close this meanwhile."));
    while (planner.value && element.isConnected) {
      const session = await call("session.get", { id: planner.value }).catch(unlessGone);
      if (session?.state === "ended") return take(session);
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
  }

  /** @param {Session} session */
  function take(session) {
    if (session.verdict || session.error) {
      return fail(session.error ?? { message: "the planner wrote no plan", detail: session.summary });
    }
    set(plan, session.summary);
    set(planner, "");
    follow();
  }

  /**
   * The banner says why a call fails for now, and the next one is tried.
   * @param {Problem} error
   */
  function unlessGone(error) {
    if (error.kind === "not_found") fail(error);
    return null;
  }

  /** @param {unknown} error */
  function fail(error) {
    set(planner, "");
    start.hidden = false;
    fill(status, problem(error));
  }

  plan.addEventListener("input", () => (start.hidden = Boolean(plan.value)));
  return { element, controls: { plan, planner }, follow };
}

/**
 * As if the user had typed it, so that the draft is saved.
 * @param {HTMLInputElement | HTMLTextAreaElement} control
 * @param {string} value
 */
function set(control, value) {
  control.value = value;
  control.dispatchEvent(new Event("input"));
}
