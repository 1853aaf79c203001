//! The condensed text as it is written, and the account of what was left out.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use super::text::cap_noting;

/// Something left out that a reader might want from the log. Passes, progress and repeats are not worth a word.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Omission {
    Source,
    LibraryFrames,
    Warnings,
    Output,
}

#[derive(Default)]
pub struct Digest {
    text: String,
    omissions: BTreeSet<Omission>,
    said: HashSet<String>,
}

impl Digest {
    /// Adds a line that is no tool's.
    pub fn verbatim(&mut self, line: &str) {
        self.text.push_str(line);
        self.text.push('\n');
    }

    /// Adds a line, unless it is blank.
    pub fn keep(&mut self, line: impl AsRef<str>) {
        let line = line.as_ref().trim_end();
        if !line.is_empty() {
            self.verbatim(line);
        }
    }

    /// Adds text, unless the same was added this way before.
    pub fn keep_once(&mut self, text: String) {
        if !self.said.contains(&text) {
            self.keep(&text);
            self.said.insert(text);
        }
    }

    /// Adds the start and the end of what a test printed.
    pub fn keep_ends(&mut self, lines: &[&str]) {
        const EACH: usize = 15;
        if lines.len() <= 2 * EACH + 1 {
            return lines.iter().for_each(|line| self.keep(line));
        }
        lines[..EACH].iter().for_each(|line| self.keep(line));
        self.keep(format!("[px: {} lines]", lines.len() - 2 * EACH));
        lines[lines.len() - EACH..].iter().for_each(|line| self.keep(line));
        self.omit(Omission::Output);
    }

    /// Writes a part aside, so that the caller can look at it first.
    pub fn aside(&mut self, write: impl FnOnce(&mut Digest)) -> String {
        let before = std::mem::take(&mut self.text);
        write(self);
        std::mem::replace(&mut self.text, before)
    }

    pub fn omit(&mut self, omission: Omission) {
        self.omissions.insert(omission);
    }

    /// Drops blank lines at the end.
    pub fn trim_end(&mut self) {
        while self.text.ends_with("\n\n") || self.text == "\n" {
            self.text.pop();
        }
    }

    pub fn render(self, log: &Path, max_bytes: usize) -> String {
        let names = self.omissions.iter().map(|omission| match omission {
            Omission::Source => "source context",
            Omission::LibraryFrames => "library frames",
            Omission::Warnings => "warning details",
            Omission::Output => "long output",
        });
        let (names, log) = (names.collect::<Vec<_>>().join(", "), log.display());
        if names.is_empty() {
            return cap_noting(&self.text, max_bytes, &format!("; full log: {log}")).into_owned();
        }
        let notice = format!("[px: left out {names}; full log: {log}]\n");
        cap_noting(&self.text, max_bytes.saturating_sub(notice.len()), "").into_owned() + &notice
    }
}
