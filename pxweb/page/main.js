// Lays out the page, and shows what the address names: `#/`, `#/spend` or `#/job/ID/TAB`.

import { bannerHome, updateBanner } from "./banner.js";
import { toasts } from "./dialog.js";
import { button, fill, h } from "./dom.js";
import { loadDrafts, saveDrafts } from "./drafts.js";
import { Inbox } from "./inbox.js";
import { JobView } from "./job.js";
import { jobs, listeners, refresh } from "./jobs.js";
import { listenForKeys, showKeys } from "./keys.js";
import { logIn } from "./login.js";
import { overview } from "./overview.js";
import { spendView } from "./spend.js";
import { needsUser } from "./standing.js";
import { loadFolders, newTask } from "./task.js";

document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
// A new code in the address of an open page changes only the fragment, which loads nothing by itself.
addEventListener("hashchange", () => location.hash.startsWith("#code=") && location.reload());
await logIn();
await Promise.all([loadDrafts(), loadFolders()]);

const inbox = new Inbox();
const pane = h("main");
const links = { inbox: h("a", { href: "#/" }, "Inbox"), spend: h("a", { href: "#/spend" }, "Spend") };
/** @type {View | undefined} */
let view;

fill(document.body, topBar(), bannerHome, h("div", "panes", inbox.element, pane), toasts);
listeners.add(update);
addEventListener("hashchange", route);
document.addEventListener("visibilitychange", refresh);
listenForKeys({
  j: () => inbox.move(1),
  k: () => inbox.move(-1),
  "]": () => view instanceof JobView && view.moveToFile(1),
  "[": () => view instanceof JobView && view.moveToFile(-1),
  i: () => links.inbox.click(),
  s: () => links.spend.click(),
});
route();
refresh();

function route() {
  const [, page, id = "", tab = ""] = location.hash.split("/");
  const place = page === "spend" || (page === "job" && id) ? page : "inbox";
  if (!(view instanceof JobView && view.id === id)) {
    view?.close?.();
    if (place === "job") view = new JobView(id);
    else view = place === "spend" ? spendView() : overview();
    fill(pane, view.element);
    // With the focus there, the space bar and the arrows scroll the pane.
    view.element.tabIndex = -1;
  }
  document.body.dataset.place = place;
  links.inbox.ariaCurrent = place === "spend" ? null : "page";
  links.spend.ariaCurrent = place === "spend" ? "page" : null;
  inbox.select(id);
  if (view instanceof JobView) view.show(tab);
  view.element.focus({ preventScroll: true });
}

function update() {
  const { failure } = jobs;
  if (failure?.kind === "locked") return location.reload();
  updateBanner();
  saveDrafts();
  const needs = jobs.all?.filter(needsUser).length;
  document.title = needs ? `(${needs}) px` : "px";
  inbox.update();
  return failure ? undefined : view?.update?.();
}

function topBar() {
  const theme = button("◐", switchTheme, { kind: "quiet" });
  Object.assign(theme, { ariaLabel: "Switch between light and dark", title: "Light or dark" }).dataset.key = "t";
  const keys = button("?", showKeys, { kind: "quiet" });
  Object.assign(keys, { ariaLabel: "Keys", title: "Keys" }).dataset.key = "?";
  const brand = h("span", "brand", h("img", { src: "icon.svg", alt: "", width: 22, height: 22 }), "px");
  const nav = h("nav", "", links.inbox, links.spend);
  return h("header", "top", brand, nav, theme, keys, button("New task", newTask, { key: "n" }));
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  localStorage.setItem("theme", style.colorScheme);
}
