//! Describes a change to a file: its diff for the person who is watching, and any broken syntax for the model.

use std::time::Duration;

use px_proto::FileChange;
use similar::{DiffTag, TextDiff};

use super::place::Place;
use crate::tools::result::ToolResult;
use px_base::text::one_line;
use px_ecosystems::source::syntax_error;

const CONTEXT: usize = 3;
const MAX_BYTES: usize = 32_000;
/// After this, the diff is still right but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(100);

/// A success that tells the model `text`. `before` is None for a new file.
pub fn outcome(text: String, place: &Place, before: Option<&str>, after: &str) -> ToolResult {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(before.unwrap_or_default(), after);
    let changes = || diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal);
    let added: usize = changes().map(|op| op.new_range().len()).sum();
    let removed: usize = changes().map(|op| op.old_range().len()).sum();

    let shown: Vec<_> = diff.grouped_ops(CONTEXT).into_iter().flatten().collect();
    let lines = || shown.iter().flat_map(|op| diff.iter_changes(op));
    let change = FileChange {
        path: place.path(),
        diff: capped(diff.unified_diff().context_radius(CONTEXT).to_string()),
        old_text: before
            .map(|_| capped(lines().filter(|line| line.old_index().is_some()).map(|line| line.value()).collect())),
        new_text: capped(lines().filter(|line| line.new_index().is_some()).map(|line| line.value()).collect()),
    };
    ToolResult { change: Some(change), ..ToolResult::ok(text, format!("+{added} -{removed}")) }
}

/// A line to add to the result if the change has broken the file's syntax. A file that px could not parse before
/// either may be in a dialect that it does not know.
pub fn syntax_warning(name: &str, before: &str, after: &str) -> String {
    let Some(line) = syntax_error(name, after).filter(|_| syntax_error(name, before).is_none()) else {
        return String::new();
    };
    let text = one_line(after.lines().nth(line.saturating_sub(1)).unwrap_or_default(), 80);
    format!("\n[px: {name} was saved, and now has a syntax error at line {line}: {text}]")
}

fn capped(text: String) -> String {
    if text.len() <= MAX_BYTES {
        return text;
    }
    let head = &text[..text.floor_char_boundary(MAX_BYTES)];
    format!("{}\n[px: the rest is left out]\n", head.rsplit_once('\n').map_or(head, |(lines, _)| lines))
}
