//! Describes a change to a file for the person who is watching.

use std::time::Duration;

use px_proto::FileChange;
use similar::{DiffTag, TextDiff};

use super::place::Place;
use crate::tools::result::ToolResult;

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

fn capped(text: String) -> String {
    if text.len() <= MAX_BYTES {
        return text;
    }
    let head = &text[..text.floor_char_boundary(MAX_BYTES)];
    format!("{}\n[px: the rest is left out]\n", head.rsplit_once('\n').map_or(head, |(lines, _)| lines))
}
