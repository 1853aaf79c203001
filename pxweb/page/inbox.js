// The list of jobs, with those that need the user on top.

import { arrange, button, diffstat, empty, fill, h, redraw, sentence } from "./dom.js";
import { ago, basename, count } from "./format.js";
import { LIMIT, jobs } from "./jobs.js";
import { applyAll, candidates } from "./landing.js";
import { queueCard } from "./queue.js";
import { GROUPS, badges, explanation, labels } from "./standing.js";
import { newTask } from "./task.js";

export class Inbox {
  #filter = h("input", { type: "search", placeholder: "Filter by task, repository or badge", ariaLabel: "Filter" });
  #applyAll = button("Apply all", () => applyAll(this.#shown()), { key: "A" });
  #groups = Object.entries(GROUPS).map(([name, title]) => {
    const tally = h("span", "tally");
    const list = h("div");
    return { name, tally, list, section: h("section", { ariaLabel: title }, h("h2", "", title, tally), list) };
  });
  #queue = queueCard();
  #note = h("div");
  /** @type {Map<string, HTMLAnchorElement>} */
  #rows = new Map();
  #selected = "";

  element = h(
    "aside",
    { className: "inbox", ariaLabel: "Inbox" },
    h("div", "inbox-tools", this.#filter, this.#applyAll),
    h(
      "div",
      "inbox-list",
      this.#queue.element,
      this.#groups.map((group) => group.section),
      this.#note,
    ),
  );

  constructor() {
    this.#filter.dataset.key = "/";
    this.#filter.addEventListener("input", () => this.update());
    this.#filter.addEventListener("keydown", ({ key }) => {
      if (key !== "Enter") return;
      this.#filter.blur();
      this.#links()[0]?.click();
    });
    this.update();
  }

  update() {
    const shown = this.#shown();
    for (const { name, tally, list, section } of this.#groups) {
      const members = shown.filter((job) => job.group === name);
      section.hidden = members.length === 0;
      fill(tally, count(members.length));
      arrange(
        list,
        members.map((job) => this.#row(job)),
      );
    }
    this.#applyAll.hidden = candidates(shown).length === 0 || Boolean(jobs.pending.queue?.running);
    this.#queue.update();
    redraw(this.#note, [jobs.all?.length, shown.length], () => note(shown.length));
  }

  /** @param {string} id */
  select(id) {
    this.#rows.get(this.#selected)?.removeAttribute("aria-current");
    this.#selected = id;
    this.#rows.get(id)?.setAttribute("aria-current", "true");
    this.#rows.get(id)?.scrollIntoView({ block: "nearest" });
  }

  /**
   * Opens the next job, or the one before.
   * @param {1 | -1} step
   */
  move(step) {
    const links = this.#links();
    const index = links.findIndex((link) => link.hash === location.hash.split("/", 3).join("/"));
    links[index < 0 ? 0 : index + step]?.click();
  }

  #links() {
    return Array.from(this.element.querySelectorAll("a")).filter((link) => link.matches(".row"));
  }

  #shown() {
    const words = this.#filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    return (jobs.all ?? []).filter((job) => words.every((word) => matches(job, word)));
  }

  /** @param {Session} job */
  #row(job) {
    let row = this.#rows.get(job.id);
    if (!row) {
      row = h("a", { className: "row", href: `#/job/${job.id}` });
      if (job.id === this.#selected) row.ariaCurrent = "true";
      this.#rows.set(job.id, row);
    }
    const why = job.group !== "done" && explanation(job);
    const age = ago(job.updated_at);
    redraw(row, [job, labels(job), age], () => [
      h("span", "row-top", h("span", "row-title", job.title || "Untitled"), h("span", "muted", age)),
      h(
        "span",
        "row-facts",
        badges(job),
        h("span", "row-repo", basename(job.repo)),
        job.diffstat.files > 0 && diffstat(job.diffstat.insertions, job.diffstat.deletions),
      ),
      why && h("span", "row-why", sentence(why)),
    ]);
    return row;
  }
}

/**
 * A badge matches only from the start of one of its words, so that "proven" does not find "unproven".
 * @param {Session} job
 * @param {string} word
 */
function matches(job, word) {
  const text = [job.id, job.title, basename(job.repo)].join(" ").toLowerCase();
  return text.includes(word) || labels(job).some(([, label]) => ` ${label}`.includes(` ${word}`));
}

/** @param {number} shown */
function note(shown) {
  if (!jobs.all) return empty("Loading…");
  if (jobs.all.length === 0) {
    const invitation = h("p", "", "Queue a task, and come back to a branch that your tests have judged.");
    return empty("No jobs yet", invitation, button("Queue a task", newTask));
  }
  if (shown === 0) return empty("No job matches");
  return jobs.all.length === LIMIT && h("p", "empty", `These are the newest ${count(LIMIT)} jobs.`);
}
