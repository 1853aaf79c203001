//! unittest, and Python's own tracebacks.

use crate::condense::{Digest, Format, Omission, count_while, indent, through};
use px_base::text::{Pattern, pattern};

pub static UNITTEST: Format = Format { opens: &OPENS, extent, shorten };

pub static LIBRARY: Pattern = pattern!(r"(site|dist)-packages/|/lib(64)?/python[0-9]|<frozen ");
static OPENS: Pattern = pattern!(r"^[^ ]+ \([^ ]+\) \.\.\. (ok|FAIL|ERROR|skipped .*)$|^[.FEsxu]+$|^={70}$|^-{70}$");
static TOTALS: Pattern = pattern!(r"^Ran [0-9]+ tests? in [0-9.]+s$");
static NOISE: Pattern = pattern!(r"^.* \.\.\. (ok|FAIL|ERROR)$|^[.FEsxu]+$|^={70}$|^-{70}$");
static HEADING: Pattern = pattern!(r"^(FAIL|ERROR): ([^ ]+) \(([^ )]+)\)(.*)$");
static FRAME: Pattern = pattern!(r#"^  File "(.+)", line ([0-9]+)(?:, in .+)?$"#);

/// Dots and rules are common, so they open a run only if what follows is unittest's too.
fn extent(lines: &[&str]) -> Option<usize> {
    let mut next = lines.iter().take(4).filter(|line| !line.is_empty());
    let is_sure = |line: &&str| {
        line.contains(") ... ") || line.starts_with("FAIL: ") || line.starts_with("ERROR: ") || TOTALS.is_match(line)
    };
    if !next.find(|line| is_sure(line) || !NOISE.is_match(line)).is_some_and(is_sure) {
        return Some(0);
    }
    through(lines, &TOTALS)
}

fn shorten(lines: &[&str], digest: &mut Digest) {
    let lines: Vec<_> = lines.iter().filter(|line| !NOISE.is_match(line)).map(|line| plainer(line)).collect();
    traceback(&lines.iter().map(String::as_str).collect::<Vec<_>>(), digest);
}

/// A heading that names its test once, or the totals without their time.
fn plainer(line: &str) -> String {
    if let Some(heading) = HEADING.captures(line)
        && heading[3].ends_with(&format!(".{}", &heading[2]))
    {
        return format!("{}: {}{}", &heading[1], &heading[3], &heading[4]);
    }
    match line.split_once(" in ") {
        Some((count, _)) if TOTALS.is_match(line) => count.into(),
        _ => line.into(),
    }
}

/// Puts each of the project's frames on one line, and drops the others.
pub fn traceback(mut lines: &[&str], digest: &mut Digest) {
    while let Some((line, rest)) = lines.split_first() {
        lines = rest;
        let Some(frame) = FRAME.captures(line) else {
            if *line != "Traceback (most recent call last):" {
                digest.keep(line);
            }
            continue;
        };
        let (source, rest) = rest.split_at(count_while(rest, |line| indent(line) >= 4));
        lines = rest;
        if LIBRARY.is_match(&frame[1]) {
            digest.omit(Omission::LibraryFrames);
        } else {
            let is_code = |line: &&str| !line.trim_matches(['^', '~']).is_empty();
            let code: Vec<_> = source.iter().map(|line| line.trim()).filter(is_code).collect();
            digest.keep(format!("{}:{}: {}", &frame[1], &frame[2], code.join(" ")));
        }
    }
}
