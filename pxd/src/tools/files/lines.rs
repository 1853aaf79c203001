//! A text as lines, each of which keeps its own ending.

use std::ops::Range;

pub struct Lines<'a> {
    pub source: &'a str,
    /// Without their endings.
    pub text: Vec<&'a str>,
    /// Where each line starts, and then where the source ends.
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(source: &'a str) -> Self {
        // A lone CR ends lines only in a file that has no other kind of ending.
        let separator = if source.contains('\n') { '\n' } else { '\r' };
        let (mut text, mut starts, mut end) = (Vec::new(), vec![0], 0);
        for line in source.split_inclusive(separator) {
            text.push(line.strip_suffix("\r\n").or_else(|| line.strip_suffix(separator)).unwrap_or(line));
            end += line.len();
            starts.push(end);
        }
        Self { source, text, starts }
    }

    pub fn len(&self) -> usize {
        self.text.len()
    }

    /// The offset of a line, or of the end for any index past the last.
    pub fn start(&self, index: usize) -> usize {
        self.starts.get(index).copied().unwrap_or(self.source.len())
    }

    /// The line that holds a byte of the source.
    pub fn index_at(&self, offset: usize) -> usize {
        self.starts.partition_point(|&start| start <= offset) - 1
    }

    /// These lines with their endings.
    pub fn slice(&self, lines: Range<usize>) -> &'a str {
        &self.source[self.start(lines.start)..self.start(lines.end)]
    }

    /// Empty for a last line that has none.
    pub fn ending(&self, index: usize) -> &'a str {
        self.text.get(index).map_or("", |text| &self.slice(index..index + 1)[text.len()..])
    }

    /// The ending for a new line at `index`: that of the line there, or else of the nearest above.
    pub fn ending_near(&self, index: usize) -> &'a str {
        let mut endings = (0..self.len().min(index + 1)).rev().map(|index| self.ending(index));
        endings.find(|ending| !ending.is_empty()).unwrap_or("\n")
    }

    /// `lines` with `margin` more on each side, as far as the text goes.
    pub fn around(&self, lines: &Range<usize>, margin: usize) -> Range<usize> {
        lines.start.min(self.len()).saturating_sub(margin)..(lines.end + margin).min(self.len())
    }
}
