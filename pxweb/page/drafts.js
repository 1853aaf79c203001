// What the user has typed and not sent. pxweb keeps it, and this tab does until pxweb has it.

import { call } from "./api.js";

const UNSAVED = "unsaved drafts";

/** @type {Record<string, unknown>} */
let drafts = {};
/** @type {Record<string, unknown>} */
const unsaved = JSON.parse(sessionStorage.getItem(UNSAVED) ?? "{}");
let saving = false;

export async function loadDrafts() {
  drafts = { ...(await call("web.drafts").catch(() => ({}))), ...unsaved };
  saveDrafts();
}

/**
 * @template Value
 * @param {string} name
 * @param {Value} blank What a draft that does not exist reads as.
 * @returns {Value}
 */
export function getDraft(name, blank) {
  return /** @type {Value} */ (drafts[name] ?? blank);
}

/**
 * @param {string} name
 * @param {unknown} value Null deletes the draft.
 */
export function setDraft(name, value) {
  drafts[name] = value;
  unsaved[name] = structuredClone(value);
  keepInTab();
  saveDrafts();
}

/** Sends pxweb what it lacks, one call at a time so that an old value never overtakes a new one. */
export async function saveDrafts() {
  if (saving) return;
  saving = true;
  let isOutdated = false;
  for (const [name, value] of Object.entries(unsaved)) {
    try {
      await call("web.save_draft", { name, value });
    } catch {
      // It stays in this tab, and is sent again with the next look at the jobs.
      continue;
    }
    if (unsaved[name] === value) delete unsaved[name];
    else isOutdated = true;
    keepInTab();
  }
  saving = false;
  if (isOutdated) await saveDrafts();
}

function keepInTab() {
  try {
    sessionStorage.setItem(UNSAVED, JSON.stringify(unsaved));
  } catch {
    // The browser has no room. The draft is still in memory, and on its way to pxweb.
  }
}
