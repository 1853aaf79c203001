//! The JSON lines that px's own hooks write from inside pytest, unittest, Jest, Vitest and node:test.

use serde::Deserialize;

use super::{Report, TestStatus};

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    Start,
    Test {
        file: Option<String>,
        name: Option<String>,
        outcome: TestStatus,
    },
    /// A file did not load.
    Broken {
        file: String,
    },
    /// One of the runner's processes ended before its tests did.
    Cut,
    End,
}

pub fn parse(text: &str) -> Report {
    let mut report = Report { recognised: true, ..Report::default() };
    let mut ended = false;
    for line in text.lines() {
        match serde_json::from_str(line) {
            Ok(Event::Start) => ended = false,
            Ok(Event::Test { file, name, outcome }) => {
                let parts: Vec<_> = [file, name].into_iter().flatten().filter(|part| !part.is_empty()).collect();
                report.record(parts.join("::"), outcome);
            }
            Ok(Event::Broken { file }) => {
                report.build_errors.insert(if file.is_empty() { ".".into() } else { file });
            }
            Ok(Event::End) => ended = true,
            Ok(Event::Cut) | Err(_) => report.unfinished = true,
        }
    }
    report.unfinished |= !ended;
    report
}
