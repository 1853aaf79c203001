// Says that pxd or pxweb cannot be reached.

import { call } from "./api.js";
import { button, fill, h, inline, redraw } from "./dom.js";
import { jobs, refresh } from "./jobs.js";

const banner = h("div", { className: "banner", role: "alert" });
/** Its place while no dialog is open. */
export const bannerHome = h("div", "", banner);

export function updateBanner() {
  const { failure } = jobs;
  redraw(banner, failure, () => failure && trouble(failure));
  document.body.classList.toggle("cut-off", Boolean(failure));
}

/** A dialog covers the page and takes every click, so the banner goes into the one on top. */
export function placeBanner() {
  const top = Array.from(document.querySelectorAll("dialog[open] > form")).at(-1);
  (top ?? bannerHome).prepend(banner);
}

/** @param {Problem} failure */
function trouble(failure) {
  if (failure.kind !== "not_found") return h("span", "", inWords(failure));
  const words = h("span", "", `${failure.message}. This page goes on when it is back.`);
  const start = () => call("web.start_daemon").then(refresh, (error) => fill(words, inWords(error)));
  return [words, button("Start it", start, { kind: "small" })];
}

/** @param {Problem} problem */
function inWords({ message, hint }) {
  return inline(hint ? `${message}: ${hint}.` : `${message}.`);
}
