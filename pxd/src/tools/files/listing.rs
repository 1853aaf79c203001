//! Writes lines with their anchors, within a size cap, and remembers which were shown whole.

use std::fmt::Write;
use std::ops::Range;

use super::lines::Lines;
use crate::anchors::{Anchor, Showing, Version};

pub const MAX_LINE_BYTES: usize = 2000;
const MAX_RESULT_BYTES: usize = 40_000;

pub struct Listing<'a> {
    lines: &'a Lines<'a>,
    text: String,
    shown: Vec<usize>,
    max_bytes: usize,
}

impl<'a> Listing<'a> {
    pub fn new(lines: &'a Lines<'a>) -> Self {
        Self::within(lines, MAX_RESULT_BYTES)
    }

    pub fn within(lines: &'a Lines<'a>, max_bytes: usize) -> Self {
        Self { lines, text: String::new(), shown: Vec::new(), max_bytes }
    }

    /// Shows as many of `range` as fit, and returns the index after the last.
    pub fn show(&mut self, range: Range<usize>) -> usize {
        for index in range.clone() {
            if self.is_full() {
                return index;
            }
            // Each anchor costs three tokens, and the lines around a gap give away its numbers.
            if index > range.start && index + 1 < range.end && self.is_in_gap(index) {
                self.text.push('\n');
            } else {
                self.show_part(index, 0..MAX_LINE_BYTES);
            }
            self.shown.push(index);
        }
        range.end
    }

    /// Shows the head and tail of `range` if it has more than `most` lines.
    pub fn show_ends(&mut self, range: Range<usize>, most: usize) {
        let head_end = if range.len() > most { range.start + most / 2 } else { range.end };
        let reached = self.show(range.start..head_end);
        let tail_start = if reached < head_end || self.is_full() {
            range.end
        } else {
            head_end.max(range.end.saturating_sub(most / 2))
        };
        if reached < tail_start {
            self.notice(&format!("lines {}-{tail_start} left out; read_file shows them", reached + 1));
        }
        self.show(tail_start..range.end);
    }

    /// Shows only these bytes of a line. It counts as shown only if that is all of it.
    pub fn show_excerpt(&mut self, index: usize, bytes: Range<usize>) {
        if self.show_part(index, bytes) {
            self.shown.push(index);
        }
    }

    /// Counts lines as shown that the conversation already holds under the same anchors.
    pub fn vouch_for(&mut self, range: Range<usize>) {
        self.shown.extend(range);
    }

    pub fn notice(&mut self, notice: &str) {
        _ = writeln!(self.text, "[px: {notice}]");
    }

    pub fn is_full(&self) -> bool {
        self.text.len() >= self.max_bytes
    }

    pub fn finish(mut self, path: &str, version: Version) -> (String, Showing) {
        self.text.pop();
        let shown = self.shown.iter().filter_map(|&index| Some((index, *self.lines.text.get(index)?)));
        (self.text, Showing::shown(path, version, shown))
    }

    /// Whether the line is one of several empty ones in a row.
    fn is_in_gap(&self, index: usize) -> bool {
        let is_empty = |index: usize| self.lines.text.get(index) == Some(&"");
        is_empty(index) && (is_empty(index - 1) || is_empty(index + 1))
    }

    fn show_part(&mut self, index: usize, bytes: Range<usize>) -> bool {
        let Some(line) = self.lines.text.get(index) else { return false };
        let (start, end) = (line.floor_char_boundary(bytes.start), line.floor_char_boundary(bytes.end));
        _ = write!(self.text, "{}\t{}", Anchor::new(index, line), line[start..end].replace('\0', "\u{2400}"));
        let whole = end - start == line.len();
        if !whole {
            _ = write!(
                self.text,
                " [px: line cut to bytes {}-{end} of {}; bash shows the rest]",
                start + 1,
                line.len()
            );
        }
        self.text.push('\n');
        whole
    }
}

/// The same lines in order, with ranges that touch joined.
pub fn joined(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}

/// `1 line`, `2 lines`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
