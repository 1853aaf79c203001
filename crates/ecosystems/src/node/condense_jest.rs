//! Jest and Vitest.

use regex::Regex;

use crate::condense::{Digest, Format, Omission, count_while, indent, through};
use px_base::text::{Pattern, pattern};

pub static JEST: Format = Format { opens: &JEST_OPENS, extent: jest_extent, shorten: jest };
pub static VITEST: Format = Format { opens: &VITEST_OPENS, extent: vitest_extent, shorten: vitest };

pub static LIBRARY: Pattern = pattern!(r"node_modules/|(^|[ (])node:[a-z]|\((<anonymous>|index [0-9]+)\)");
static JEST_OPENS: Pattern =
    pattern!(r"^ ?(PASS|FAIL) +([^ ]+ )?[^ ]+\.[cm]?[jt]sx?( \(.*\))?$|^  ● |^Test Suites: .* total$");
static JEST_TOTALS: Pattern = pattern!(r"^Tests: +.*[0-9]+ total$");
static JEST_FOOTER: Pattern = pattern!(r"^(Snapshots: +0 total|Time: +[0-9]|Ran all test suites)");
static JEST_NOISE: Pattern = pattern!(r"^ ?PASS +[^ ]|^ +[✓√✕×○✎] |^Test Suites: [0-9]+ passed, ");
static VITEST_OPENS: Pattern = pattern!(
    r"^ (RUN|DEV) +v[0-9]+\.[0-9]|^⎯+ Failed (Tests|Suites) [0-9]+ ⎯+$|^ FAIL  [^ ]+ [>\[] ",
    r"|^ [✓❯] [^ ]+ \([0-9]+ tests?|^ Test Files  "
);
static VITEST_TOTALS: Pattern = pattern!(r"^      Tests  ([0-9]|no tests)");
static VITEST_FOOTER: Pattern = pattern!(r"^   (Start at|Duration)  ");
static VITEST_NOISE: Pattern = pattern!(
    r"^ (RUN|DEV) +v[0-9]|^ +[✓↓] |^⎯+(\[[0-9/]+\]| Failed [A-Za-z]+ [0-9]+ )?⎯*$",
    r"|^ Test Files  [0-9]+ passed \("
);
static VITEST_PREVIEW: Pattern = pattern!(r"^ ❯ .+ \([0-9]+ tests?|^ +[×→] ");
static SOURCE: Pattern = pattern!(r"^ +(> +)?([0-9]+) ?\|(.*)$");
static CARET: Pattern = pattern!(r"^ +\| *\^+$");
static FRAME: Pattern = pattern!(r"^ +(at|❯) .*(:[0-9]+:[0-9]+\)?|\(<anonymous>\)|\(index [0-9]+\))( \{)?$");

fn jest_extent(lines: &[&str]) -> Option<usize> {
    with_footer(lines, &JEST_TOTALS, &JEST_FOOTER)
}

fn vitest_extent(lines: &[&str]) -> Option<usize> {
    with_footer(lines, &VITEST_TOTALS, &VITEST_FOOTER)
}

fn with_footer(lines: &[&str], totals: &Regex, footer: &Regex) -> Option<usize> {
    let end = through(lines, totals)?;
    Some(end + count_while(&lines[end..], |line| footer.is_match(line)))
}

fn jest(lines: &[&str], digest: &mut Digest) {
    // After many files, Jest prints every failure a second time. With `| tail`, that may be the only time.
    let repeat = lines.iter().position(|line| *line == "Summary of all failing tests");
    let totals = lines.iter().rposition(|line| line.starts_with("Test Suites: "));
    let failures = |lines: &[&str]| lines.iter().filter(|line| line.starts_with("  ● ")).count();
    let repeated = match (repeat, totals) {
        (Some(from), Some(to)) if failures(&lines[..from]) >= failures(&lines[from..]) => from..to,
        _ => 0..0,
    };
    for (at, line) in lines.iter().enumerate() {
        let next = lines.get(at + 1).copied().unwrap_or_default();
        if !repeated.contains(&at) && !JEST_NOISE.is_match(line) && !JEST_FOOTER.is_match(line) && !is_group(line, next)
        {
            failure_line(line.strip_prefix("  ").filter(|rest| rest.starts_with('●')).unwrap_or(line), next, digest);
        }
    }
}

/// The title of a `describe` in the verbose list of tests.
fn is_group(line: &str, next: &str) -> bool {
    line.starts_with("  ") && indent(next) > indent(line) && JEST_NOISE.is_match(next)
}

fn vitest(lines: &[&str], digest: &mut Digest) {
    let has_details = lines.iter().any(|line| line.starts_with(" FAIL "));
    for (at, line) in lines.iter().enumerate() {
        let is_preview = has_details && VITEST_PREVIEW.is_match(line);
        if !is_preview && !VITEST_NOISE.is_match(line) && !VITEST_FOOTER.is_match(line) {
            failure_line(line, lines.get(at + 1).copied().unwrap_or_default(), digest);
        }
    }
}

/// Of a source excerpt, only the line that the caret points at stays.
fn failure_line(line: &str, next: &str, digest: &mut Digest) {
    match SOURCE.captures(line) {
        Some(source) if source.get(1).is_some() || CARET.is_match(next) => {
            digest.keep(format!("    {}| {}", &source[2], source[3].trim()));
        }
        Some(_) => digest.omit(Omission::Source),
        None if CARET.is_match(line) => {}
        None => keep_unless_library_frame(line, digest),
    }
}

pub fn keep_unless_library_frame(line: &str, digest: &mut Digest) {
    if FRAME.is_match(line) && LIBRARY.is_match(line) {
        digest.omit(Omission::LibraryFrames);
        // Node opens an error's properties at the end of its last frame.
        if line.ends_with('{') {
            digest.keep(format!("{}{{", &line[..indent(line).saturating_sub(4)]));
        }
    } else {
        digest.keep(line);
    }
}
