// node play.js SCENE FILE: opens FILE in Chromium, as `pxctl web` would, and plays a scene on the page.

import assert from "node:assert/strict";
import { existsSync, mkdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

import * as scenes from "./scenes.js";

const [scene, file] = process.argv.slice(2);
// The headless shell takes far less time to start.
const programs = process.env.PATH.split(delimiter).flatMap((folder) =>
  ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)),
);
const executablePath = programs.find((program) => existsSync(program));
assert(executablePath, "these tests need Chromium on PATH");

// A profile on disk, so that a scene can see what the browser stores.
const profile = join(process.env.HOME, "profile");
mkdirSync(profile, { recursive: true });
const browser = await chromium.launchPersistentContext(profile, {
  executablePath,
  args: ["--disable-gpu", "--disable-quic", "--disable-sync"],
  // Far from the daemon's zone, on which no figure may depend.
  timezoneId: "Pacific/Kiritimati",
  viewport: { width: 1280, height: 800 },
});
browser.setDefaultTimeout(60_000);
const [page] = browser.pages();

const faults = [];
page.on("pageerror", (error) => faults.push(error.stack));
page.on("console", (message) => /Content Security Policy/i.test(message.text()) && faults.push(message.text()));
const origins = new Set();
browser.on("request", (request) => request.url().startsWith("file:") || origins.add(new URL(request.url()).origin));

try {
  await page.goto(pathToFileURL(file).href);
  await page.getByRole("complementary", { name: "Inbox" }).waitFor();
  await new Map(Object.entries(scenes)).get(scene)(page, { file, profile });
  assert.deepEqual(faults, []);
  assert.equal(origins.size, 1, `the page loads only from its own server: ${[...origins]}`);
} catch (error) {
  console.error(
    faults,
    await page
      .locator("body")
      .innerText()
      .then(
        (text) => text.slice(0, 4000),
        () => "",
      ),
  );
  throw error;
} finally {
  await browser.close();
}
