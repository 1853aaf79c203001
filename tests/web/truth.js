// What the page shows is what the daemon knows. tests/suite/web/truth.rs sets these scenes up.

import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { join } from "node:path";

import { button, confirm, fitsAPhone, jobTitled, killDaemon, line, pxctl, region, row, sees } from "./user.js";

export async function reasons(page) {
  await page.setViewportSize({ width: 375, height: 700 });
  const back = () => page.getByRole("link", { name: "← Inbox" }).click();
  await sees(row(page, "Break it."), "A verify command that passed now fails");
  await sees(row(page, "Ask me."), "Which add?");
  await sees(row(page, "Never begin."), "It was cancelled before it began");
  await fitsAPhone(page);

  await row(page, "Break it.").click();
  await sees(page.locator(".callout pre"), "PELICAN");
  await sees(region(page, "Attempts"), "Attempt 2");
  await fitsAPhone(page);
  await back();

  await row(page, "Ask me.").click();
  await sees(region(page, "Question"), "Which add?");
  await page.getByLabel("Your answer").fill("The one in calc.py.");
  await page.reload();
  assert.equal(await page.getByLabel("Your answer").inputValue(), "The one in calc.py.");
  await fitsAPhone(page);
  await button(page, "Send the answer").click();
  const steps = page.getByRole("list", { name: "Steps" });
  await sees(steps, "The one in calc.py.");
  await sees(steps, "Which add?");
  await sees(page.locator(".job-heading"), "passed");
  await back();

  await row(page, "Never begin.").click();
  await button(page, "Continue").click();
  await sees(steps, "Tests failed");
}

export async function textAsItIs(page) {
  const shown = async (word) => {
    await page.getByRole("searchbox").fill(word);
    return page.locator(".row-title").allTextContents();
  };
  await row(page, "Write a note.").waitFor();
  assert.deepEqual(await shown("proven"), ["Work out 2**8 + 2**16 …"]);
  assert.deepEqual(await shown("finding"), ["Work out 2**8 + 2**16 …"]);
  assert.deepEqual(await shown("unproven"), ["Write a note."]);

  await row(page, "Write a note.").click();
  await sees(page.locator(".file", { hasText: "note.txt" }), "line endings differ");
  assert.equal(await page.locator(".line.plus .code").first().getAttribute("data-ending"), "CRLF");

  await shown("");
  await row(page, "Work out").click();
  await region(page, "Summary").getByRole("listitem").getByRole("strong").waitFor();
  await sees(region(page, "Summary"), "It is 2**8 + 2**16.");
  assert.equal(await region(page, "Task").locator("p").textContent(), "Work out 2**8 + 2**16\n```not a fence\n`a`");

  // An edit by hand: the code that no test has seen loses the old verdict.
  await row(page, "Write a note.").click();
  appendFileSync(join(jobTitled("Work out").worktree, "calc.py"), "# By hand.\n");
  await row(page, "Work out").click();
  await line(page, "# By hand.").waitFor();
  await sees(page.locator(".job-heading"), "not tested");
  assert.deepEqual(await page.locator(".job-heading .badge").allTextContents(), ["not tested"]);
}

export async function goal(page) {
  await page.setViewportSize({ width: 375, height: 700 });
  await row(page, "Limits").filter({ hasText: "untested line" }).filter({ hasText: "1 of 1 steps" }).click();
  await sees(region(page, "Plan"), "merged");
  const [{ path, line: number, message }] = jobTitled("Limits").proof.untested;
  await button(region(page, "Findings"), `${path}:${number}`).click();
  await sees(page.locator(".cursor", { has: page.locator(`[data-after="${number}"]`) }).getByRole("note"), message);
  await fitsAPhone(page);

  await region(page, "Plan").getByRole("link", { name: "clamp" }).click();
  await page.getByRole("link", { name: "Part of job" }).waitFor();
  assert.equal(await page.locator(".toolbar button").count(), 0);
}

export async function figures(page) {
  const figure = (name) => page.locator(".figures .card", { hasText: name }).locator("dd").textContent();
  const { id } = jobTitled("Fix add.");
  await row(page, "Fix add.").click();
  await sees(page.locator(".job-heading"), pxctl("show", id).match(/\$[\d.]+ for \d+ turns/)[0]);

  await page.keyboard.press("3");
  const cache = pxctl("cache", id);
  const [rate, spent, saved] = [await figure("cached"), await figure("Spent"), await figure("Saved")];
  assert(cache.includes(`Hit rate ${rate} over the session. Spent ${spent}; the cache saved ${saved}.`), cache);
  await sees(page.getByRole("list", { name: "Misses" }), cache.match(/[\d,]+ tokens paid for again \(\$.*/)[0]);

  await page.keyboard.press("s");
  await page.getByRole("group", { name: "Spend by day" }).waitFor();
  const cost = pxctl("cost", "--since", "30d");
  assert(cost.startsWith(`${await figure("Spent")} for ${await figure("Requests")} calls`), cost);
  assert(cost.includes(`hit rate ${await figure("cached")}; the cache saved ${await figure("Saved")}`), cost);
}

export async function cutQueue(page) {
  const queue = region(page, "Merge queue");
  await button(page, "Apply all").click();
  await sees(page.getByRole("dialog"), "repo: main");
  await confirm(page, "Apply");
  await page.reload();
  await sees(queue, "Applying 2 jobs: 1 done");
  killDaemon();
  await sees(queue, "What was applied will show when pxd is back");
  await button(page, "Start it").click();
  await sees(queue, "Applied 1 job to main, and left 1");
  await sees(queue, "The queue was cut short");
}
