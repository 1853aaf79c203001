//! Mocha's spec reporter.

use super::condense_jest::keep_unless_library_frame;
use crate::condense::{Digest, Format, count_while, through};
use px_base::text::{Pattern, pattern};

pub static FORMAT: Format = Format { opens: &OPENS, extent, shorten };

static OPENS: Pattern = pattern!(r"^  +[✔✓] [^ ]|^  [0-9]+ passing \([0-9]+m?s\)$");
static TOTALS: Pattern = pattern!(r"^  [0-9]+ passing \([0-9]+m?s\)$");
static RESULT: Pattern = pattern!(r"^  +([✔✓-]|[0-9]+\)) ");

fn extent(lines: &[&str]) -> Option<usize> {
    let end = through(lines, &TOTALS)?;
    Some(end + count_while(&lines[end..], |line| line.is_empty() || line.starts_with("  ")))
}

/// Before the totals, an indented line is a result or a suite's title. The failures are told in full after them.
fn shorten(lines: &[&str], digest: &mut Digest) {
    let (progress, failures) = lines.split_at(count_while(lines, |line| !TOTALS.is_match(line)));
    let mut below_is_result = false;
    let printed = progress.iter().rev().filter(|line| !line.is_empty()).filter(|line| {
        below_is_result = RESULT.is_match(line) || (below_is_result && line.starts_with("  "));
        !below_is_result
    });
    printed.collect::<Vec<_>>().into_iter().rev().for_each(|line| digest.keep(line));
    failures.iter().for_each(|line| keep_unless_library_frame(line, digest));
}
