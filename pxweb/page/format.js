// Numbers, times and names as a person reads them.

/**
 * As pxctl writes it: with enough places that an amount which is not zero never looks like zero.
 * @param {number} usd
 */
export function money(usd) {
  const nanos = Math.round(usd * 1e9);
  if (nanos >= 1e9 || nanos % 1e7 === 0) return `$${usd.toFixed(2)}`;
  if (nanos >= 1e5) return `$${usd.toFixed(4)}`;
  return `$${usd.toFixed(nanos >= 1e3 ? 6 : 9)}`;
}

/**
 * A `+` says that some calls have no known price.
 * @param {{ usd: number, unpriced_calls: number }} totals
 */
export function spent(totals) {
  return money(totals.usd) + (totals.unpriced_calls > 0 ? "+" : "");
}

/** @param {number} number */
export function count(number) {
  return number.toLocaleString("en");
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function plural(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - time) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes / 1440)}d`;
}

/** @param {number} time */
export function moment(time) {
  return new Date(time).toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
}

/** @param {string} path */
export function basename(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/**
 * One of the API's words, such as `debug_print`.
 * @param {string} word
 */
export function spaced(word) {
  return word.replaceAll("_", " ");
}
