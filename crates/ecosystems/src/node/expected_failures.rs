//! Finds the tests that are marked `.failing`. Bun reports them as passed when they fail, as Jest did before 30.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use regex::Regex;

use crate::{Report, TestStatus, source};
use px_base::text::{Pattern, pattern};

static MARKED: Pattern = pattern!(r"^[a-zA-Z.]+\.failing[.(]");
/// What `.each` or a template fills in.
static PLACEHOLDER: Pattern = pattern!(r"%[a-zA-Z#$]|\$\{[^}]*\}|\$[a-zA-Z0-9_.#]+");

/// The titles in one file that has such a test.
#[derive(Default)]
struct Titles {
    marked: Vec<Regex>,
    others: Vec<Regex>,
}

/// Counts those as skipped, unless the name could as well be another test's. A test's name starts with its file's
/// path from one of the `folders`.
pub fn skip_expected_failures(report: &mut Report, folders: &[&Path]) {
    let mut files: HashMap<&str, Titles> = HashMap::new();
    for (name, status) in report.tests.iter_mut().filter(|(_, status)| **status == TestStatus::Passed) {
        let Some((file, name)) = name.split_once("::") else { continue };
        let titles = files.entry(file).or_insert_with(|| read_titles(file, folders).unwrap_or_default());
        let is_among = |patterns: &[Regex]| patterns.iter().any(|pattern| pattern.is_match(name));
        if is_among(&titles.marked) && !is_among(&titles.others) {
            *status = TestStatus::Skipped;
        }
    }
}

fn read_titles(file: &str, folders: &[&Path]) -> Option<Titles> {
    super::source::SOURCE.grammar(file)?;
    let path = folders.iter().map(|folder| folder.join(file)).find(|path| path.is_file())?;
    let text = String::from_utf8_lossy(&fs::read(path).ok()?).into_owned();
    if !text.contains(".failing") {
        return None;
    }
    let outline = source::outline(file, text);
    let mut titles = Titles::default();
    for test in outline.definitions.iter().filter(|definition| definition.is_test) {
        let is_marked = MARKED.is_match(&outline.code[test.range.clone()]);
        let list = if is_marked { &mut titles.marked } else { &mut titles.others };
        list.extend(title_pattern(&test.name));
    }
    Some(titles)
}

/// Matches the end of a name such as `calc > adds 2 #2`. None for a title that is all placeholders, and fits any name.
fn title_pattern(title: &str) -> Option<Regex> {
    let fixed_parts: Vec<String> =
        PLACEHOLDER.split(title).map(|part| regex::escape(&part.replace('\\', ""))).collect();
    if fixed_parts.iter().all(|part| part.trim().is_empty()) {
        return None;
    }
    Regex::new(&format!("(?:^| > ){}(?: #[0-9]+)?$", fixed_parts.join(".*"))).ok()
}
