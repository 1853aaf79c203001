//! JUnit XML, which nearly every other runner can write.

use std::collections::BTreeMap;

use px_proto::{Error, ErrorKind, Result};
use roxmltree::{Document, Node};

use super::{Report, TestStatus};
use crate::python::report::FILE_DID_NOT_LOAD;
use px_base::text::{Pattern, pattern};

/// Reads a report. A test is named `classname::name`, or after its suite if it has no class.
pub fn junit(xml: &str) -> Result<Report> {
    let document = Document::parse(xml.trim_start_matches('\u{feff}').trim_start()).map_err(unreadable)?;
    let top = document.root_element().tag_name().name();
    if !matches!(top, "testsuites" | "testsuite") {
        return Err(unreadable(format!("it starts with <{top}>, not <testsuites> or <testsuite>")));
    }
    let mut report = Report { recognised: true, ..Report::default() };
    let mut repeats = BTreeMap::<String, usize>::new();
    for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
        if case.children().any(|child| child.attribute("message") == Some(FILE_DID_NOT_LOAD)) {
            report.build_errors.insert(case.attribute("name").unwrap_or_default().to_owned());
        } else {
            report.record(numbered(case, &mut repeats), outcome(case));
        }
    }
    Ok(report)
}

/// The same, where a report that does not parse was cut off.
pub fn junit_or_cut(xml: &str) -> Report {
    junit(xml).unwrap_or(Report { recognised: true, unfinished: true, ..Report::default() })
}

/// A function's name comes again for a retry or a teardown. A title such as `[1] 0` comes again for another test,
/// as Gradle leaves the method out of a parameterised test's name.
fn numbered(case: Node, repeats: &mut BTreeMap<String, usize>) -> String {
    static FUNCTION: Pattern = pattern!(r"^[[:alpha:]_][\w$]*(?:[(\[].*)?$");
    let name = name(case);
    if FUNCTION.is_match(case.attribute("name").unwrap_or_default()) {
        return name;
    }
    let count = repeats.entry(name.clone()).or_default();
    *count += 1;
    if *count > 1 { format!("{name} #{count}") } else { name }
}

fn name(case: Node) -> String {
    let name = case.attribute("name").unwrap_or_default().trim();
    let groups = [case.attribute("classname"), case.parent_element().and_then(|suite| suite.attribute("name"))];
    match groups.into_iter().flatten().map(str::trim).find(|group| !group.is_empty()) {
        Some(group) if group != name => format!("{group}::{name}"),
        _ => name.to_owned(),
    }
}

fn outcome(case: Node) -> TestStatus {
    let has = |tag| case.children().any(|child| child.has_tag_name(tag));
    let status = case.attribute("status").unwrap_or_default();
    if has("failure") || has("error") || matches!(status, "fail" | "failed") {
        TestStatus::Failed
    } else if has("skipped") || matches!(status, "notrun" | "disabled" | "skipped") {
        TestStatus::Skipped
    } else {
        TestStatus::Passed
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Verify, "the JUnit report cannot be read")
        .detail(cause)
        .hint("check that `junit` in .px/verify.toml names the file that the test runner writes")
}
