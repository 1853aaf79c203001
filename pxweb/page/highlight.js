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
 * The tokens of each line of a hunk. Its old and new sides are read apart, so that a comment or a string that
 * spans lines keeps its colour.
 * @param {string} path
 * @param {Line[]} lines
 */
export function highlight(path, lines) {
  /** @type {Map<Line, Token[]>} */
  const tokens = new Map();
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
