// The model's Markdown. pxweb parses it into pieces that cannot hold HTML or a link.

import { call } from "./api.js";
import { fill, h } from "./dom.js";

/** @type {Map<string, Piece[]>} So that drawing a text again does not flicker. */
const parsed = new Map();
const MAX_PARSED = 200;

/**
 * It is plain text until pxweb has answered.
 * @param {string} text
 */
export function prose(text) {
  const known = parsed.get(text);
  const element = h("div", "prose", known ? build(known) : h("p", "", text));
  if (!known) parse(text).then((pieces) => pieces && fill(element, build(pieces)));
  return element;
}

/** @param {string} text */
async function parse(text) {
  const pieces = await call("web.markdown", { text }).catch(() => null);
  if (parsed.size >= MAX_PARSED) parsed.clear();
  if (pieces) parsed.set(text, pieces);
  return pieces;
}

/** @param {Piece[]} pieces */
function build(pieces) {
  const root = document.createDocumentFragment();
  /** @type {ParentNode} */
  let parent = root;
  for (const piece of pieces) {
    if (piece === "close") parent = parent.parentNode ?? root;
    else if ("text" in piece) parent.append(piece.text);
    else parent = parent.appendChild("count" in piece ? h("ol", { start: piece.count }) : h(piece.open));
  }
  return root;
}
