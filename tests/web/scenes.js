// What a user does on the page. tests/suite/web.rs sets each scene up, and plays the model.

import assert from "node:assert/strict";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { button, confirm, fitsAPhone, killDaemon, pxctl, region, row, sees } from "./user.js";

export * from "./truth.js";
export * from "./typing.js";

export async function review(page) {
  await sees(page, "No jobs yet");
  await page.keyboard.press("n");
  await page.getByRole("textbox", { name: "Task" }).fill("Fix add.\nIt subtracts.");
  const repository = page.getByRole("combobox", { name: "Repository" });
  const here = await repository.inputValue();
  await repository.fill(process.env.HOME);
  await button(page, "Queue it").click();
  await sees(page.getByRole("dialog").getByRole("alert"), "git repository");
  await repository.fill(here);
  await confirm(page, "Queue it");

  // The model's second step waits for this file, so what is on the page now arrived while it ran.
  await sees(page.getByRole("list", { name: "Steps" }), "Looking first.");
  await sees(region(page, "At work"), "Fix add.");
  writeFileSync(process.env.GO, "");
  await sees(region(page, "Ready to apply"), "Fix add.");

  await page.keyboard.press("1");
  await sees(region(page, "Task"), "It subtracts.");
  await sees(region(page, "Summary"), "Flipped the sign in add.");
  await sees(region(page, "Tests"), "test_add");
  await sees(region(page, "Tests"), "Fails on the old code, and passes on the new.");
  await sees(page.locator(".line.plus .keyword"), "return");
  await button(region(page, "Findings"), "calc.py:2").click();
  await sees(page.locator(".cursor", { hasText: "# TODO" }).getByRole("note"), "stub");

  await page.locator(".line.plus .gutter").first().click();
  await page.keyboard.type("Take this out.");
  for (const key of ["Escape", "ArrowUp", "c"]) await page.keyboard.press(key);
  await page.keyboard.type("Good riddance.");
  await page.reload();
  await button(page, "Send 2 comments").click();
  await confirm(page, "Send");
  await page.getByRole("listitem").filter({ hasText: "Ended" }).nth(1).waitFor();

  await page.keyboard.press("3");
  await page.getByRole("img", { name: /^Turn 7: [\d,]+ hit, [\d,]+ missed/ }).waitFor();

  await page.setViewportSize({ width: 375, height: 700 });
  await page.getByRole("link", { name: "Changes" }).click();
  await sees(page.locator(".line.plus"), "a + b");
  await fitsAPhone(page);
  await button(page, "Apply").click();
  await page.getByRole("dialog", { name: "Apply to main" }).waitFor();
  await page.getByLabel("Commit message").fill("Add, and do not subtract");
  await confirm(page, "Apply");
  await page.getByRole("link", { name: "← Inbox" }).click();
  await sees(region(page, "Done"), "applied");

  await page.getByRole("link", { name: "Spend" }).click();
  await page.getByRole("img", { name: /\$0\.\d+ for \d+ requests/ }).waitFor();
}

export async function landing(page) {
  await sees(page, "8 jobs ready to apply");
  await button(page, "Apply all").click();
  await confirm(page, "Apply");
  const queue = region(page, "Merge queue");
  await sees(queue, "Applied 6 jobs to main, and left 2");
  await page.reload();
  await sees(queue.getByRole("listitem").filter({ hasText: "Task 3." }), "shared");
  await sees(queue, "Task 5.");
  await button(queue, "Dismiss").click();

  // One is rebased by hand, and the other is repaired by the queue.
  await row(region(page, "Needs a look"), "Task 3.").filter({ hasText: "conflicts" }).click();
  await button(page, "Rebase").click();
  await confirm(page, "Rebase");
  await sees(region(page, "Ready to apply"), "Task 3.");
  await sees(page.locator(".said", { hasText: "has been rebased" }), /^px, /);
  await page.keyboard.press("A");
  await confirm(page, "Apply");
  await button(queue, "Repair 1 job and apply").click();
  await sees(queue.getByRole("list", { name: "Repairs" }), "Task 5.");
  await page.keyboard.press("i");
  await sees(page, "All caught up");
}

export async function control(page) {
  await sees(region(page, "Waiting for you"), "elsewhere");
  assert.equal(await page.title(), "(1) px");
  await page.keyboard.press("j");
  await sees(page.locator(".callout"), "git stash");
  await button(page, "Deny").click();
  await sees(region(page, "Done"), "Tidy up.");

  await page.keyboard.press("k");
  await page.getByRole("heading", { name: "Fix add." }).waitFor();
  await page.keyboard.press("2");
  await sees(page, "One edit.");

  // The page neither starts a daemon that was stopped, nor needs a reload when one is back.
  pxctl("daemon", "stop");
  await sees(page, "pxd is not running");
  assert.throws(() => pxctl("daemon", "status"), /not running/);
  await button(page, "Start it").click();
  await page.getByText("pxd is not running").waitFor({ state: "detached" });
  killDaemon();
  await sees(page, "pxd is not running");
  pxctl("daemon", "start");
  await page.getByText("pxd is not running").waitFor({ state: "detached" });

  await page.keyboard.press("x");
  await confirm(page, "Stop it");
  await sees(page.getByRole("list", { name: "Steps" }), "stopped: cancelled");
  assert.equal(await page.getByText("One edit.").count(), 1);
  await button(page, "Discard").click();
  await confirm(page, "Discard");
  await sees(region(page, "Done"), "discarded");
  await sees(page.locator(".callout"), /git switch -c \w+ refs\/px\/saved\//);
  assert.equal(await page.locator(".toolbar button").count(), 0);
  await button(page, "Start a task from its work").click();
  assert.match(await page.getByLabel("Start from").inputValue(), /^refs\/px\/saved\//);
  await page.keyboard.press("Escape");

  await page.goto(new URL("#/job/nonesuch", page.url()).href);
  await sees(page.getByRole("main").getByRole("alert"), "nonesuch");
  await page.goto(new URL("/nonesuch", page.url()).href);
  await page.getByRole("link", { name: new URL(page.url()).origin }).waitFor();
}

export async function hostile(page) {
  const markup = "<img src=x onerror=document.title='pwned'>";
  await page.getByRole("link", { name: markup }).click();
  for (const name of ["Task", "Summary"]) await sees(region(page, name), markup);
  await sees(page.locator(".path"), '<img src=x onerror=alert(1)> "é".js');
  await sees(page.locator(".line.plus"), markup);
  await sees(page.locator(".line.plus"), "// U+202Eeurt");
  assert.equal(await page.locator(".file").count(), 2);
  await page.keyboard.press("2");
  await page.locator(".call summary").first().click();
  await sees(page.locator(".call pre"), markup);
  await page.keyboard.press("a");
  await page.getByRole("dialog").waitFor();
  assert.equal(await page.locator(":is(.panes, dialog) :is(img, script, a:not([href^='#/']))").count(), 0);
  assert.equal(await page.title(), "px");
}

export async function large(page) {
  const timed = async (what, steps) => {
    const start = performance.now();
    await steps();
    console.log(`${what}: ${Math.round(performance.now() - start)} ms`);
  };
  const rows = page.locator(".row");
  await timed("load 1,000 jobs", async () => {
    await page.reload();
    await rows.nth(999).waitFor({ state: "attached" });
  });
  await page.keyboard.press("/");
  await timed("filter them", async () => {
    await page.keyboard.insertText("table");
    assert.equal(await rows.count(), 1);
  });
  await timed("open a diff of 10,000 lines", async () => {
    await page.keyboard.press("Enter");
    await page.locator(".line", { hasText: "value_1 = str(1)" }).waitFor();
  });
  // The browser's own search finds a line that is not drawn yet.
  assert(await page.locator("article").evaluate((job) => job.textContent.includes("value_5000 = ")));
  await timed("go to its end", async () => {
    await page.locator(".block").last().scrollIntoViewIfNeeded();
    await page.locator(".line", { hasText: "value_10000 = " }).waitFor();
  });
  assert((await page.locator(".line").count()) < 1000);
}

export async function login(page, { file, profile }) {
  const token = (await page.waitForRequest("**/session.list")).headers().authorization.replace("Bearer ", "");
  assert.doesNotMatch(page.url(), /code/);
  await page.reload();
  await sees(page, "No jobs yet");
  const tab = await page.context().newPage();
  await tab.goto(page.url());
  await sees(tab, "No jobs yet");

  const code = () => readFileSync(file, "utf8").match(/#code=(\w+)/)[1];
  const stranger = await page.context().browser().newPage();
  await stranger.goto(page.url());
  await stranger.getByLabel("Code").fill("1234");
  await button(stranger, "Open").click();
  await sees(stranger, "that code is wrong");
  await stranger.getByLabel("Code").fill(code().replace(/.{4}\B/g, "$&-"));
  await button(stranger, "Open").click();
  await sees(stranger, "No jobs yet");

  await page.context().close();
  const files = readdirSync(profile, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const stored = Buffer.concat(files.map((entry) => readFileSync(join(entry.parentPath, entry.name))));
  const isStored = (text) => ["utf8", "utf16le"].some((encoding) => stored.includes(text, 0, encoding));
  assert(isStored(new URL(page.url()).host), "the profile has a history");
  assert(!isStored(token) && !isStored(code()));
}
