// Reads a patch in git's format.

/**
 * @param {string} patch
 * @returns {FilePatch[]}
 */
export function parsePatch(patch) {
  return patch
    .split(/(?<=^|\n)diff --git /)
    .filter(Boolean)
    .map(parseFile);
}

/** @param {string} text */
function parseFile(text) {
  const [head, ...hunks] = text.split("\n@@ ");
  const [names, ...headers] = head.split("\n");
  /** @param {string} start */
  const header = (start) => headers.find((line) => line.startsWith(start))?.slice(start.length);
  const oldName = header("rename from ");
  const newName = header("rename to ") ?? header("copy to ");
  const notes = [
    header("new file mode") && "new",
    header("deleted file mode") && "deleted",
    oldName && `renamed from ${unquote(oldName)}`,
    header("new mode ") && `mode ${header("old mode ")} → ${header("new mode ")}`,
    (header("Binary files") ?? header("GIT binary patch")) !== undefined && "binary",
  ];
  // Without a rename, the first line has one name twice, so its second half is the name, spaces and all.
  const path = newName ? unquote(newName) : unquote(names.slice((names.length + 1) / 2)).slice("b/".length);
  return { path, notes: notes.filter((note) => typeof note === "string"), hunks: hunks.map(parseHunk) };
}

/**
 * @param {string} text
 * @returns {Hunk}
 */
function parseHunk(text) {
  const [header, ...rows] = text.split("\n");
  let before = Number(header.match(/-(\d+)/)?.[1]);
  let after = Number(header.match(/\+(\d+)/)?.[1]);
  /** @type {Line[]} */
  const lines = [];
  for (const row of rows) {
    const sign = row[0];
    if (sign === "\\" && lines.length > 0) lines[lines.length - 1].unterminated = true;
    if (sign !== " " && sign !== "+" && sign !== "-") continue;
    const numbers = { before: sign === "+" ? null : before++, after: sign === "-" ? null : after++ };
    lines.push({ sign, text: row.slice(1).replace(/\r$/, ""), crlf: row.endsWith("\r"), ...numbers });
  }
  lines.forEach((line, index) => Object.assign(line, { above: lines[index - 1]?.text, below: lines[index + 1]?.text }));
  return { header: `@@ ${header}`, lines };
}

/** @type {Record<string, string>} */
const ESCAPES = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

/**
 * Git writes an unusual name as a C string, with bytes above ASCII in octal.
 * @param {string} name
 */
function unquote(name) {
  if (!name.startsWith('"')) return name;
  return name.slice(1, -1).replace(/((?:\\[0-7]{3})+)|\\(.)/g, (_, /** @type {string} */ octal, letter) => {
    if (!octal) return ESCAPES[letter] ?? letter;
    const bytes = octal
      .split("\\")
      .slice(1)
      .map((digits) => parseInt(digits, 8));
    return new TextDecoder().decode(new Uint8Array(bytes));
  });
}
