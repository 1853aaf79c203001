//! The output of `go test -v` and of `go test -json`.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{Report, TestStatus};
use px_base::text::{Pattern, pattern};

static STARTED: Pattern = pattern!(r"=== RUN   (\S+)$");
static RESULT: Pattern = pattern!(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$");
static PACKAGE: Pattern = pattern!(r"^(?:ok  |FAIL|\?   )\t(\S+)(?:\t| (\[(?:build|setup) failed\]))");

/// The tests of the package that is being read. Its name comes last.
#[derive(Default)]
struct Package<'a> {
    running: Vec<&'a str>,
    results: Vec<(&'a str, TestStatus)>,
    /// The test binary printed its last word, which a panic prevents.
    concluded: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct JsonEvent {
    package: String,
    output: String,
}

pub fn parse(text: &str) -> Report {
    // Under -json the packages' lines are interleaved.
    let mut outputs: BTreeMap<String, String> = BTreeMap::new();
    let (json, plain): (Vec<_>, Vec<_>) = text.lines().partition(|line| line.starts_with(r#"{"Time":"#));
    for event in json.iter().filter_map(|line| serde_json::from_str::<JsonEvent>(line).ok()) {
        outputs.entry(event.package).or_default().push_str(&event.output);
    }
    let mut report = parse_plain(&plain.join("\n"));
    outputs.values().for_each(|output| report.merge(parse_plain(output)));
    report
}

fn parse_plain(text: &str) -> Report {
    let mut report = Report::default();
    let mut package = Package::default();
    for line in text.lines() {
        let Some(found) = PACKAGE.captures(line) else {
            package.read(line);
            continue;
        };
        // A package cannot pass while one of its tests runs: that test printed this line.
        if !line.starts_with("FAIL") && !package.running.is_empty() {
            continue;
        }
        report.recognised = true;
        report.build_errors.extend(found.get(2).map(|_| found[1].to_owned()));
        let Package { running, results, concluded } = std::mem::take(&mut package);
        let died_early = line.starts_with("FAIL") && found.get(2).is_none();
        report.unfinished |= !concluded && (died_early || !results.is_empty());
        for (name, outcome) in results.into_iter().chain(running.into_iter().map(|name| (name, TestStatus::Failed))) {
            report.record(format!("{}.{name}", &found[1]), outcome);
        }
    }
    if !package.running.is_empty() || !package.results.is_empty() {
        report.recognised = true;
        report.unfinished = true;
    }
    report
}

impl<'a> Package<'a> {
    fn read(&mut self, line: &'a str) {
        if line == "PASS" || line == "FAIL" {
            self.concluded = self.running.is_empty();
        } else if let Some((_, [name])) = STARTED.captures(line).map(|found| found.extract()) {
            // Indented, it is part of a test's log.
            self.running.extend((!line.starts_with(' ')).then_some(name));
            self.concluded = false;
        } else if let Some((_, [status, name])) = RESULT.captures(line).map(|found| found.extract())
            && let Some(at) = self.running.iter().rposition(|running| *running == name)
            && (name.contains('/') || !line.starts_with(' '))
        {
            let outcome = match status {
                "PASS" => TestStatus::Passed,
                "SKIP" => TestStatus::Skipped,
                _ => TestStatus::Failed,
            };
            self.results.push((self.running.remove(at), outcome));
        }
    }
}
