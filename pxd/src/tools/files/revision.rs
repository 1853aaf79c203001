//! What one edit comes to: a new text, or an objection.

use std::ops::Range;

use crate::anchors::Splice;

/// How many places in a file one result shows.
pub const MAX_PLACES: usize = 8;

/// The text after one edit, and the splices that led to it, in order.
pub struct Revision {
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

pub fn splices(revisions: &[Revision]) -> impl Iterator<Item = &Splice> {
    revisions.iter().flat_map(|revision| &revision.splices)
}
