//! What is done to any output, whoever wrote it.

use std::borrow::Cow;
use std::path::Path;

use px_base::text::{Pattern, pattern};

static ESCAPE: Pattern = pattern!(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])?|\x00");

/// Keeps the head and the tail of `text` within `max_bytes`, and says how much is missing between them.
/// The notice is given even where it alone is too long.
pub fn cap(text: &str, max_bytes: usize) -> Cow<'_, str> {
    cap_noting(text, max_bytes, "")
}

pub(super) fn cap_noting<'a>(text: &'a str, max_bytes: usize, note: &str) -> Cow<'a, str> {
    if text.len() <= max_bytes {
        return Cow::Borrowed(text);
    }
    let notice = |bytes: usize| format!("[px: {bytes} bytes left out{note}]\n");
    let half = max_bytes.saturating_sub(notice(text.len()).len() + 1) / 2;
    let head = &text[..text.floor_char_boundary(half)];
    let tail = &text[text.ceil_char_boundary(text.len() - half)..];
    // Whole lines read better, unless that gives up most of the room.
    let head = head.rfind('\n').filter(|end| *end >= half / 2).map_or(head, |end| &head[..=end]);
    let tail = tail.find('\n').filter(|end| *end < half / 2).map_or(tail, |end| &tail[end + 1..]);
    let gap = if head.is_empty() || head.ends_with('\n') { "" } else { "\n" };
    Cow::Owned(format!("{head}{gap}{}{tail}", notice(text.len() - head.len() - tail.len())))
}

/// The text as a terminal would leave it: no escape sequences, no NUL, and only the last state of a progress line.
pub fn clean(text: &str) -> String {
    let plain = ESCAPE.replace_all(text, "");
    if !plain.contains('\r') {
        return plain.into_owned();
    }
    let lines = plain.split('\n').map(|line| line.rsplit('\r').find(|state| !state.is_empty()).unwrap_or_default());
    lines.collect::<Vec<_>>().join("\n")
}

/// A project's folder, as it was given and as tools that resolve links print it.
pub struct Root(Vec<String>);

impl Root {
    pub fn new(path: &Path) -> Root {
        let spellings = [path.canonicalize().ok(), Some(path.to_owned())];
        let spellings = spellings.iter().flatten().filter(|path| path.is_absolute() && path.parent().is_some());
        let mut prefixes: Vec<_> =
            spellings.map(|path| format!("{}/", path.to_string_lossy().trim_end_matches('/'))).collect();
        prefixes.dedup();
        Root(prefixes)
    }

    /// Makes the paths in `text` relative.
    pub fn strip(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, prefix| without_prefix(&text, prefix))
    }
}

/// Removes `prefix` wherever a path or a `file://` address starts with it.
fn without_prefix(text: &str, prefix: &str) -> String {
    let is_in_a_path = |c: char| c.is_alphanumeric() || "_./-".contains(c);
    let mut kept = String::with_capacity(text.len());
    let mut copied = 0;
    for (at, _) in text.match_indices(prefix) {
        let before = text[..at].strip_suffix("file://").unwrap_or(&text[..at]);
        if !before.ends_with(is_in_a_path) {
            kept += &text[copied.min(before.len())..before.len()];
            copied = at + prefix.len();
        }
    }
    kept + &text[copied..]
}
