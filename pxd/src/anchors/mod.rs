//! Names for lines, such as `12ab`, and the record of what the model was shown under them.
//!
//! Two letters are too few to prove that a line is the one that was meant. They only pick among the
//! lines that [`Seen`] knows were shown; the proof is a wider fingerprint of every line in the range.

mod resolve;
mod seen;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use resolve::{Refusal, Repeat, View};
pub use seen::{Seen, Showing};

/// A line's number, from 1, and two letters that follow from its text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Anchor {
    /// From 0, like every line index in this module.
    pub index: usize,
    letters: [u8; 2],
}

impl Anchor {
    pub fn new(index: usize, line: &str) -> Self {
        Self { index, letters: Fingerprint::of(line).letters() }
    }

    /// Splits `12ab<TAB>text`, or a bare `12ab`, into the anchor and what follows it.
    pub fn split(text: &str) -> Option<(Self, &str)> {
        let (number, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let index = number.parse::<u32>().ok()?.checked_sub(1)? as usize;
        let (letters, rest) = rest.split_at_checked(2)?;
        let letters: [u8; 2] = letters.as_bytes().try_into().ok()?;
        let ends_there = !rest.starts_with(char::is_alphanumeric);
        (letters.iter().all(u8::is_ascii_lowercase) && ends_there).then_some((Self { index, letters }, rest))
    }
}

impl fmt::Display for Anchor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.index + 1, char::from(self.letters[0]), char::from(self.letters[1]))
    }
}

/// `removed` lines from index `at` gave way to `added` new ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Splice {
    pub at: usize,
    pub removed: usize,
    pub added: usize,
}

impl Splice {
    /// Where `lines` are afterwards, or None if this splice cut into them.
    pub fn carry(&self, lines: Range<usize>) -> Option<Range<usize>> {
        if self.at + self.removed <= lines.start {
            Some(lines.start - self.removed + self.added..lines.end - self.removed + self.added)
        } else {
            (lines.end <= self.at).then_some(lines)
        }
    }

    pub fn new_lines(&self) -> Range<usize> {
        self.at..self.at + self.added
    }
}

/// Where `lines` are after all of `splices`, or None if one cut into them.
pub fn carry<'a>(lines: Range<usize>, splices: impl IntoIterator<Item = &'a Splice>) -> Option<Range<usize>> {
    splices.into_iter().try_fold(lines, |lines, splice| splice.carry(lines))
}

/// Tells one state of a file's text from another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version(u64);

impl Version {
    pub fn of(text: &str) -> Self {
        Self(hash(text))
    }
}

/// Ten bits choose a line's letters, whatever whitespace trails it; the rest hash its exact text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Fingerprint(u32);

impl Fingerprint {
    const PAIR_BITS: u32 = 10;

    fn of(line: &str) -> Self {
        let pair = hash(line.trim_end()) % PAIRS.len() as u64;
        Self(((hash(line) >> 32) as u32) << Self::PAIR_BITS | pair as u32)
    }

    fn letters(self) -> [u8; 2] {
        PAIRS[(self.0 % (1 << Self::PAIR_BITS)) as usize % PAIRS.len()]
    }
}

/// FNV-1a with a final mix. Stored sessions depend on it, so it cannot be the standard library's.
fn hash(text: &str) -> u64 {
    let sum =
        text.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |sum, byte| (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    let mixed = (sum ^ sum >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mixed ^ mixed >> 29
}

/// The pairs that DeepSeek's V3 vocabulary spells with two tokens.
const COSTLY: &[u8] =
    b"bqbwfqfzgqgvgxhqhxjfjqjvjzkfkqkzlqlwlzmhmznqnwnzpzqgqjqkqoqyrqsxtqvjvqvxvzwjwqwvwzxqxrxwyfyqzqzr";

/// Every other pair of letters, in order.
static PAIRS: [[u8; 2]; 26 * 26 - COSTLY.len() / 2] = {
    let mut pairs = [[0; 2]; _];
    let (mut next, mut skipped) = (0, 0);
    while next < 26 * 26 {
        let pair = [b'a' + (next / 26) as u8, b'a' + (next % 26) as u8];
        if skipped < COSTLY.len() / 2 && COSTLY[2 * skipped] == pair[0] && COSTLY[2 * skipped + 1] == pair[1] {
            skipped += 1;
        } else {
            pairs[next - skipped] = pair;
        }
        next += 1;
    }
    pairs
};
