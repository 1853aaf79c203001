//! `edit_file`: replaces an exact piece of text. Only line endings may differ from the file's.

use std::ops::Range;

use super::lines::Lines;
use super::pasted;
use super::revision::{Objection, Revision};
use super::walk::likeness;
use crate::anchors::Splice;
use crate::tools::slips;
use crate::tools::tool::EditText;

/// A miss is compared with at most this many lines of the file.
const MAX_COMPARED: usize = 50_000;

/// Edits `lines` by each replacement in turn. An objection shows the `original`, which is what stays on disk.
pub fn apply_all(edits: &[EditText], path: &str, lines: &Lines, original: &Lines) -> Result<Revision, Objection> {
    edits.iter().try_fold(Revision { text: lines.source.into(), splices: Vec::new() }, |so_far, edit| {
        let next = apply(edit, path, &Lines::new(&so_far.text), original)?;
        Ok(Revision { text: next.text, splices: [so_far.splices, next.splices].concat() })
    })
}

fn apply(args: &EditText, path: &str, lines: &Lines, original: &Lines) -> Result<Revision, Objection> {
    let EditText { old, new, replace_all } = args;
    pasted::check(new, path, original)?;
    slips::refuse_markup(new, original.source)?;
    if old == new {
        return Err(String::from("`old_string` and `new_string` are the same").into());
    }
    if old.is_empty() && lines.len() > 0 {
        return Err(
            String::from("`old_string` is empty; insert with edit_lines, or replace the file with write_file").into()
        );
    }
    let plain = Plain::new(lines);
    let found: Vec<usize> = plain.text.match_indices(old).map(|(at, _)| at).collect();
    match found.first() {
        None => Err(missed(old, original)),
        // `rfind` also sees a second match that overlaps the first.
        Some(&first) if !replace_all && plain.text.rfind(old) != Some(first) => {
            Err(repeated(old, found.len().max(2), original))
        }
        Some(&first) => {
            let before = plain.text[..first].rsplit('\n').next().unwrap_or_default();
            let after = plain.text[first + old.len()..].lines().next().unwrap_or_default();
            slips::refuse_escaped_newlines(new, &[before, new, after].concat(), original.source)?;
            Ok(replace(&plain, &found, old, new))
        }
    }
}

fn replace(plain: &Plain, found: &[usize], old: &str, new: &str) -> Revision {
    // What both strings share is only there to find the place, and must keep its own line endings.
    let head = shared_bytes(old.chars(), new.chars());
    let tail = shared_bytes(old[head..].chars().rev(), new[head..].chars().rev());
    let (old, new) = (&old[head..old.len() - tail], &new[head..new.len() - tail]);
    let (old_breaks, new_breaks) = (old.matches('\n').count(), new.matches('\n').count());
    let ends_lines = [old, new].iter().all(|text| text.is_empty() || text.ends_with('\n'));

    let source = plain.lines.source;
    let (mut text, mut splices, mut copied) = (String::new(), Vec::new(), 0);
    for (done, start) in found.iter().map(|at| at + head).enumerate() {
        let (line, column) = plain.locate(start);
        text.push_str(&source[copied..plain.source_offset(start)]);
        for (offset, piece) in new.split('\n').enumerate() {
            if offset > 0 {
                text.push_str(plain.lines.ending_near(line + old_breaks.min(offset - 1)));
            }
            text.push_str(piece);
        }
        copied = plain.source_offset(start + old.len());
        let partial = usize::from(!(column == 0 && ends_lines));
        let at = line + done * new_breaks - done * old_breaks;
        splices.push(Splice { at, removed: old_breaks + partial, added: new_breaks + partial });
    }
    text.push_str(&source[copied..]);
    Revision { text, splices }
}

fn shared_bytes(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
}

fn repeated(old: &str, times: usize, lines: &Lines) -> Objection {
    let plain = Plain::new(lines);
    let places = plain.text.match_indices(old).map(|(at, _)| plain.locate(at).0).map(|line| line..line + 1);
    Objection::showing(
        format!("`old_string` occurs {times} times; add text around it, set replace_all, or use edit_lines:"),
        places,
    )
}

fn missed(old: &str, lines: &Lines) -> Objection {
    match nearest(old, lines) {
        Some(range) => Objection::showing(
            "`old_string` is not in the file. The nearest lines are:".into(),
            [lines.around(&range, 1)],
        ),
        None => String::from("`old_string` is not in the file, nor anything like it; read the file again").into(),
    }
}

/// The passage most like `old`, among those in which some line resembles its longest.
fn nearest(old: &str, lines: &Lines) -> Option<Range<usize>> {
    let wanted: Vec<&str> = old.lines().map(str::trim).collect();
    let (key_offset, key) = wanted.iter().enumerate().max_by_key(|(_, line)| line.len())?;
    let score = |wanted: &str, line: &str| {
        let contained = if !wanted.is_empty() && line.contains(wanted) { 0.9 } else { 0.0 };
        likeness(wanted, line.trim()).max(contained)
    };
    let candidates = lines.text.iter().take(MAX_COMPARED).enumerate().filter(|(_, line)| score(key, line) >= 0.4);
    let scored = candidates.map(|(index, _)| index.saturating_sub(key_offset)).map(|start| {
        let pairs = wanted.iter().zip(&lines.text[start..]).take(12);
        (pairs.map(|(wanted, line)| score(wanted, line)).sum::<f32>(), start)
    });
    scored.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, start)| start..start + wanted.len())
}

/// The text with every line ending as `\n`, and the way back to the source.
struct Plain<'a> {
    lines: &'a Lines<'a>,
    text: String,
    starts: Vec<usize>,
}

impl<'a> Plain<'a> {
    fn new(lines: &'a Lines<'a>) -> Self {
        let (mut text, mut starts) = (String::with_capacity(lines.source.len()), vec![0]);
        for (index, line) in lines.text.iter().enumerate() {
            text.push_str(line);
            if !lines.ending(index).is_empty() {
                text.push('\n');
                starts.push(text.len());
            }
        }
        Self { lines, text, starts }
    }

    /// The line and column of an offset.
    fn locate(&self, offset: usize) -> (usize, usize) {
        let line = self.starts.partition_point(|&start| start <= offset) - 1;
        (line, offset - self.starts[line])
    }

    fn source_offset(&self, offset: usize) -> usize {
        let (line, column) = self.locate(offset);
        self.lines.start(line) + column
    }
}
