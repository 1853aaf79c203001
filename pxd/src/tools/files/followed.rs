//! Follows a file through a hook, so that anchors still work after a formatter has changed it.

use std::time::Duration;

use similar::{DiffTag, TextDiff};

use super::disk;
use super::document::Document;
use super::lines::Lines;
use super::listing::{Listing, joined};
use super::place::{Files, Place};
use crate::anchors::{Showing, Splice, Version};

const MAX_NEW_LINES: usize = 40;
const PATIENCE: Duration = Duration::from_millis(500);

/// A text file as it was before the hook.
pub struct Followed {
    place: Place,
    text: String,
}

impl Followed {
    pub fn new(files: &Files, path: &str) -> Option<Self> {
        let place = files.to_write(path).ok()?;
        Some(Self { text: read(files, &place)?, place })
    }

    /// If the file has changed since, its new lines with their anchors, and how the others have moved.
    pub fn changes(&self, files: &Files) -> Option<(String, Vec<Showing>)> {
        let name = &self.place.name;
        let text = read(files, &self.place).filter(|text| *text != self.text)?;
        let before = Lines::new(&self.text);
        let after = Lines::new(&text);
        let diff = TextDiff::configure().timeout(PATIENCE).diff_slices(&before.text, &after.text);
        let mut splices = Vec::new();
        let mut at = 0;
        for step in diff.ops() {
            let added = step.new_range().len();
            if step.tag() != DiffTag::Equal {
                splices.push(Splice { at, removed: step.old_range().len(), added });
            }
            at += added;
        }

        let mut listing = Listing::within(&after, files.max_bytes);
        for range in joined(splices.iter().map(|splice| after.around(&splice.new_lines(), 1)).collect()) {
            listing.show_ends(range, MAX_NEW_LINES);
        }
        let version = Version::of(&text);
        let (shown, showing) = listing.finish(name, version);
        let mut showings = Showing::edited(name, Version::of(&self.text), version, splices).to_vec();
        showings.push(showing);
        Some((format!("[px: a hook then changed {name}; anchors of other lines still work]\n{shown}"), showings))
    }
}

fn read(files: &Files, place: &Place) -> Option<String> {
    Some(Document::decode(files, place, &disk::read(place).ok()?).ok()?.text)
}
