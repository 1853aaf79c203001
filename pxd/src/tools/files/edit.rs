//! Applies one reply's edits to one file, together or not at all.
//!
//! Anchors all refer to the file as it was before the reply. An `old_string` is looked for in the
//! text that the edits before it have left.

use std::ops::Range;

use super::encoding::Encoding;
use super::lines::Lines;
use super::listing::{Listing, joined};
use super::place::Place;
use super::{Args, Files, ToolResult, change, disk, edit_file, edit_lines, read_file};
use crate::anchors::{Seen, Sight, Splice, Version, carry};

/// How many of the new lines a success shows, for each place.
const MAX_NEW_LINES: usize = 40;
const MAX_REFUSED_LINES: usize = 200;
const MAX_PLACES: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EditKind {
    /// `edit_lines`
    Lines,
    /// `edit_file`
    Text,
}

/// The text after one edit, and the splices that led to it, from the top down.
pub struct Step {
    pub text: String,
    pub splices: Vec<Splice>,
}

/// Why an edit cannot be made, and the lines that would help to mend the call.
pub struct Objection {
    pub why: String,
    pub show: Vec<Range<usize>>,
    /// The anchors shown replace older ones that are spelled the same.
    pub settles: bool,
}

impl Objection {
    pub fn showing(why: String, show: impl IntoIterator<Item = Range<usize>>) -> Self {
        Self { why, show: show.into_iter().take(MAX_PLACES).collect(), settles: false }
    }
}

impl From<String> for Objection {
    fn from(why: String) -> Self {
        Self::showing(why, [])
    }
}

pub fn run(files: &Files, edits: &[(EditKind, &Args)], seen: &Seen) -> Result<Vec<ToolResult>, String> {
    let Some((_, first)) = edits.first() else { return Ok(Vec::new()) };
    let place = files.to_write(&first.text("path")?)?;
    let (text, encoding) =
        Encoding::decode(&read_file::load(files, &place)?).ok_or_else(|| read_file::binary(&place))?;
    let original = Lines::new(&text);
    let version = Version::of(&text);
    let view = seen.view(&place.name, version, &original.text);

    let mut steps: Vec<Step> = Vec::new();
    let mut objections = Vec::new();
    for (kind, args) in edits {
        let current = steps.last().map(|step| Lines::new(&step.text));
        let current = current.as_ref().unwrap_or(&original);
        let step = match kind {
            EditKind::Lines => edit_lines::Edit::resolve(args, &place.name, &original, &view)
                .and_then(|edit| edit.apply(current, &steps)),
            EditKind::Text => edit_file::apply(args, &place.name, current, &original),
        };
        objections.push(step.map(|step| steps.push(step)).err());
    }
    if objections.iter().any(Option::is_some) {
        return Ok(objections.into_iter().map(|objection| refusal(objection, &place, &original, version)).collect());
    }

    let result = steps.last().map_or(&text, |step| &step.text);
    if *result == text {
        return Ok(vec![ToolResult::ok("nothing changed: the file already has this text", "no change"); edits.len()]);
    }
    disk::write(&place, &encoding.encode(result)?)?;
    Ok(successes(&place, &text, version, &steps))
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
        (shown, sight) => ToolResult {
            sights: vec![if settles { sight.settling() } else { sight }],
            ..ToolResult::error(format!("{why}\n{shown}"))
        },
    }
}

/// Each edit's new lines, numbered as they are once all the edits are made.
fn successes(place: &Place, original: &str, before: Version, steps: &[Step]) -> Vec<ToolResult> {
    let lines = Lines::new(steps.last().map_or(original, |step| &step.text));
    let after = Version::of(lines.source);
    let mut sights = Sight::edited(&place.name, before, after, splices(steps).copied().collect()).to_vec();
    let mut previous = original;
    let mut outcomes = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let places = step
            .splices
            .iter()
            .take(MAX_PLACES)
            .filter_map(|splice| carry(splice.new_lines(), splices(&steps[index + 1..])));
        let mut listing = Listing::new(&lines);
        for range in joined(places.map(|range| lines.around(&range, 1)).collect()) {
            listing.show_ends(range, MAX_NEW_LINES);
        }
        let (shown, sight) = listing.finish(&place.name, after);
        let head = if step.splices.len() > 1 { format!("ok, {} places", step.splices.len()) } else { "ok".into() };
        let text = if shown.is_empty() { head } else { format!("{head}\n{shown}") };
        sights.push(sight);
        let outcome = change::outcome(text, place, Some(previous), &step.text);
        outcomes.push(ToolResult { sights: std::mem::take(&mut sights), ..outcome });
        previous = &step.text;
    }
    outcomes
}

pub fn splices(steps: &[Step]) -> impl Iterator<Item = &Splice> {
    steps.iter().flat_map(|step| &step.splices)
}
