//! Helpers for text.

use std::sync::LazyLock;

use regex::Regex;

/// A regular expression that is written in px's source, and compiled at its first use.
pub type Pattern = LazyLock<Regex>;

/// Makes a [`Pattern`] from one or more pieces of text.
macro_rules! pattern {
    ($($piece:literal),+) => {
        std::sync::LazyLock::new(|| regex::Regex::new(concat!($($piece),+)).expect("a pattern in the source is valid"))
    };
}
pub(crate) use pattern;

/// The first line of `text`, cut to `max` characters.
pub fn one_line(text: &str, max: usize) -> String {
    let text = text.trim();
    let line: String = text.lines().next().unwrap_or("").chars().take(max).collect();
    if line.len() < text.len() { format!("{} …", line.trim_end()) } else { line }
}
