//! node:test, in its TAP and spec styles.

use super::condense_jest::{LIBRARY, keep_unless_library_frame};
use crate::condense::{Digest, Format, Omission, count_while, indent, through};
use px_base::text::{Pattern, pattern};

pub static TAP: Format = Format { opens: &TAP_OPENS, extent: |lines| through(lines, &TAP_END), shorten: tap };
pub static SPEC: Format = Format { opens: &SPEC_OPENS, extent: spec_extent, shorten: spec };

static TAP_OPENS: Pattern = pattern!(r"^TAP version 1[34]$|^ *# Subtest: |^# tests [0-9]+$");
static TAP_END: Pattern = pattern!(r"^# duration_ms [0-9.]+$");
static TAP_RESULT: Pattern = pattern!(r"^ *(not )?ok [0-9]+ - (.*)$");
static TAP_NOISE: Pattern = pattern!(r"^TAP version |^ *# Subtest: |^ *1\.\.[0-9]+$");
static TAP_FIELD_NOISE: Pattern = pattern!(
    r"^(duration_ms|type|failureType|operator): |^(signal: ~|stack: \|-|name: 'AssertionError')$",
    r"|^code: 'ERR_(ASSERTION|TEST_FAILURE)'$"
);
static SPEC_OPENS: Pattern = pattern!(r"^ *[✔✖﹣] .* \([0-9.]+ms\)( # .*)?$|^▶ [^ ]|^ℹ tests [0-9]+$");
static SPEC_END: Pattern = pattern!(r"^ℹ duration_ms [0-9.]+$");
static SPEC_RESULT: Pattern = pattern!(r"^ *([✔✖﹣▶⚠]) (.*?)(?: \([0-9.]+ms\))?$");
static SPEC_NOISE: Pattern =
    pattern!(r"^ +(generatedMessage: (true|false)|code: 'ERR_ASSERTION'|operator: '[A-Za-z=!]+'|diff: 'simple'),?$");
static COUNT: Pattern = pattern!(r"^[#ℹ] (tests|suites|pass|fail|cancelled|skipped|todo|duration_ms) ([0-9.]+)$");

const SPEC_RECAP: &str = "✖ failing tests:";

fn tap(all: &[&str], digest: &mut Digest) {
    let mut lines = all;
    while let Some((line, rest)) = lines.split_first() {
        lines = rest;
        if let Some(result) = TAP_RESULT.captures(line) {
            let margin = indent(line) + 2;
            let (fields, rest) =
                rest.split_at(count_while(rest, |line| indent(line) >= margin && !is_tap_line(line, margin)));
            lines = rest;
            if result.get(1).is_some() {
                digest.keep(format!("not ok: {}", &result[2]));
                tap_fields(fields.iter().map(|field| &field[margin..]), digest);
            }
        } else if !TAP_NOISE.is_match(line) && !COUNT.is_match(line) {
            keep_unless_library_frame(line.strip_prefix("# ").unwrap_or(line), digest);
        }
    }
    totals(all, digest);
}

/// Whether a line that is indented like a field begins the subtests of the next test.
fn is_tap_line(line: &str, margin: usize) -> bool {
    indent(line) > margin && line.trim_start().starts_with("# Subtest: ")
}

fn tap_fields<'a>(fields: impl Iterator<Item = &'a str> + Clone, digest: &mut Digest) {
    if fields.clone().any(|field| field == "failureType: 'subtestsFailed'") {
        return;
    }
    let mut in_stack = false;
    for field in fields.filter(|field| !matches!(*field, "---" | "...")) {
        in_stack = field == "stack: |-" || (in_stack && field.starts_with(' '));
        if in_stack && LIBRARY.is_match(field) {
            digest.omit(Omission::LibraryFrames);
        } else if !TAP_FIELD_NOISE.is_match(field) {
            digest.keep(field.strip_suffix(" |-").unwrap_or(field));
        }
    }
}

fn spec_extent(lines: &[&str]) -> Option<usize> {
    let end = through(lines, &SPEC_END)?;
    if lines.get(end + 1) != Some(&SPEC_RECAP) {
        return Some(end);
    }
    let in_recap = |line: &str| line.is_empty() || line.starts_with([' ', '✖', '⚠']) || line.starts_with("test at ");
    Some(end + count_while(&lines[end..], in_recap))
}

/// Failures are told again at the end, with their locations. Where that is so, only the second telling stays.
fn spec(lines: &[&str], digest: &mut Digest) {
    let recap = lines.iter().position(|line| *line == SPEC_RECAP);
    let mut repeated_below = None;
    for (at, line) in lines.iter().enumerate().filter(|(_, line)| !line.trim().is_empty() && **line != SPEC_RECAP) {
        if let Some(result) = SPEC_RESULT.captures(line) {
            let failed = &result[1] == "✖";
            repeated_below = (failed && recap.is_some_and(|recap| at < recap)).then(|| indent(line));
            if failed && repeated_below.is_none() {
                digest.keep(format!("✖ {}", &result[2]));
            }
        } else if repeated_below.is_none_or(|margin| indent(line) <= margin) {
            repeated_below = None;
            if !SPEC_NOISE.is_match(line) && !COUNT.is_match(line) {
                keep_unless_library_frame(line, digest);
            }
        }
    }
    totals(lines, digest);
}

fn totals(lines: &[&str], digest: &mut Digest) {
    let counts = lines.iter().filter_map(|line| COUNT.captures(line)).map(|found| found.extract().1);
    let counts = counts
        .filter(|[what, count]| !matches!(*what, "suites" | "duration_ms") && (*count != "0" || *what == "tests"));
    digest.keep(counts.map(|[what, count]| format!("{what} {count}")).collect::<Vec<_>>().join(", "));
}
