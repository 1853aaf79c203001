//! The Test Anything Protocol, as ava, tape, node-tap, bats and many scripts print it.

use std::collections::BTreeMap;

use super::{Report, TestStatus};
use crate::condense::{Digest, Format, Omission, count_while, indent};
use crate::node::LIBRARY_FRAME;
use px_base::text::{Pattern, pattern};

pub static FORMAT: Format = Format { opens: &OPENS, extent, shorten };

static OPENS: Pattern = pattern!(r"^TAP version 1[234]$|^1\.\.[0-9]+$");
static PLAN: Pattern = pattern!(r"^1\.\.([0-9]+)( *#.*)?$");
static RESULT: Pattern = pattern!(r"^ *(not )?ok(?: ([0-9]+))?(?: (- )?(.*))?$");
static DIRECTIVE: Pattern = pattern!(r"(?i)(?:^| )# *(skip|todo|time=).*$");
static TOTAL: Pattern = pattern!(r"^# (tests|pass|fail|skip|todo|ok)\b");

/// One stream, from its first line to the next stream's.
#[derive(Default)]
struct Stream<'a> {
    planned: Option<usize>,
    seen: usize,
    /// The subtests that are open, each with the indentation of its own result.
    parents: Vec<(usize, &'a str)>,
    /// tape names a test in a comment, and then gives a result for each assertion.
    heading: Option<&'a str>,
    has_headings: bool,
    in_yaml: bool,
}

pub fn parse(text: &str) -> Report {
    let mut report = Report::default();
    let mut repeats = BTreeMap::<String, usize>::new();
    let mut stream = Stream::default();
    let mut previous = "";
    for line in text.lines() {
        let plan = PLAN.captures(line).and_then(|found| found[1].parse().ok());
        if line.starts_with("TAP version ") || (plan.is_some() && stream.planned.is_some()) {
            report.unfinished |= report.recognised && !stream.is_whole();
            stream = Stream::default();
        }
        report.recognised |= plan.is_some() || line.starts_with("TAP version ");
        report.unfinished |= line.starts_with("Bail out!");
        stream.planned = plan.or(stream.planned);
        if let Some((name, outcome)) = stream.read(line, previous) {
            let count = repeats.entry(name.clone()).or_default();
            *count += usize::from(stream.heading.is_none());
            report.record(if *count > 1 { format!("{name} #{count}") } else { name }, outcome);
        }
        previous = line;
    }
    report.unfinished |= !stream.is_whole();
    // A line that starts with "ok" means nothing without a plan or a version.
    if report.recognised && !report.tests.is_empty() { report } else { Report::default() }
}

impl<'a> Stream<'a> {
    fn is_whole(&self) -> bool {
        self.planned.is_some_and(|planned| self.seen >= planned)
    }

    fn read(&mut self, line: &'a str, previous: &str) -> Option<(String, TestStatus)> {
        let (margin, text) = (indent(line), line.trim());
        if self.in_yaml || (text == "---" && RESULT.is_match(previous)) {
            self.in_yaml = text != "..." && (margin > 0 || text.is_empty());
            if margin > 0 {
                return None;
            }
        }
        if let Some(name) = text.strip_prefix("# Subtest: ") {
            self.parents.push((margin, name));
        } else if let Some(heading) = line.strip_prefix("# ") {
            self.has_headings |= previous.starts_with("TAP version ");
            self.heading = self.has_headings.then_some(heading);
        }
        // Other tools print "ok" too, with neither a number nor a dash.
        let found =
            RESULT.captures(line).filter(|found| found.get(2).or(found.get(3)).is_some() || text.ends_with("ok"))?;
        self.seen += usize::from(margin == 0);
        self.heading = self.heading.filter(|_| found.get(3).is_none());
        let open = self.parents.len();
        self.parents.retain(|&(parent, _)| parent < margin);
        // Inside a subtest, a result that closes no subtest is one assertion.
        if margin > 0 && self.parents.len() == open {
            return None;
        }
        let description = found.get(4).map_or("", |description| description.as_str());
        let outcome = match DIRECTIVE.captures(description) {
            Some(directive) if !directive[1].ends_with('=') => TestStatus::Skipped,
            _ if found.get(1).is_some() => TestStatus::Failed,
            _ => TestStatus::Passed,
        };
        let own = DIRECTIVE.replace(description, "");
        let own = if own.trim().is_empty() { format!("test {}", self.seen) } else { own.trim().to_owned() };
        let names: Vec<&str> =
            self.parents.iter().map(|&(_, name)| name).chain([self.heading.unwrap_or(&own)]).collect();
        Some((names.join(" > "), outcome))
    }
}

/// Up to the last result or the plan, with the details and totals that follow it.
fn extent(lines: &[&str]) -> Option<usize> {
    let last = lines.iter().rposition(|line| RESULT.is_match(line) || PLAN.is_match(line))?;
    let end = last + 1 + count_while(&lines[last + 1..], |line| line.starts_with([' ', '#']));
    Some(if lines[..end].iter().any(|line| RESULT.is_match(line)) { end } else { 0 })
}

fn shorten(lines: &[&str], digest: &mut Digest) {
    let mut heading = None;
    let mut passed = 0;
    for (at, line) in lines.iter().enumerate() {
        let text = line.trim_start();
        let heads_results = lines.get(at + 1).is_some_and(|next| RESULT.is_match(next) && !next.contains(" - "));
        if text.starts_with("# ") && heads_results {
            heading = Some(line);
        } else if RESULT.is_match(line) && text.starts_with("ok") {
            passed += usize::from(DIRECTIVE.captures(line).is_none_or(|directive| directive[1].ends_with('=')));
        } else if LIBRARY_FRAME.is_match(line) {
            digest.omit(Omission::LibraryFrames);
        } else if !OPENS.is_match(text) && !TOTAL.is_match(line) && !matches!(text, "---" | "...") {
            heading.take().into_iter().chain([line]).for_each(|line| digest.keep(line));
        }
    }
    digest.keep(format!("{passed} ok"));
}
