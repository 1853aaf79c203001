//! `edit_lines`: replaces the lines between two anchors, or inserts after one.

use std::ops::Range;

use super::edit::{self, Objection, Step};
use super::lines::Lines;
use super::listing::MAX_LINE_BYTES;
use super::{Args, pasted};
use crate::anchors::{Anchor, Refusal, Splice, View, carry};

/// How many lines a refusal shows on each side of those that were named.
const MARGIN: usize = 4;

pub struct Edit {
    /// In the file as it was before this reply. Empty for an insertion.
    range: Range<usize>,
    new_text: String,
}

impl Edit {
    pub fn resolve(args: &Args, path: &str, lines: &Lines, view: &View) -> Result<Self, Objection> {
        let new_text = args.text("new_text")?;
        pasted::check(&new_text, path, lines)?;
        let given = |name| args.optional_text(name).map(|text| text.filter(|text| !text.trim().is_empty()));
        let between = |from: &str, to: &str| {
            let (from, to) = (anchor(from, lines)?, anchor(to, lines)?);
            view.resolve(from, to).map_err(|refusal| explain(refusal, from.index..to.index + 1, lines))
        };
        let range = match (given("from")?, given("to")?, given("after")?) {
            (Some(from), to, None) => between(&from, to.as_ref().unwrap_or(&from))?,
            (None, None, Some(after)) if after.trim() == "0" => 0..0,
            (None, None, Some(after)) => between(&after, &after).map(|line| line.end..line.end)?,
            _ => return Err(String::from("give `from` and `to` to replace lines, or only `after` to insert").into()),
        };
        let cut = range.clone().find(|&index| lines.text.get(index).is_some_and(|line| line.len() > MAX_LINE_BYTES));
        match cut {
            Some(index) if !new_text.is_empty() => {
                Err(format!("line {} is too long to have been shown whole; change it with edit_file", index + 1).into())
            }
            _ => Ok(Self { range, new_text }),
        }
    }

    /// `lines` is the file after the `earlier` edits of the same reply.
    pub fn apply(self, lines: &Lines, earlier: &[Step]) -> Result<Step, Objection> {
        let range = carry(self.range, edit::splices(earlier))
            .ok_or_else(|| String::from("this overlaps another edit in the same reply; join the two"))?;
        let new: Vec<&str> = self.new_text.lines().collect();
        let at_open_end = range.end >= lines.len() && lines.len() > 0 && lines.ending(lines.len() - 1).is_empty();

        let mut text = String::from(lines.slice(0..range.start));
        if at_open_end && range.is_empty() && !new.is_empty() {
            text.push_str(lines.ending_near(range.start));
        }
        let neighbour = range.end.saturating_sub(1);
        for (offset, line) in new.iter().enumerate() {
            let is_last = offset + 1 == new.len();
            text.push_str(line);
            // A blank last line exists only by its ending.
            if !(is_last && at_open_end) || line.is_empty() {
                text.push_str(lines.ending_near(if is_last { neighbour } else { neighbour.min(range.start + offset) }));
            }
        }
        text.push_str(lines.slice(range.end..lines.len().max(range.end)));
        Ok(Step { text, splices: vec![Splice { at: range.start, removed: range.len(), added: new.len() }] })
    }
}

fn anchor(given: &str, lines: &Lines) -> Result<Anchor, Objection> {
    let given = given.trim();
    Anchor::split(given).map(|(anchor, _)| anchor).ok_or_else(|| {
        let near = given.parse::<u32>().ok().map(|number| (number as usize).saturating_sub(1)..number as usize);
        let why = format!("{given:.40} is not an anchor: give the line's number with its two letters, such as 12ab");
        Objection::showing(why, near.map(|line| lines.around(&line, MARGIN)))
    })
}

/// `named` is the range that the anchors' numbers spell.
fn explain(refusal: Refusal, named: Range<usize>, lines: &Lines) -> Objection {
    let settles = matches!(refusal, Refusal::Ambiguous(_));
    let (why, ranges) = match refusal {
        Refusal::Unknown(anchor) => {
            let range = if named.is_empty() { anchor.index..anchor.index + 1 } else { named };
            (format!("{anchor} was not shown for this file, or its line has been replaced"), vec![range])
        }
        Refusal::Backwards => return String::from("`to` comes before `from`").into(),
        Refusal::Changed(range) => ("the file has changed since those lines were shown".into(), vec![range]),
        Refusal::Unseen(range) => ("part of that range was never shown".into(), vec![range]),
        Refusal::Ambiguous(ranges) => ("after earlier edits, those anchors fit more than one place".into(), ranges),
    };
    let why = format!("{why}. Nothing was edited; use the current anchors:");
    Objection { settles, ..Objection::showing(why, ranges.iter().map(|range| lines.around(range, MARGIN))) }
}
