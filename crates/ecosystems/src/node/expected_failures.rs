//! Finds the tests that are marked `.failing`. Bun reports them as passed when they fail, as Jest did before 30.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use regex::Regex;

use crate::source::{self, Definition};
use crate::{Report, TestStatus};
use px_base::text::{Pattern, pattern};

static MARKED: Pattern = pattern!(r"^[a-zA-Z.]+\.failing[.(]");
/// What `.each` or a template fills in.
static PLACEHOLDER: Pattern = pattern!(r"%[a-zA-Z#$]|\$\{[^}]*\}|\$[a-zA-Z0-9_.#]+");

/// Counts those as skipped. A test's name starts with its file's path from one of the `folders`.
pub fn skip_expected_failures(report: &mut Report, folders: &[&Path]) {
    let mut marked: HashMap<&str, Vec<Regex>> = HashMap::new();
    for (name, status) in report.tests.iter_mut().filter(|(_, status)| **status == TestStatus::Passed) {
        let Some((file, titles)) = name.split_once("::") else { continue };
        let patterns = marked.entry(file).or_insert_with(|| marked_titles(file, folders));
        if patterns.iter().any(|pattern| pattern.is_match(titles)) {
            *status = TestStatus::Skipped;
        }
    }
}

fn marked_titles(file: &str, folders: &[&Path]) -> Vec<Regex> {
    if super::source::SOURCE.grammar(file).is_none() {
        return Vec::new();
    }
    let path = folders.iter().map(|folder| folder.join(file)).find(|path| path.is_file());
    let text = path.and_then(|path| fs::read(path).ok()).unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    if !text.contains(".failing") {
        return Vec::new();
    }
    let outline = source::outline(file, text.into_owned());
    let is_marked = |test: &&Definition| test.is_test && MARKED.is_match(&outline.code[test.range.clone()]);
    outline.definitions.iter().filter(is_marked).filter_map(|test| title_pattern(&test.name)).collect()
}

/// Matches the end of a name such as `calc > adds 2 #2`.
fn title_pattern(title: &str) -> Option<Regex> {
    let fixed_parts: Vec<String> =
        PLACEHOLDER.split(title).map(|part| regex::escape(&part.replace('\\', ""))).collect();
    Regex::new(&format!("(?:^| > ){}(?: #[0-9]+)?$", fixed_parts.join(".*"))).ok()
}
