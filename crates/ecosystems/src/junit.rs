//! JUnit XML, which nearly every other runner can write.

use px_proto::{Error, ErrorKind, Result};
use roxmltree::{Document, Node};

use super::{Report, TestStatus};

/// Reads a report. A test is named `classname::name`, or after its suite if it has no class.
pub fn junit(xml: &str) -> Result<Report> {
    let document = Document::parse(xml.trim_start_matches('\u{feff}').trim_start()).map_err(unreadable)?;
    let top = document.root_element().tag_name().name();
    if !matches!(top, "testsuites" | "testsuite") {
        return Err(unreadable(format!("it starts with <{top}>, not <testsuites> or <testsuite>")));
    }
    let mut report = Report { recognised: true, ..Report::default() };
    for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
        // This is how pytest reports a file that does not import.
        if case.children().any(|child| child.attribute("message") == Some("collection failure")) {
            report.build_errors.insert(case.attribute("name").unwrap_or_default().to_owned());
        } else {
            report.record(name(case), outcome(case));
        }
    }
    Ok(report)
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
