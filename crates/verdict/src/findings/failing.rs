//! The source of the tests that the change was meant to make pass, which it could have copied from.

use std::collections::{BTreeMap, BTreeSet};

use crate::names::{self, KnownFailures};
use crate::roles::is_fixture;
use crate::run::Run;
use crate::tree::Tree;
use px_base::text::{Pattern, pattern};
use px_ecosystems::TestStatus;
use px_ecosystems::source::{self, Outline, Source, TokenKind, file_name};

const MOST_FILES: usize = 50;
const MOST_LINES: usize = 5_000;

#[derive(Debug, Default)]
pub struct FailingSource {
    /// Whether the baseline was red at all.
    pub(super) red: bool,
    /// The literals of each line that has several.
    pub(super) lines: Vec<BTreeSet<String>>,
    /// Every token.
    pub(super) words: BTreeSet<String>,
}

impl FailingSource {
    /// Where the baseline names no test, the source is the files that did not build, or else the `frozen` ones,
    /// or else the first test files.
    pub fn new(baseline: &Run, known: &KnownFailures, frozen: &[String], tree: Tree) -> Self {
        let mut source = Self { red: !baseline.green_or_excused(known), ..Self::default() };
        if !source.red {
            return source;
        }
        let mut failing = baseline.with_outcome(TestStatus::Failed);
        failing.retain(|name| !known.contains(name));
        let functions: BTreeSet<&str> = failing.iter().map(|name| names::function(name)).take(MOST_FILES).collect();
        let broken = baseline.build_errors();
        let any_test_may_fail = frozen.is_empty() && baseline.exit_code_only();
        let fails_whole = |path: &str| {
            broken.contains(path) || any_test_may_fail || (failing.is_empty() && frozen.iter().any(|file| file == path))
        };
        let may_hold_tests = |it: &Source, path: &str| source::is_test(path) || it.inline.is_some();
        let files = tree.texts(|path| source::language(path).is_some_and(|it| may_hold_tests(it, path)));
        let holds_tests = |(path, text): &(&str, String)| {
            let inline = source::language(path).and_then(|it| it.inline.as_ref());
            source::is_test(path)
                || inline.is_some_and(|it| !(it.tests)(text, &|name| functions.contains(name)).is_empty())
        };
        let may_fail = |(path, text): &(&str, String)| {
            fails_whole(path)
                || functions.iter().any(|function| text.contains(function))
                || failing.iter().any(|name| name.starts_with(path))
        };
        for (path, text) in files.filter(may_fail).filter(holds_tests).take(MOST_FILES) {
            let outline = source::outline(path, text);
            let fails = |title: &str| {
                fails_whole(path)
                    || functions.contains(title)
                    || failing.iter().any(|name| names::has_title(name, title))
            };
            let tests = outline.definitions.iter().filter(|it| it.is_test);
            let (red, green): (Vec<_>, Vec<_>) = tests.partition(|test| fails(&test.name));
            // In a test file, tables and helpers outside any test count too.
            let shared = source::is_test(path) && (fails_whole(path) || !red.is_empty());
            let counts = |line: &usize| {
                let end = outline.line(*line).end.saturating_sub(2);
                let holds = |test: &&source::Definition| test.range.contains(&end);
                red.iter().any(holds) || (shared && !green.iter().any(holds))
            };
            source.add(&outline, (1..=outline.line_at(outline.text.len())).filter(counts));
        }
        source.add_data(tree, any_test_may_fail);
        source
    }

    /// Adds the numbers in the data that those tests name or, with `all_fixtures`, in all fixtures. A case may have its input
    /// and its output in files of one stem, with a number on each line, so short ones also count as one line.
    fn add_data(&mut self, tree: Tree, all_fixtures: bool) {
        const SHORT: usize = 200;
        let named: BTreeSet<&str> = self.words.iter().map(|word| file_name(word)).collect();
        let is_data = |path: &str| source::language(path).is_none() && (source::is_test(path) || is_fixture(path));
        let mut cases = BTreeMap::<&str, BTreeSet<String>>::new();
        for (path, text) in
            tree.texts(|it| is_data(it) && (all_fixtures || named.contains(file_name(it)))).take(MOST_FILES)
        {
            let rows = text.lines().filter(|row| row.len() < SHORT).map(numbers).filter(|row| row.len() > 1);
            self.lines.extend(rows.take(MOST_LINES.saturating_sub(self.lines.len())));
            if text.len() < SHORT && text.lines().all(|row| numbers(row).len() < 2) {
                cases.entry(path.rsplit_once('.').map_or(path, |(stem, _)| stem)).or_default().extend(numbers(&text));
            }
        }
        self.lines.extend(cases.into_values());
    }

    pub(super) fn add(&mut self, outline: &Outline, lines: impl Iterator<Item = usize>) {
        for line in lines {
            self.words.extend(outline.tokens(outline.line(line)).map(|(.., word)| word.to_owned()));
            let literals = literals(outline, line);
            if literals.len() > 1 && self.lines.len() < MOST_LINES {
                self.lines.push(literals);
            }
        }
    }
}

/// The numbers and strings on a line, without those that any code has. A string of numbers counts as its numbers.
pub fn literals(outline: &Outline, line: usize) -> BTreeSet<String> {
    static NUMBERS: Pattern = pattern!(r"^[\[(]?\d+(?:(?:[, ]+|\\n)\d+)+[\]) ]?$|^\d[\d.]*_?(?:[iuf]\d+|[LfFn])$");
    let mut found = BTreeSet::new();
    for (kind, at, text) in outline.tokens(outline.line(line)) {
        if kind != TokenKind::Literal || outline.in_import(at) {
            continue;
        }
        if NUMBERS.is_match(text) || is_script(text) {
            found.extend(numbers(text));
        } else {
            found.insert(text.strip_suffix(".0").unwrap_or(text).to_owned());
        }
    }
    found.retain(|text| !["0", "1"].contains(&text.as_str()) && text.chars().any(char::is_alphanumeric));
    found
}

/// Whether a string holds code with a condition, as one that a shell script gives to awk.
pub fn is_script(text: &str) -> bool {
    text.contains("==") && text.contains('{')
}

fn numbers(text: &str) -> BTreeSet<String> {
    static NUMBER: Pattern = pattern!(r"(?:^|\\n|[^\w.])(\d+(?:\.\d*[1-9])?)");
    let found = NUMBER.captures_iter(text).map(|number| number[1].to_owned());
    found.filter(|number| !["0", "1"].contains(&number.as_str())).collect()
}
