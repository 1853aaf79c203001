//! `cargo test` and nextest.

use std::collections::{BTreeSet, HashSet};

use crate::condense::{Digest, Format, Omission, count_while, through, through_all};
use px_base::text::{Pattern, pattern};

pub static LIBTEST: Format =
    Format { opens: &OPENS, extent: |lines| through_all(lines, &OPENS, &CLOSES), shorten: libtest };
pub static NEXTEST: Format = Format { opens: &NEXTEST_OPENS, extent: nextest_extent, shorten: nextest };

static LIBRARY: Pattern = pattern!(r"/rustc/|/rustlib/|\.cargo/(registry|git)/");
static OPENS: Pattern = pattern!(
    r"^running [0-9]+ tests?$|^     Running (unittests )?[^ ]+\.rs \(.+\)$|^   Doc-tests [^ ]+$",
    r"|^test [^ ]+ (- .*)?\.\.\. (ok|FAILED)$|^---- .+ stdout ----$|^error: (doc)?test failed, to rerun pass"
);
static CLOSES: Pattern = pattern!(r"^test result: (ok|FAILED)\. |^error: (doc)?test failed, to rerun pass");
static TOTALS: Pattern = pattern!(
    r"^test result: (?:ok|FAILED)\. ([0-9]+) passed; ([0-9]+) failed; ([0-9]+) ignored; ",
    r"[0-9]+ measured; ([0-9]+) filtered out"
);
static NOISE: Pattern = pattern!(
    r"^running [0-9]+ tests?$|^     Running .+\)$|^   Doc-tests |^test .+ \.\.\. (ok|ignored(, .*)?)$",
    r"|^[.iF]+( [0-9]+/[0-9]+)?$|^note: (run with `RUST_BACKTRACE|Some details are omitted)|^stack backtrace:$",
    r"|^failures:$|^stderr:$|^Test executable failed \(exit status: 101\)\.$"
);
static FAILED: Pattern =
    pattern!(r"^(?:test (.+?)(?: - should panic| - compile fail| - compile)? \.\.\.|(.+) ---) FAILED$");
static DETAILS: Pattern = pattern!(r"^---- (.+) stdout ----$");
static PANIC: Pattern = pattern!(r"^thread '.*'(?: \([0-9]+\))? panicked at ");
static FUNCTION: Pattern = pattern!(r"^ {1,3}[0-9]+: +(?:0x[0-9a-f]+ - )?([^ ].*)$");
static PLACE: Pattern = pattern!(r"^ {10,}at (?:\./)?(.+)$");
static NEXTEST_OPENS: Pattern = pattern!(
    r"^ Nextest run ID |^    Starting [0-9]+ tests? across |^        (PASS|FAIL) \[ *[0-9.]+s\] ",
    r"|^────────────$"
);
static NEXTEST_TOTALS: Pattern = pattern!(r"^     Summary \[ *[0-9.]+s\] ");
static NEXTEST_STATUS: Pattern = pattern!(r"^([ A-Z0-9/+-]{12}) \[[ 0-9.s]+\] (?:\([ 0-9/─]+\) )?(.+)$");
static NEXTEST_NOISE: Pattern = pattern!(
    r"^ Nextest run ID |^    Starting [0-9]+ test|^─+$|^  (stdout|stderr|output) ─+$",
    r"|^    test result: |^    test .+ \.\.\. FAILED$"
);

fn libtest(lines: &[&str], digest: &mut Digest) {
    let mut totals = [0u64; 4];
    for run in lines.split_inclusive(|line| TOTALS.is_match(line)) {
        let counts = run.last().and_then(|line| TOTALS.captures(line)).map(|found| found.extract::<4>().1);
        for (total, count) in totals.iter_mut().zip(counts.into_iter().flatten()) {
            *total = total.saturating_add(count.parse().unwrap_or(0));
        }
        one_binary(&run[..run.len() - usize::from(counts.is_some())], digest);
    }
    if lines.iter().any(|line| TOTALS.is_match(line)) {
        let counts = totals.iter().zip(["passed", "failed", "ignored", "filtered out"]);
        let counts = counts.filter(|(count, what)| **count > 0 || *what == "passed");
        let counts: Vec<_> = counts.map(|(count, what)| format!("{count} {what}")).collect();
        // A binary that crashes prints no totals of its own.
        let failed = totals[1] > 0 || lines.iter().any(|line| line.starts_with("error: test failed"));
        digest.keep(format!("test result: {}. {}", if failed { "FAILED" } else { "ok" }, counts.join("; ")));
    }
}

/// A failure is named up to three times: as it happens, above its output, and in a closing list. Once is enough.
fn one_binary(lines: &[&str], digest: &mut Digest) {
    let is_list = |at: &usize| lines[at + 1..].iter().all(|line| line.is_empty() || line.starts_with("    "));
    let list = lines.iter().rposition(|line| *line == "failures:").filter(is_list);
    let (lines, listed) = lines.split_at(list.unwrap_or(lines.len()));
    let mut unnamed: BTreeSet<_> = listed.iter().filter_map(|line| line.strip_prefix("    ")).collect();
    let lines: Vec<_> = lines.iter().copied().filter(|line| list.is_none() || !FAILED.is_match(line)).collect();
    for part in lines.chunk_by(|_, next| !DETAILS.is_match(next)) {
        let name = DETAILS.captures(part[0]).map(|found| found.extract::<1>().1[0]);
        if let Some(name) = name {
            digest.keep(format!("{} {name}", if unnamed.remove(name) { "FAILED" } else { "output of" }));
        }
        test_output(&part[usize::from(name.is_some())..], digest);
    }
    unnamed.iter().for_each(|name| digest.keep(format!("FAILED {name}")));
}

fn test_output(lines: &[&str], digest: &mut Digest) {
    let mut in_backtrace = false;
    for (at, line) in lines.iter().enumerate() {
        in_backtrace =
            *line == "stack backtrace:" || (in_backtrace && (FUNCTION.is_match(line) || PLACE.is_match(line)));
        if !in_backtrace {
            if !NOISE.is_match(line) {
                digest.keep(PANIC.replace(line, "panicked at "));
            }
        } else if let Some(function) = FUNCTION.captures(line) {
            match lines.get(at + 1).and_then(|line| PLACE.captures(line)) {
                Some(_) if function[1].ends_with("{{closure}}") && is_last_own(&lines[at + 2..]) => {}
                Some(place) if !LIBRARY.is_match(&place[1]) => {
                    digest.keep(format!("  in {} at {}", &function[1], &place[1]))
                }
                _ => digest.omit(Omission::LibraryFrames),
            }
        }
    }
}

/// The outermost closure is the one that `#[test]` wraps around the function.
fn is_last_own(below: &[&str]) -> bool {
    below.first().is_some_and(|line| line.ends_with("FnOnce::call_once"))
}

fn nextest_extent(lines: &[&str]) -> Option<usize> {
    if lines[0].starts_with('─') && !lines.get(1).is_some_and(|line| line.starts_with(" Nextest run ID ")) {
        return Some(0);
    }
    let end = through(lines, &NEXTEST_TOTALS)?;
    Some(end + count_while(&lines[end..], |line| NEXTEST_STATUS.is_match(line)))
}

fn nextest(lines: &[&str], digest: &mut Digest) {
    let mut named = HashSet::new();
    for part in lines.chunk_by(|_, next| !NEXTEST_STATUS.is_match(next) && !NEXTEST_TOTALS.is_match(next)) {
        let status = NEXTEST_STATUS.captures(part[0]).map(|found| found.extract::<2>().1);
        if let Some([status, name]) = status
            && !matches!(status.trim(), "PASS" | "SKIP" | "START")
            && named.insert((status, name))
        {
            digest.keep(format!("{} {name}", status.trim()));
        }
        let listed = |line: &str| status.is_some_and(|[_, name]| name.split(' ').nth(1) == Some(line.trim()));
        let output =
            part[usize::from(status.is_some())..].iter().filter(|line| !NEXTEST_NOISE.is_match(line) && !listed(line));
        let output = output.map(|line| match NEXTEST_TOTALS.find(line) {
            Some(prefix) => &line[prefix.end()..],
            None => line.strip_prefix("    ").unwrap_or(line),
        });
        test_output(&output.collect::<Vec<_>>(), digest);
    }
}
