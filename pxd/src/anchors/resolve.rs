//! Finds the lines that anchors mean now, and the lines that need not be shown again.

use std::collections::BTreeMap;
use std::ops::Range;

use super::seen::{Line, Numbering, Seen};
use super::{Anchor, Fingerprint, Splice, Version, carry};

/// After a change that px did not make, this many shown lines on each side must vouch for a range.
const CONTEXT_LINES: usize = 3;
/// Pointing to fewer lines saves too little to be worth the model's looking back.
const MIN_REPEAT: usize = 8;

/// What the model was shown of one file, held against the file as it is now.
pub struct View<'a> {
    history: Vec<&'a Numbering>,
    version: Version,
    lines: &'a [&'a str],
    /// The first numbering since which only px has changed the file.
    trusted_from: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    /// No line that is still there was shown with this anchor.
    Unknown(Anchor),
    /// `to` comes before `from`.
    Backwards,
    /// These lines are not what the model saw when it got the anchors.
    Changed(Range<usize>),
    /// Some of these lines were never shown.
    Unseen(Range<usize>),
    /// The same anchors were shown for each of these ranges.
    Ambiguous(Vec<Range<usize>>),
}

/// Lines that are still in the conversation just as they are now, numbered there from index `shown_at`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repeat {
    pub lines: Range<usize>,
    pub shown_at: usize,
}

/// A line as it was shown once.
#[derive(Clone, Copy)]
struct Mark {
    numbering: usize,
    shown_at: usize,
    now_at: usize,
    line: Line,
}

impl Seen {
    /// What was shown of `path`, held against the `lines` that it has now.
    pub fn view<'a>(&'a self, path: &str, version: Version, lines: &'a [&'a str]) -> View<'a> {
        let history = self.history(path);
        let trusted_from = match history.last() {
            Some(last) if last.version == version => history.iter().rposition(|n| n.made_by.is_none()).unwrap_or(0),
            _ => history.len(),
        };
        View { history, version, lines, trusted_from }
    }
}

impl View<'_> {
    /// The lines that `from` and `to` bound, if there is no doubt which they are and all are as shown.
    pub fn resolve(&self, from: Anchor, to: Anchor) -> Result<Range<usize>, Refusal> {
        let (firsts, lasts) = (self.meanings(from)?, self.meanings(to)?);
        let pairs: Vec<(Mark, Mark)> = firsts
            .iter()
            .flat_map(|&first| lasts.iter().map(move |&last| (first, last)))
            .filter(|(first, last)| if from == to { first.now_at == last.now_at } else { first.now_at < last.now_at })
            .collect();
        match pairs[..] {
            [] => Err(Refusal::Backwards),
            [(first, last)] => self.confirm(first, last),
            _ => Err(Refusal::Ambiguous(pairs.iter().map(|(first, last)| first.now_at..last.now_at + 1).collect())),
        }
    }

    /// The long runs within `wanted` that the model can still see.
    pub fn repeats(&self, wanted: Range<usize>) -> Vec<Repeat> {
        let mut repeats: Vec<Repeat> = Vec::new();
        for mark in self.newest_marks(wanted).into_values() {
            let anchor_holds = mark.numbering >= self.trusted_from || mark.shown_at == mark.now_at;
            if !(mark.line.in_context && anchor_holds && self.is_intact(&mark)) {
                continue;
            }
            match repeats.last_mut() {
                Some(run) if run.lines.end == mark.now_at && run.shown_at + run.lines.len() == mark.shown_at => {
                    run.lines.end += 1;
                }
                _ => repeats.push(Repeat { lines: mark.now_at..mark.now_at + 1, shown_at: mark.shown_at }),
            }
        }
        repeats.retain(|run| run.lines.len() >= MIN_REPEAT);
        repeats
    }

    /// Whether the last read of any of `wanted` was answered with a pointer.
    pub fn was_pointed_to(&self, wanted: &Range<usize>) -> bool {
        let pointed =
            self.history.last().filter(|last| last.version == self.version).and_then(|last| last.pointed.as_ref());
        pointed.is_some_and(|lines| lines.start < wanted.end && wanted.start < lines.end)
    }

    /// Each surviving line that was shown as `anchor`, by its newest showing.
    fn meanings(&self, anchor: Anchor) -> Result<Vec<Mark>, Refusal> {
        let marks = self.history.iter().enumerate().filter_map(|(numbering, shown)| {
            let line = shown.lines.get(&anchor.index).filter(|line| line.print.letters() == anchor.letters)?;
            self.mark(numbering, anchor.index, *line)
        });
        let by_place: BTreeMap<usize, Mark> = marks.map(|mark| (mark.now_at, mark)).collect();
        if by_place.is_empty() { Err(Refusal::Unknown(anchor)) } else { Ok(by_place.into_values().collect()) }
    }

    fn confirm(&self, first: Mark, last: Mark) -> Result<Range<usize>, Refusal> {
        let range = first.now_at..last.now_at + 1;
        let known = self.newest_marks(range.start.saturating_sub(CONTEXT_LINES)..range.end + CONTEXT_LINES);
        let inside = || known.range(range.clone()).map(|(_, mark)| mark);
        let intact = self.is_intact(&first) && self.is_intact(&last) && inside().all(|mark| self.is_intact(mark));
        let trusted = first.numbering.min(last.numbering) >= self.trusted_from;
        if !intact || self.was_edited_between(first, last) || !(trusted || self.is_vouched_for(&range, &known)) {
            Err(Refusal::Changed(range))
        } else if inside().count() < range.len() {
            Err(Refusal::Unseen(range))
        } else {
            Ok(range)
        }
    }

    /// Whether px has edited between two lines since the later of them was shown.
    fn was_edited_between(&self, first: Mark, last: Mark) -> bool {
        let since = first.numbering.max(last.numbering);
        let then = |mark: Mark| carry(mark.shown_at..mark.shown_at + 1, self.splices(mark.numbering..since));
        let range = then(first).zip(then(last)).map(|(first, last)| first.start..last.end);
        range.and_then(|range| carry(range, self.splices(since..self.history.len()))).is_none()
    }

    /// Someone else changed the file, and may have slid look-alike lines into this place. The range
    /// stands only if its neighbours are as shown, and the passage occurs nowhere else.
    fn is_vouched_for(&self, range: &Range<usize>, known: &BTreeMap<usize, Mark>) -> bool {
        let above = (0..range.start).rev().take_while(|index| known.contains_key(index)).count();
        let below = (range.end..).take_while(|index| known.contains_key(index)).count();
        let Some(passage) = self.lines.get(range.start - above..range.end + below) else { return false };
        (above > 0 || (range.start == 0 && below > 0))
            && known.values().all(|mark| self.is_intact(mark))
            && self.lines.windows(passage.len()).filter(|window| *window == passage).count() == 1
    }

    /// The newest showing of each line that is now within `range`.
    fn newest_marks(&self, range: Range<usize>) -> BTreeMap<usize, Mark> {
        let marks = self.history.iter().enumerate().flat_map(|(numbering, shown)| {
            shown.lines.iter().filter_map(move |(&index, &line)| self.mark(numbering, index, line))
        });
        marks.filter(|mark| range.contains(&mark.now_at)).map(|mark| (mark.now_at, mark)).collect()
    }

    fn mark(&self, numbering: usize, shown_at: usize, line: Line) -> Option<Mark> {
        let now = carry(shown_at..shown_at + 1, self.splices(numbering..self.history.len()))?;
        Some(Mark { numbering, shown_at, now_at: now.start, line })
    }

    /// px's edits that lead from the numbering `span.start` to the numbering `span.end`.
    fn splices(&self, span: Range<usize>) -> impl Iterator<Item = &Splice> {
        self.history
            .iter()
            .skip(span.start + 1)
            .take(span.len())
            .flat_map(|numbering| numbering.made_by.iter().flatten())
    }

    fn is_intact(&self, mark: &Mark) -> bool {
        self.lines.get(mark.now_at).is_some_and(|line| Fingerprint::of(line) == mark.line.print)
    }
}
