//! Helpers for text.

use std::sync::LazyLock;

use regex::Regex;

/// A regular expression that is written in px's source, and compiled at its first use.
pub type Pattern = LazyLock<Regex>;

/// Makes a [`Pattern`] from one or more pieces of text. `\w` covers all of Unicode, which takes much memory in
/// every thread, so the patterns that each run needs, such as those for paths, do without it.
#[macro_export]
macro_rules! pattern {
    ($($piece:literal),+) => {
        std::sync::LazyLock::new(|| regex::Regex::new(concat!($($piece),+)).expect("a pattern in the source is valid"))
    };
}
pub use pattern;

/// The first line of `text`, cut to `max` characters.
pub fn one_line(text: &str, max: usize) -> String {
    let text = text.trim();
    let line: String = text.lines().next().unwrap_or("").chars().take(max).collect();
    if line.len() < text.len() { format!("{} …", line.trim_end()) } else { line }
}
