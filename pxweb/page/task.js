// The form that queues a task.

import { call } from "./api.js";
import { checkbox, dialog, dollars, field } from "./dialog.js";
import { h } from "./dom.js";
import { jobs } from "./jobs.js";

/** It outlives the dialog, so that a stray Escape loses no words. */
const task = h("textarea", { rows: 7, required: true, placeholder: "What should change, and how will you know?" });

export async function newTask() {
  const here = await call("web.cwd").catch(() => "");
  const known = [...new Set([...(jobs.all ?? []).map((job) => job.repo), here])];
  const repo = h("input", { required: true, spellcheck: false, pattern: "/.*", title: "An absolute path" });
  repo.value = known.find((path) => `${here}/`.startsWith(`${path}/`)) ?? here;
  repo.setAttribute("list", "repositories");
  const lanes = ["", "fast", "think", "max", "pro", "shell"].map((name) => h("option", { value: name }, name || "Your default"));
  const lane = h("select", "", lanes);
  const budget = Object.assign(dollars(), { placeholder: "Your default" });
  const verify = h("input", { placeholder: "The repository's own", spellcheck: false });
  const planFirst = checkbox("Plan first");
  const offPeak = checkbox("Wait for half-price hours");
  const apply = checkbox("Apply it if it passes");

  const body = [
    field("Task", task),
    field("Repository", repo),
    h(
      "datalist",
      { id: "repositories" },
      known.map((value) => h("option", { value })),
    ),
    h("div", "columns", field("Lane", lane), field("Budget in dollars", budget), field("Verify command", verify)),
    h("div", "checks", planFirst.element, offPeak.element, apply.element),
  ];
  const submit = async () => {
    const job = await call("session.start", {
      cwd: repo.value,
      task: task.value,
      lane: lane.value || null,
      budget: budget.value ? budget.valueAsNumber : null,
      verify: verify.value.trim() || null,
      plan_first: planFirst.input.checked,
      off_peak: offPeak.input.checked,
      apply: apply.input.checked,
      detach: true,
    });
    task.value = "";
    location.hash = `#/job/${job.id}/steps`;
  };
  dialog("New task", body, { label: "Queue it", submit });
}
