// What all scenes do.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";

export const pxctl = (...args) => execFileSync(process.env.PXCTL, args, { encoding: "utf8", stdio: "pipe" });
export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const sees = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

/** Presses a button of the open dialog, and waits for the dialog to close. */
export async function confirm(page, name) {
  const pressed = button(page.getByRole("dialog"), name);
  await pressed.click();
  await pressed.waitFor({ state: "detached" });
}

export const row = (page, title) => page.locator(".row", { hasText: title });
export const line = (page, text) => page.locator(".line", { hasText: text });
export const jobTitled = (title) => JSON.parse(pxctl("ls", "--json")).find((job) => job.title.includes(title));
export const killDaemon = () => process.kill(JSON.parse(pxctl("daemon", "status", "--json")).pid, "SIGKILL");

export async function fitsAPhone(page) {
  const widths = await page.locator("html, article, .inbox-list").evaluateAll((all) => all.map((it) => it.scrollWidth));
  assert(Math.max(...widths) <= page.viewportSize().width, "a phone scrolls only down");
}
