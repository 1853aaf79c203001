//! Helpers for text.

use regex::Regex;

/// The first line of `text`, cut to `max` characters.
pub fn one_line(text: &str, max: usize) -> String {
    let text = text.trim();
    let line: String = text.lines().next().unwrap_or("").chars().take(max).collect();
    if line.len() < text.len() { format!("{} …", line.trim_end()) } else { line }
}

/// Compiles a regular expression that is written in px's source.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("patterns are constants, and tests use each of them")
}
