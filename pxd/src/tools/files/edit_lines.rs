//! `edit_lines`: replaces the lines between two anchors, or inserts after one.

use std::ops::Range;

use super::lines::Lines;
use super::listing::MAX_LINE_BYTES;
use super::pasted;
use super::revision::{Objection, Revision, splices};
use crate::anchors::{Anchor, Refusal, Splice, View, carry};
use crate::tools::slips;
use crate::tools::tool::{EditLines, Span};

/// How many lines a refusal shows on each side of those that were named.
const MARGIN: usize = 4;

pub struct Replacement {
    /// In the file as it was before this reply. Empty for an insertion.
    range: Range<usize>,
    new_text: String,
}

impl Replacement {
    pub fn resolve(args: &EditLines, path: &str, lines: &Lines, view: &View) -> Result<Self, Objection> {
        let new_text = args.new_text.clone();
        pasted::check(&new_text, path, lines)?;
        slips::refuse_markup(&new_text, lines.source)?;
        slips::refuse_escaped_newlines(&new_text, &new_text, lines.source)?;
        let between = |from: &str, to: &str| {
            let (from, to) = (anchor(from, lines, view)?, anchor(to, lines, view)?);
            view.resolve(from, to).map_err(|refusal| explain(refusal, from.index..to.index + 1, lines))
        };
        let range = match &args.span {
            Span::Between(from, to) => between(from, to)?,
            Span::AfterLine(0) => 0..0,
            &Span::AfterLine(number) => {
                // The line must have been shown under this number, just as if its anchor had been given.
                let line = lines.text.get(number - 1).ok_or_else(|| format!("the file has no line {number}"))?;
                let anchor = Anchor::new(number - 1, line).to_string();
                between(&anchor, &anchor).map(|line| line.end..line.end)?
            }
            Span::After(after) if after.trim() == "0" => 0..0,
            Span::After(after) => between(after, after).map(|line| line.end..line.end)?,
        };
        check_indentation(&new_text, &range, lines)?;
        let cut = range.clone().find(|&index| lines.text.get(index).is_some_and(|line| line.len() > MAX_LINE_BYTES));
        match cut {
            Some(index) if !new_text.is_empty() => {
                Err(format!("line {} is too long to have been shown whole; change it with edit_file", index + 1).into())
            }
            _ => Ok(Self { range, new_text }),
        }
    }

    /// `lines` is the file after the `earlier` edits of the same reply.
    pub fn apply(self, lines: &Lines, earlier: &[Revision]) -> Result<Revision, Objection> {
        let range = carry(self.range, splices(earlier))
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
        Ok(Revision { text, splices: vec![Splice { at: range.start, removed: range.len(), added: new.len() }] })
    }
}

/// The tab after an anchor makes it easy to mistake a file's indentation. The lines that are replaced, or stand next
/// to an insertion, say which kind is wanted. Where they have none, the whole file does.
fn check_indentation(new_text: &str, range: &Range<usize>, lines: &Lines) -> Result<(), String> {
    let indented = |lines: &[&str], with: char| {
        let is_comment = |line: &str| with == ' ' && line.trim_start().starts_with('*');
        lines.iter().filter(|line| line.starts_with(with) && !line.trim().is_empty() && !is_comment(line)).count()
    };
    let new: Vec<&str> = new_text.lines().collect();
    let here = &lines.text[lines.around(range, usize::from(range.is_empty()))];
    let near = &lines.text[lines.around(range, MARGIN)];
    for (usual, usual_name, odd, odd_name) in [('\t', "tabs", ' ', "spaces"), (' ', "spaces", '\t', "tabs")] {
        let is_usual_here = indented(here, usual) > 0 && indented(here, odd) == 0;
        let is_usual_in_file = indented(near, odd) == 0 && indented(&lines.text, usual) > indented(&lines.text, odd);
        if indented(&new, odd) > 0 && (is_usual_here || is_usual_in_file) {
            return Err(format!(
                "this file is indented here with {usual_name}, and the new text with {odd_name}. Nothing was edited; send it \
                 with {usual_name}, or use edit_file if the {odd_name} are meant"
            ));
        }
    }
    Ok(())
}

/// An empty line may have been shown without its anchor, so its number will do, unless edits have moved the line.
fn anchor(given: &str, lines: &Lines, view: &View) -> Result<Anchor, Objection> {
    let given = given.trim();
    let index = given.parse::<u32>().ok().and_then(|number| (number as usize).checked_sub(1));
    if let Some(index) = index.filter(|&index| lines.text.get(index) == Some(&"")) {
        let empty = Anchor::new(index, "");
        let has_moved = view.resolve(empty, empty).is_ok_and(|line| line.start != index);
        if !has_moved {
            return Ok(empty);
        }
    }
    Anchor::split(given).map(|(anchor, _)| anchor).ok_or_else(|| {
        let why = format!("{given:.40} is not an anchor: give the line's number with its two letters, such as 12ab");
        Objection::showing(why, index.map(|index| lines.around(&(index..index + 1), MARGIN)))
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
