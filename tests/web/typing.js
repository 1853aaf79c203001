// Typing never destroys, and nothing typed is lost. tests/suite/web/typing.rs sets these scenes up.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { button, confirm, fitsAPhone, jobTitled, line, pxctl, region, row, sees } from "./user.js";

const CHANGES = /session\.(start|send|cancel|rebase)|worktree\.apply|web\.(discard|apply_all)/;

export async function strayKeys(page) {
  const changes = [];
  page.on("request", (request) => CHANGES.test(request.url()) && changes.push(request.url()));
  await row(page, "Fix add.").click();
  await line(page, "a + b").locator(".code").click();
  await page.keyboard.type("do not");
  assert.equal(await page.getByLabel("Comment on line 2").inputValue(), "do not");

  // Each of these begins with a key that opens a dialog.
  for (const words of ["do not do that\n", "and then\n", "really \t\t \n", "All of it\n"]) {
    await page.getByRole("heading", { name: "Fix add." }).click();
    for (const key of words) await page.keyboard.press(key === "\t" ? "Tab" : key);
    if (await page.getByRole("dialog").count()) await page.keyboard.press("Control+Enter");
    await page.keyboard.press("Escape");
    await page.getByRole("dialog").waitFor({ state: "detached" });
  }

  // On a link that is slow, the form is open before any answer comes.
  await page.route("**/*", () => {});
  await page.keyboard.type("ndo not");
  await page.getByLabel("Budget in dollars").press("Enter");
  assert.equal(await page.getByRole("textbox", { name: "Task" }).inputValue(), "do not");
  await page.keyboard.press("Escape");
  assert.deepEqual(changes, []);
}

export async function undoDiscard(page) {
  await row(page, "Fix add.").click();
  await button(page, "Discard").click();
  await confirm(page, "Discard");
  await sees(row(page, "Fix add."), "discarding");
  await page.reload();
  await button(page, "Undo").click();
  await sees(row(page, "Fix add."), "passed");
  await button(page, "Apply").waitFor();
}

export async function movedLines(page) {
  await row(page, "Fix add.").click();
  await sees(page.locator(".job-heading"), "passed");
  await line(page, "a + b").locator(".gutter").click();
  await page.keyboard.type("Moves down.");

  // The diff has to be drawn again, and waits for the keyboard. The click that ends the wait must not be lost.
  const { id, worktree } = jobTitled("Fix add.");
  const file = join(worktree, "calc.py");
  writeFileSync(file, `# One.\n# Two.\n${readFileSync(file, "utf8").replace("def add(a, b):", "def add(b, a):")}`);
  const reloaded = page.waitForResponse("**/worktree.diff");
  pxctl("show", id);
  await reloaded;
  await line(page, "def add(a, b):").locator(".gutter").click({ delay: 50 });
  await page.keyboard.type("Goes away.");
  await page.keyboard.press("Escape");

  await line(page, "# Two.").waitFor();
  assert.equal(await page.getByLabel("Comment on line 4").inputValue(), "Moves down.");
  const lost = region(page, "Comments on lines that have changed");
  assert.equal(await lost.getByRole("textbox").inputValue(), "Goes away.");
  await button(page, "Send 2 comments").click();
  await confirm(page, "Send");
}

const FORM = {
  Task: "Fix add in the shop.",
  Repository: "~/shop",
  "Budget in dollars": "0.25",
  "Verify command": "true",
};

async function hasTheWholeForm(page) {
  await page.keyboard.press("n");
  const form = page.getByRole("dialog");
  for (const [label, value] of Object.entries(FORM)) assert.equal(await form.getByLabel(label).inputValue(), value);
  assert(await form.getByLabel("Apply it if it passes").isChecked());
}

export async function draftATask(page) {
  await page.keyboard.press("n");
  const form = page.getByRole("dialog");
  for (const [label, value] of Object.entries(FORM)) await form.getByLabel(label).fill(value);
  const saved = page.waitForResponse((answer) => answer.request().postData()?.includes('"apply":true'));
  await form.getByLabel("Apply it if it passes").check();
  await saved;
  await page.keyboard.press("Escape");
  await hasTheWholeForm(page);
  await page.reload();
  await sees(page, "No jobs yet");
  await hasTheWholeForm(page);

  pxctl("daemon", "stop");
  await button(form, "Start it").click();
  await page.getByText("pxd is not running").waitFor({ state: "detached" });
}

/** Played on another `pxctl web`, at another port. */
export async function queueTheDraft(page) {
  await hasTheWholeForm(page);
  await confirm(page, "Queue it");
  await page.keyboard.press("n");
  assert.equal(await page.getByRole("textbox", { name: "Task" }).inputValue(), "");
}

export async function planAGoal(page) {
  await page.setViewportSize({ width: 375, height: 700 });
  await page.keyboard.press("n");
  await page.getByRole("textbox", { name: "Task", exact: true }).fill("Mend the sums.");
  const saved = page.waitForResponse((answer) => /"planner":"\w/.test(answer.request().postData() ?? ""));
  await button(page, "Plan it as a goal").click();
  await saved;
  await button(page, "Queue it").click();
  await sees(page.getByRole("alert"), "still being written");

  await page.reload();
  await page.getByRole("complementary", { name: "Inbox" }).waitFor();
  await page.keyboard.press("n");
  await sees(page, "The planner is reading");
  writeFileSync(process.env.GO, "");
  const plan = page.getByRole("textbox", { name: "Plan." });
  await plan.waitFor();
  await plan.fill((await plan.inputValue()).replace("Flip the sign.", "Flip the sign, and nothing else."));
  await fitsAPhone(page);
  await confirm(page, "Queue it");
  await sees(page.locator(".job-heading"), "passed");
}
