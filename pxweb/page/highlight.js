// Colours code. A hunk is a fragment that no parser would accept, so this goes by what most languages share.

/** @typedef {[kind: string, text: string]} Token */

const KEYWORDS = new Set(
  `and as assert async await begin break case catch class const continue crate def default defer del do done dyn elif
  else elsif end enum esac except export extends fi final finally fn for from fun func function go if impl implements
  import in interface is lambda let local loop match mod module mut namespace new not or override package pass private
  protected pub public raise require rescue return self static struct super switch then this throw throws trait try
  type typedef unless unsafe use using val var void when where while with yield`.split(/\s+/),
);
const CONSTANTS = new Set(["true", "false", "null", "nil", "undefined", "True", "False", "None"]);

const SLASHES = String.raw`//.*|/\*[^]*?(?:\*/|$)`;
const DOUBLE = String.raw`"""[^]*?"""|"(?:[^"\\\n]|\\.)*"?`;
const SINGLE = String.raw`'(?:[^'\\\n]|\\.){0,400}'`;
/** In these languages an apostrophe also starts a lifetime or a label. */
const CHARACTER = String.raw`'(?:[^'\\\n]|\\.\w{0,8})'`;
const BACKTICKS = "`[^`]*`";

/** @type {[names: RegExp, comment: string, strings: string[]][]} */
const LANGUAGES = [
  [/\.(rs|c|cc|cpp|cxx|h|hpp|cs|java|kts?|scala|swift|zig|proto|jsonc?)$/, SLASHES, [DOUBLE, CHARACTER]],
  [/\.([cm]?[jt]sx?|go|php|dart|s?css|gradle|vue|svelte)$/, SLASHES, [DOUBLE, SINGLE, BACKTICKS]],
  [/\.(pyi?|rb|sh|bash|zsh|pl|exs?|toml|ya?ml|cmake|mk|tf)$|(Make|Docker|Gem|Rake)file$/, "#.*", [DOUBLE, SINGLE]],
  [/\.(sql|lua|hs)$/, "--.*", [DOUBLE, SINGLE]],
  [/\.(html|xml|svg)$/, "<!--[^]*?(?:-->|$)", [DOUBLE]],
];
/** Longer hunks are generated files, and stay plain. */
const MAX_CHARACTERS = 2_000_000;

/**
 * The tokens of each line of a hunk. Where lines replace as many others, the part that differs is marked too.
 * @param {string} path
 * @param {Line[]} lines
 */
export function highlight(path, lines) {
  const tokens = colour(path, lines);
  const signs = lines.map(({ sign }) => sign).join("");
  for (const { 1: removed, 2: added, index } of signs.matchAll(/(-+)(\+*)/g)) {
    if (removed.length !== added.length) continue;
    for (let at = index; at < index + removed.length; at++) {
      const pair = [lines[at], lines[at + removed.length]];
      const [head, tail] = sharedEnds(pair[0].text, pair[1].text);
      if (head + tail <= pair[0].text.search(/\S/)) continue;
      for (const line of pair) tokens.set(line, mark(tokens.get(line) ?? [], head, line.text.length - tail));
    }
  }
  return tokens;
}

/**
 * The lengths of the whole words that two lines share at their start, and at their end.
 * @param {string} before
 * @param {string} after
 */
function sharedEnds(before, after) {
  const [a, b] = [before, after].map((text) => Array.from(text.match(/\w+|[^]/gu) ?? []));
  const shortest = Math.min(a.length, b.length);
  let head = 0;
  while (head < shortest && a[head] === b[head]) head++;
  let tail = 0;
  while (head + tail < shortest && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  return [a.slice(0, head), a.slice(a.length - tail)].map((words) => words.join("").length);
}

/**
 * @param {Token[]} tokens
 * @param {number} start
 * @param {number} end
 * @returns {Token[]}
 */
function mark(tokens, start, end) {
  let offset = 0;
  return tokens.flatMap(([kind, text]) => {
    const [from, to] = [start, end].map((place) => Math.max(0, place - offset));
    offset += text.length;
    /** @type {Token[]} */
    const parts = [
      [kind, text.slice(0, from)],
      [`${kind} changed`, text.slice(from, to)],
      [kind, text.slice(to)],
    ];
    return parts.filter(([, part]) => part);
  });
}

/**
 * Reads a hunk's old and new sides apart, so that a comment or a string that spans lines keeps its colour.
 * @param {string} path
 * @param {Line[]} lines
 */
function colour(path, lines) {
  /** @type {Map<Line, Token[]>} */
  const tokens = new Map(lines.map((line) => [line, [["", line.text]]]));
  const [, comment, strings] = LANGUAGES.find(([names]) => names.test(path)) ?? [];
  if (!strings) return tokens;
  const pattern = new RegExp(String.raw`(${comment})|(${strings.join("|")})|(\d[\w.]*)|(\w+)(?=(!?\()?)|[^]`, "g");
  for (const side of [lines.filter(({ sign }) => sign !== "+"), lines.filter(({ sign }) => sign !== "-")]) {
    const text = side.map((line) => line.text).join("\n");
    if (text.length > MAX_CHARACTERS) continue;
    const read = tokenise(text, pattern);
    side.forEach((line, index) => tokens.set(line, read[index]));
  }
  return tokens;
}

/**
 * @param {string} text
 * @param {RegExp} pattern
 */
function tokenise(text, pattern) {
  /** @type {Token[][]} */
  const lines = [[]];
  for (const match of text.matchAll(pattern)) {
    const kind = kindOf(match);
    match[0].split("\n").forEach((piece, index) => {
      if (index > 0) lines.push([]);
      const line = lines[lines.length - 1];
      const last = line.at(-1);
      if (last?.[0] === kind) last[1] += piece;
      else line.push([kind, piece]);
    });
  }
  return lines;
}

/** @param {RegExpExecArray} match */
function kindOf([, comment, string, number, word, parenthesis]) {
  if (comment) return "comment";
  if (string) return "string";
  if (number || CONSTANTS.has(word)) return "constant";
  if (KEYWORDS.has(word)) return "keyword";
  if (parenthesis) return "function";
  return word && /^[A-Z]/.test(word) ? "type" : "";
}
