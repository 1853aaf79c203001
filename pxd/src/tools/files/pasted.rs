//! Catches px's own output, anchors and notices, in text that is about to be written.

use std::collections::HashSet;

use super::lines::Lines;
use crate::anchors::Anchor;

/// In `1st<TAB>` or `20kg<TAB>` these are far more likely data than an anchor.
const SUFFIXES: [&str; 16] =
    ["st", "nd", "rd", "th", "am", "pm", "ms", "ns", "mm", "cm", "km", "kg", "mg", "ml", "px", "pt"];

/// Refuses `new` if it holds such a line, unless the file at `path` already has that very line.
pub fn check(new: &str, path: &str, file: &Lines) -> Result<(), String> {
    let mut suspects = new.lines().filter(|line| anchored(line).is_some() || is_notice(line)).peekable();
    if suspects.peek().is_none() {
        return Ok(());
    }
    let existing: HashSet<&str> = file.text.iter().copied().collect();
    let is_table = path.ends_with(".tsv") || file.text.iter().any(|line| anchored(line).is_some());
    for line in suspects.filter(|line| !existing.contains(line)) {
        let Some((anchor, text)) = anchored(line) else {
            return Err(
                "the new text holds a `[px: ...]` notice, which stands for text that was left out; send the real text"
                    .into(),
            );
        };
        let names = |text: &str| Anchor::new(anchor.index, text) == anchor;
        let is_data = is_table || (SUFFIXES.iter().any(|suffix| anchor.to_string().ends_with(suffix)) && !names(text));
        if !is_data || file.text.get(anchor.index).is_some_and(|line| names(line)) {
            return Err(format!(
                "the new text has a line that starts with the anchor {anchor}; anchors are not part of the file, so send it without them"
            ));
        }
    }
    Ok(())
}

fn anchored(line: &str) -> Option<(Anchor, &str)> {
    let (anchor, rest) = Anchor::split(line)?;
    Some((anchor, rest.strip_prefix('\t')?))
}

fn is_notice(line: &str) -> bool {
    line.trim_start().starts_with("[px: ") || (line.contains("[px: line cut") && line.trim_end().ends_with(']'))
}
