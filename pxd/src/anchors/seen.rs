//! The record of which lines the model was shown, and of how px has moved them since.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Fingerprint, Splice, Version};

/// Anchors from more versions ago than this are forgotten, and so refused.
const MAX_VERSIONS: usize = 256;
/// A larger edit is not followed line by line, but treated like a change made by someone else.
const MAX_SPLICES: usize = 512;

/// What the model has been shown. It is rebuilt by applying each result's showings in order.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Seen {
    files: BTreeMap<String, VecDeque<Numbering>>,
}

/// One version of a file, and the lines that were shown with its numbers.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Numbering {
    pub version: Version,
    /// How px made this version from the one before. None when someone else did.
    pub made_by: Option<Vec<Splice>>,
    pub lines: BTreeMap<usize, Line>,
    /// The last read that was answered by pointing to earlier text.
    pub pointed: Option<Range<usize>>,
    /// Lines that the model wrote itself. It knows their text, but not their anchors.
    written: Vec<Fingerprint>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Line {
    pub print: Fingerprint,
    pub in_context: bool,
}

/// One thing that a tool's result told the model about a file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Showing {
    path: String,
    version: Version,
    #[serde(flatten)]
    fact: Fact,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Fact {
    Shown(Vec<Run>),
    /// Shown, but no longer in the conversation.
    Recalled(Vec<Run>),
    /// Shown to end a doubt: from now on these anchors mean these lines alone.
    Settled(Vec<Run>),
    Pointed(Option<Range<usize>>),
    /// px wrote this version by splicing the one before.
    Edited(Vec<Splice>),
    Written(Vec<Fingerprint>),
}

/// Consecutive lines, from an index.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Run(usize, Vec<Fingerprint>);

impl Seen {
    pub fn apply(&mut self, showing: &Showing) {
        let history = self.files.entry(showing.path.clone()).or_default();
        let made_by = if let Fact::Edited(splices) = &showing.fact { Some(splices.clone()) } else { None };
        if made_by.is_some() || history.back().is_none_or(|last| last.version != showing.version) {
            history.push_back(Numbering {
                version: showing.version,
                made_by,
                lines: BTreeMap::new(),
                pointed: None,
                written: Vec::new(),
            });
            history.drain(..history.len().saturating_sub(MAX_VERSIONS));
        }
        let Some((current, earlier)) = history.make_contiguous().split_last_mut() else { return };
        match &showing.fact {
            Fact::Shown(runs) => current.note(runs, true),
            Fact::Recalled(runs) => current.note(runs, false),
            Fact::Settled(runs) => {
                earlier.iter_mut().for_each(|numbering| numbering.retire(runs));
                current.note(runs, true);
            }
            Fact::Pointed(lines) => current.pointed.clone_from(lines),
            Fact::Written(lines) => current.written.extend(lines),
            Fact::Edited(_) => {}
        }
    }

    /// Text may have left the conversation, so nothing is pointed to any more. Anchors stay valid.
    pub fn compacted(&mut self) {
        let lines = self.files.values_mut().flatten().flat_map(|numbering| numbering.lines.values_mut());
        lines.for_each(|line| line.in_context = false);
    }

    /// Showings that rebuild `self`.
    pub fn snapshot(&self) -> Vec<Showing> {
        let of_file = |(path, history): (&String, &VecDeque<Numbering>)| -> Vec<Showing> {
            let facts = history.iter().flat_map(|numbering| numbering.facts().map(|fact| (numbering.version, fact)));
            facts.map(|(version, fact)| Showing { path: path.clone(), version, fact }).collect()
        };
        self.files.iter().flat_map(of_file).collect()
    }

    /// For each of the `lines` that `path` has now, whether the model has read or written it, wherever it stood.
    /// A line longer than `cut_at` was never shown whole.
    pub fn known(&self, path: &str, lines: &[&str], cut_at: usize) -> Vec<bool> {
        let mut shown: HashMap<u32, usize> = HashMap::new();
        let mut written = shown.clone();
        for numbering in self.files.get(path).into_iter().flatten() {
            numbering.lines.values().for_each(|line| *shown.entry(line.print.0).or_default() += 1);
            numbering.written.iter().for_each(|print| *written.entry(print.0).or_default() += 1);
        }
        let take = |counts: &mut HashMap<u32, usize>, line| {
            counts.get_mut(&Fingerprint::of(line).0).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
        };
        lines.iter().map(|line| take(&mut written, line) || (line.len() <= cut_at && take(&mut shown, line))).collect()
    }

    /// Each numbering under which `path` was shown, oldest first.
    pub(super) fn history(&self, path: &str) -> Vec<&Numbering> {
        self.files.get(path).into_iter().flatten().collect()
    }
}

impl Numbering {
    fn note(&mut self, runs: &[Run], in_context: bool) {
        self.lines.extend(each_line(runs).map(|(index, print)| (index, Line { print, in_context })));
    }

    fn retire(&mut self, runs: &[Run]) {
        for (index, print) in each_line(runs) {
            if self.lines.get(&index).is_some_and(|line| line.print.letters() == print.letters()) {
                self.lines.remove(&index);
            }
        }
    }

    fn facts(&self) -> impl Iterator<Item = Fact> {
        let runs = |in_context| {
            let lines = self.lines.iter().filter(|(_, line)| line.in_context == in_context);
            into_runs(lines.map(|(&index, line)| (index, line.print)))
        };
        let shown = Some(runs(true)).filter(|runs| !runs.is_empty()).map(Fact::Shown);
        let pointed = self.pointed.is_some().then(|| Fact::Pointed(self.pointed.clone()));
        let written = (!self.written.is_empty()).then(|| Fact::Written(self.written.clone()));
        [self.made_by.clone().map(Fact::Edited), Some(Fact::Recalled(runs(false))), shown, pointed, written]
            .into_iter()
            .flatten()
    }
}

impl Showing {
    /// These lines were shown whole, each with its anchor.
    pub fn shown<'a>(path: &str, version: Version, lines: impl IntoIterator<Item = (usize, &'a str)>) -> Self {
        let runs = into_runs(lines.into_iter().map(|(index, line)| (index, Fingerprint::of(line))));
        Self { path: path.into(), version, fact: Fact::Shown(runs) }
    }

    /// The model wrote these lines into this version.
    pub fn written<'a>(path: &str, version: Version, lines: impl Iterator<Item = &'a str>) -> Self {
        Self { path: path.into(), version, fact: Fact::Written(lines.map(Fingerprint::of).collect()) }
    }

    /// Makes the anchors in this showing replace older ones that are spelled the same.
    pub fn settling(self) -> Self {
        match self.fact {
            Fact::Shown(runs) => Self { fact: Fact::Settled(runs), ..self },
            _ => self,
        }
    }

    /// A read of `lines` pointed to earlier text; or, with None, the read that followed gave it whole.
    pub fn pointed(path: &str, version: Version, lines: Option<Range<usize>>) -> Self {
        Self { path: path.into(), version, fact: Fact::Pointed(lines) }
    }

    /// px made `after` from `before` by these splices, in order.
    pub fn edited(path: &str, before: Version, after: Version, splices: Vec<Splice>) -> [Self; 2] {
        let fact = if splices.len() <= MAX_SPLICES { Fact::Edited(splices) } else { Fact::Shown(Vec::new()) };
        // The first showing records any change that someone else made since the file was last shown.
        [Self::shown(path, before, []), Self { path: path.into(), version: after, fact }]
    }
}

fn into_runs(lines: impl Iterator<Item = (usize, Fingerprint)>) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for (index, print) in lines {
        match runs.last_mut() {
            Some(Run(start, prints)) if *start + prints.len() == index => prints.push(print),
            _ => runs.push(Run(index, vec![print])),
        }
    }
    runs
}

fn each_line(runs: &[Run]) -> impl Iterator<Item = (usize, Fingerprint)> {
    runs.iter().flat_map(|Run(start, prints)| (*start..).zip(prints.iter().copied()))
}
