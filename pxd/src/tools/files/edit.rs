//! Applies one reply's edits to one file, together or not at all.
//!
//! Anchors all refer to the file as it was before the reply. An `old_string` is looked for in the
//! text that the edits before it have left.

use std::collections::HashSet;

use super::document::Document;
use super::lines::Lines;
use super::listing::{Listing, joined};
use super::place::{Files, Place};
use super::revision::{MAX_PLACES, Objection, Revision, splices};
use super::{change, edit_file, edit_lines, read_file};
use crate::anchors::{Seen, Showing, Version, carry};
use crate::tools::result::ToolResult;
use crate::tools::tool::{Change, Edit};

/// How many of the new lines a success shows, for each place.
const MAX_NEW_LINES: usize = 40;
const MAX_REFUSED_LINES: usize = 200;

pub fn edit(files: &Files, edits: &[Edit], seen: &Seen) -> Result<Vec<ToolResult>, String> {
    let Some(first) = edits.first() else { return Ok(Vec::new()) };
    let place = files.to_write(&first.path)?;
    let document = Document::decode(files, &place, &read_file::load(files, &place)?)?;
    let text = &document.text;
    let original = Lines::new(text);
    let version = Version::of(text);
    let view = seen.view(&place.name, version, &original.text);

    let mut revisions: Vec<Revision> = Vec::new();
    let mut objections = Vec::new();
    for edit in edits {
        let current = revisions.last().map(|revision| Lines::new(&revision.text));
        let current = current.as_ref().unwrap_or(&original);
        let revision = match &edit.change {
            Ok(Change::Lines(args)) => edit_lines::Replacement::resolve(args, &place.name, &original, &view)
                .and_then(|edit| edit.apply(current, &revisions)),
            Ok(Change::Text(args)) => edit_file::apply_all(args, &place.name, current, &original),
            Err(malformed) => Err(malformed.clone().into()),
        };
        objections.push(revision.map(|revision| revisions.push(revision)).err());
    }
    if objections.iter().any(Option::is_some) {
        return Ok(objections.into_iter().map(|objection| refusal(objection, &place, &original, version)).collect());
    }

    let result = revisions.last().map_or(text, |revision| &revision.text);
    if result == text {
        return Ok(vec![ToolResult::ok("nothing changed: the file already has this text", "no change"); edits.len()]);
    }
    document.save(&place, result)?;
    Ok(successes(&place, text, version, &revisions))
}

fn refusal(objection: Option<Objection>, place: &Place, lines: &Lines, version: Version) -> ToolResult {
    let Some(Objection { why, show, settles }) = objection else {
        return ToolResult::error(
            "not applied, as another edit to this file in the same reply failed; send them all again",
        );
    };
    let mut listing = Listing::new(lines);
    joined(show).into_iter().for_each(|range| listing.show_ends(range, MAX_REFUSED_LINES));
    match listing.finish(&place.name, version) {
        (shown, _) if shown.is_empty() => ToolResult::error(why),
        (shown, showing) => ToolResult {
            showings: vec![if settles { showing.settling() } else { showing }],
            ..ToolResult::error(format!("{why}\n{shown}"))
        },
    }
}

/// Each edit's new lines, numbered as they are once all the edits are made.
fn successes(place: &Place, original: &str, before: Version, revisions: &[Revision]) -> Vec<ToolResult> {
    let lines = Lines::new(revisions.last().map_or(original, |revision| &revision.text));
    let after = Version::of(lines.source);
    let mut showings = Showing::edited(&place.name, before, after, splices(revisions).copied().collect()).to_vec();
    let untouched: HashSet<&str> = Lines::new(original).text.into_iter().collect();
    showings.push(Showing::written(
        &place.name,
        after,
        lines.text.iter().copied().filter(|line| !untouched.contains(line)),
    ));
    let mut previous = original;
    let mut outcomes = Vec::new();
    for (index, revision) in revisions.iter().enumerate() {
        let places = revision
            .splices
            .iter()
            .enumerate()
            .take(MAX_PLACES)
            .filter_map(|(nth, splice)| carry(splice.new_lines(), splices(&revisions[index..]).skip(nth + 1)));
        let mut listing = Listing::new(&lines);
        for range in joined(places.map(|range| lines.around(&range, 1)).collect()) {
            listing.show_ends(range, MAX_NEW_LINES);
        }
        let (shown, showing) = listing.finish(&place.name, after);
        let head =
            if revision.splices.len() > 1 { format!("ok, {} places", revision.splices.len()) } else { "ok".into() };
        let text = if shown.is_empty() { head } else { format!("{head}\n{shown}") };
        showings.push(showing);
        let outcome = change::outcome(text, place, Some(previous), &revision.text);
        outcomes.push(ToolResult { showings: std::mem::take(&mut showings), ..outcome });
        previous = &revision.text;
    }
    if let Some(last) = outcomes.last_mut() {
        last.text += &change::syntax_warning(&place.name, original, lines.source);
    }
    outcomes
}
