// The form that queues a task. All of it is a draft until it is queued.

import { call } from "./api.js";
import { checkbox, dialog, dollars, field } from "./dialog.js";
import { h } from "./dom.js";
import { getDraft, setDraft } from "./drafts.js";
import { jobs } from "./jobs.js";
import { planEditor } from "./plan.js";

const DRAFT = "task";
const LANES = ["", "fast", "think", "max", "pro", "shell"];

let folders = { cwd: "", home: "" };

/** They are known beforehand so that the form opens at once, and no key meant for it lands on the page. */
export async function loadFolders() {
  folders = await call("web.folders").catch(() => folders);
}

/**
 * Opens the form to start from a commit.
 * @param {string} repo
 * @param {string} base
 */
export function newTaskFrom(repo, base) {
  setDraft(DRAFT, { ...getDraft(DRAFT, {}), repo, base });
  newTask();
}

export function newTask() {
  const known = [...new Set([...(jobs.all ?? []).map((job) => job.repo), folders.cwd])];
  const repo = h("input", { required: true, spellcheck: false, pattern: "~|~?/.*", title: "A path from / or ~" });
  repo.value = known.find((path) => `${folders.cwd}/`.startsWith(`${path}/`)) ?? folders.cwd;
  repo.setAttribute("list", "repositories");
  const suggestions = known.map((value) => h("option", { value }));
  const task = h("textarea", { rows: 7, required: true, autofocus: true });
  task.placeholder = "What should change, and how will you know?";
  const lanes = LANES.map((name) => h("option", { value: name }, name || "Your default"));
  const lane = h("select", "", lanes);
  const budget = Object.assign(dollars(), { placeholder: "Your default" });
  const verify = h("input", { placeholder: "The repository's own", spellcheck: false });
  const base = h("input", { placeholder: "Your checkout's HEAD", spellcheck: false });
  const planFirst = checkbox("Plan first");
  const offPeak = checkbox("Wait for half-price hours");
  const apply = checkbox("Apply it if it passes");
  const switches = { planFirst: planFirst.input, offPeak: offPeak.input, apply: apply.input };
  const cwd = () => repo.value.trim().replace(/^~/, () => folders.home);
  const goal = planEditor(() => (task.reportValidity() && repo.reportValidity() ? { cwd: cwd(), task: task.value } : null));
  keepAsDraft({ task, repo, lane, budget, verify, base, ...switches, ...goal.controls });

  const body = [
    field("Task", task),
    field("Repository", repo),
    h("datalist", { id: "repositories" }, suggestions),
    h("div", "columns", field("Lane", lane), field("Budget in dollars", budget)),
    h("div", "columns", field("Verify command", verify), field("Start from", base)),
    h("div", "checks", planFirst.element, offPeak.element, apply.element),
    goal.element,
  ];
  const submit = async () => {
    const { plan, planner } = goal.controls;
    if (planner.value) throw { message: "the plan is still being written", hint: "queue it once you have read it" };
    const isGoal = plan.value.trim() !== "";
    const job = await call("session.start", {
      cwd: cwd(),
      task: isGoal ? plan.value : task.value,
      plan: isGoal,
      lane: lane.value || null,
      budget: budget.value ? budget.valueAsNumber : null,
      verify: verify.value.trim() || null,
      base: base.value.trim() || null,
      plan_first: planFirst.input.checked && !isGoal,
      off_peak: offPeak.input.checked,
      apply: apply.input.checked,
      detach: true,
    });
    setDraft(DRAFT, null);
    location.hash = isGoal ? `#/job/${job.id}` : `#/job/${job.id}/steps`;
  };
  dialog("New task", body, { label: "Queue it", submit });
  goal.follow();
}

/**
 * Fills the controls from the draft. A change to one saves them all, as a default may be another one next time.
 * @param {Record<string, HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement>} controls
 */
function keepAsDraft(controls) {
  const entries = Object.entries(controls);
  const property = (/** @type {{ type: string }} */ { type }) => (type === "checkbox" ? "checked" : "value");
  const save = () => {
    const values = entries.map(([name, control]) => [name, Reflect.get(control, property(control))]);
    setDraft(DRAFT, Object.fromEntries(values));
  };
  /** @type {Record<string, unknown>} */
  const draft = getDraft(DRAFT, {});
  for (const [name, control] of entries) {
    if (name in draft) Reflect.set(control, property(control), draft[name]);
    control.addEventListener("input", save);
  }
}
