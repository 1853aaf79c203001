// One job: its heading and actions, and tabs for its changes, its steps and its cache.

import { actions } from "./actions.js";
import { call, watch } from "./api.js";
import { calloutFacts, callouts } from "./callouts.js";
import { Comments } from "./comments.js";
import { FileDiff, lostComments } from "./diff.js";
import { afterClick, button, diffstat, empty, fill, h, problem, redraw, verbatim, withKey } from "./dom.js";
import { basename, moment, plural, spent } from "./format.js";
import { adopt, atRest, jobs, refresh } from "./jobs.js";
import { parsePatch } from "./patch.js";
import { remarks, report, section } from "./report.js";
import { cacheReport } from "./spend.js";
import { allows, badges, isBeingDiscarded, labels } from "./standing.js";
import { Steps } from "./steps.js";

export class JobView {
  #heading = h("header", "job-heading");
  #actions = h("div", "actions");
  #callouts = h("div", "stack");
  #tabs = h("nav", "tabs");
  #task = h("div", "task");
  #report = h("div", "stack");
  #diff = h("div", "stack");
  #steps = new Steps();
  #cache = h("div", "stack");
  #unsent = h("div", "unsent");
  /** @type {Record<string, HTMLElement>} */
  #panels = {
    changes: h("div", "stack", h("div", "card report", this.#task, this.#report), this.#diff),
    steps: this.#steps.element,
    cache: this.#cache,
  };
  #page = h("div", "page", this.#heading, this.#callouts, h("div", "toolbar", this.#tabs, this.#actions));
  element = h("article", "job", this.#page);

  #closed = new AbortController();
  #tab = "changes";
  /** @type {Session | undefined} */
  #job;
  /** @type {Record<string, string>} For each tab, the state of the job that it last loaded. */
  #loaded = {};
  /** @type {FileDiff[]} */
  #files = [];
  /** Counts the messages that were opened, after each of which the comments in the diff are drawn again. */
  #messages = 0;
  #comments;

  /** @param {string} id */
  constructor(id) {
    this.id = id;
    this.#comments = new Comments(id, () => this.#countComments());
    this.#page.append(...Object.values(this.#panels), this.#unsent);
    this.#page.hidden = true;
    this.#countComments();
    watch(id, (events) => this.#receive(events), this.#closed.signal);
  }

  /** @param {string} tab */
  show(tab) {
    this.#tab = Object.hasOwn(this.#panels, tab) ? tab : "changes";
    for (const [name, panel] of Object.entries(this.#panels)) panel.hidden = name !== this.#tab;
    const links = Object.keys(this.#panels).map((name, index) => {
      const link = h("a", { href: `#/job/${this.id}/${name}` }, name[0].toUpperCase() + name.slice(1));
      if (name === this.#tab) link.ariaCurrent = "page";
      return withKey(link, `${index + 1}`);
    });
    fill(this.#tabs, links);
    this.update();
    if (this.#tab === "steps" && this.#job && !atRest(this.#job)) this.element.scrollTop = this.element.scrollHeight;
  }

  async update() {
    try {
      // The list lacks a job that is very new, very old, or part of another.
      this.#job = jobs.all?.find(({ id }) => id === this.id) ?? (await call("session.get", { id: this.id }));
    } catch (error) {
      if (!this.#job) redraw(this.element, error, () => h("div", "page", problem(error)));
      return;
    }
    const job = this.#job;
    redraw(this.element, "found", () => this.#page);
    this.#page.hidden = false;
    // The steps here are the job's own, and another attempt may have come to stand for it.
    const isOwnResult = job.attempt_results.every(({ id, stands }) => !stands || id === job.id);
    const testOutput = isOwnResult && atRest(job) ? this.#steps.testOutput : "";
    const show = hasDiff(job) ? (/** @type {Finding} */ finding) => this.#showFinding(finding) : null;
    redraw(this.#heading, [job, labels(job)], () => heading(job));
    redraw(this.#actions, [job.actions, job.next, job.merge, isBeingDiscarded(job)], () =>
      actions(job, () => this.#write()),
    );
    redraw(this.#callouts, [calloutFacts(job), testOutput], () => callouts(job, testOutput));
    redraw(this.#report, atRest(job) ? job : [job.steps, job.attempt_results], () => report(job, show));
    this.#unsent.hidden = !allows(job, "send");
    if (this.#tab === "changes") this.#load(job, this.#diff, () => this.#loadDiff(job));
    if (this.#tab === "cache") this.#load(job, this.#cache, () => this.#loadCache());
  }

  close() {
    this.#closed.abort();
  }

  /**
   * Takes the keyboard to the next file of the diff, or the one before.
   * @param {1 | -1} step
   */
  moveToFile(step) {
    const index = this.#files.findIndex((file) => file.element.contains(document.activeElement));
    this.#files[index < 0 ? 0 : index + step]?.show();
  }

  /**
   * Loads the open tab, once for each turn and each result. After a failure, the next update tries again.
   * @param {Session} job
   * @param {HTMLElement} panel
   * @param {() => Promise<void>} load
   */
  #load(job, panel, load) {
    const tab = this.#tab;
    const state = JSON.stringify([atRest(job) ? job : job.turns, this.#messages]);
    if (this.#loaded[tab] === state || panel.ariaBusy === "true") return;
    panel.ariaBusy = "true";
    const loaded = () => (this.#loaded[tab] = state);
    /** @param {Problem} error */
    const failed = (error) => jobs.failure || redraw(panel, error, () => problem(error));
    load()
      .then(loaded, failed)
      .finally(() => (panel.ariaBusy = "false"));
  }

  /** @param {Session} job */
  async #loadDiff(job) {
    if (!hasDiff(job)) return redraw(this.#diff, "none", () => null);
    const { patch, truncated } = await call("worktree.diff", { id: this.id });
    // The diff has the files as they are now, and the verdict above it may be from before an edit. Asking drops it.
    const fresh = job.verdict ? await call("session.get", { id: this.id }) : job;
    if (fresh.verdict !== job.verdict) adopt(fresh);
    const findings = remarks(fresh);
    const comments = fresh.actions.includes("send") ? this.#comments : null;
    await undisturbed(this.#diff);
    redraw(this.#diff, [patch, findings, Boolean(comments), this.#messages], () => {
      const files = parsePatch(patch);
      const lost = comments?.follow(files) ?? [];
      const findingsIn = (/** @type {FilePatch} */ file) => findings.filter(({ path }) => path === file.path);
      this.#files = files.map((file) => new FileDiff(file, findingsIn(file), comments));
      return [
        truncated && h("div", "callout warn", "The diff is too long to show whole. The rest is on its branch."),
        comments && lost.length > 0 && lostComments(lost, comments),
        files.length > 0 ? this.#files.map((file) => file.element) : empty("No changes"),
      ];
    });
  }

  async #loadCache() {
    const turns = await call("web.cache_use", { id: this.id });
    redraw(this.#cache, turns, () => cacheReport(turns));
  }

  /** @param {Logged[]} events */
  #receive(events) {
    const { scrollHeight, scrollTop, clientHeight } = this.element;
    const follows = this.#tab === "steps" && scrollHeight - scrollTop - clientHeight < 80;
    for (const event of events) {
      this.#steps.add(event);
      if (event.type === "prompt" && !this.#task.hasChildNodes())
        fill(this.#task, section("Task", verbatim(event.text)));
    }
    const isNews = (/** @type {Logged} */ { seq }) => seq > (this.#job?.last_seq ?? Infinity);
    if (follows && this.#job && !atRest(this.#job)) this.element.scrollTop = this.element.scrollHeight;
    if (events.some((event) => isNews(event) && ["state", "question", "rested"].includes(event.type))) refresh();
  }

  /** @param {Finding} finding */
  #showFinding(finding) {
    const same = (/** @type {FileDiff} */ file) => file.path === finding.path;
    this.#files.find(same)?.show(finding);
  }

  #write() {
    if (!this.#job) return;
    this.#comments.write(this.#job, () => {
      this.#messages += 1;
      this.update();
    });
  }

  #countComments() {
    const { length } = this.#comments.drafts;
    const send = () => button(`Send ${plural(length, "comment")}`, () => this.#write(), { kind: "primary" });
    redraw(this.#unsent, length, () => length > 0 && send());
  }
}

/**
 * A chat that works in place has a diff without a worktree.
 * @param {Session} job
 */
function hasDiff(job) {
  return !job.discarded && !job.pruned && (!atRest(job) || job.kind !== "run" || Boolean(job.worktree));
}

/**
 * Resolves once drawing an element again would take neither a click nor the keyboard from the user.
 * @param {HTMLElement} element
 * @returns {Promise<void>}
 */
async function undisturbed(element) {
  await afterClick();
  const typing = document.activeElement;
  if (!(typing instanceof HTMLTextAreaElement && element.contains(typing))) return;
  await new Promise((resolve) => typing.addEventListener("blur", resolve, { once: true }));
  // The next field has the focus only after this one has lost it.
  await new Promise((resolve) => setTimeout(resolve));
  await undisturbed(element);
}

/** @param {Session} job */
function heading(job) {
  const { files, insertions, deletions } = job.diffstat;
  const facts = [
    h("span", { title: job.repo }, basename(job.repo)),
    h("span", { className: "mono", title: job.branch ?? "" }, job.id),
    files > 0 && h("span", "", `${plural(files, "file")} `, diffstat(insertions, deletions)),
    h("span", "", `${spent(job)} for ${plural(job.turns, "turn")} on ${job.lane}`),
    h("span", "", moment(job.created_at)),
  ];
  return [
    h("a", { className: "back", href: "#/" }, "← Inbox"),
    job.parent && h("a", { className: "link", href: `#/job/${job.parent}` }, `Part of job ${job.parent}`),
    h("h1", "", job.title || "Untitled"),
    h("div", "job-facts", h("span", "row-facts", badges(job)), facts),
  ];
}
