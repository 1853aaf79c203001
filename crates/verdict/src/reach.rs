//! Which of the old tests an edit to test code can affect.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use super::diff::{File, Side, Within};
use super::names;
use super::roles::Role;
use super::run::Run;
use px_base::text::{Pattern, pattern};
use px_ecosystems::TestStatus;
use px_ecosystems::source::{Definition, TokenKind, is_trivial};

/// The tests of a baseline, arranged to be found by the names that their source gives them.
pub struct OldTests<'a> {
    outcomes: BTreeMap<&'a str, TestStatus>,
    /// Each test's name, under its function and under each title that it may have.
    by_source_name: BTreeMap<&'a str, Vec<&'a str>>,
}

impl<'a> OldTests<'a> {
    pub fn new(baseline: &'a Run) -> Self {
        let outcomes = baseline.tests();
        let mut by_source_name = BTreeMap::<_, Vec<_>>::new();
        for &name in outcomes.keys() {
            let unnumbered = names::unnumbered(name);
            for source_name in names::titles(unnumbered).chain([names::function(unnumbered)]) {
                by_source_name.entry(source_name).or_default().push(name);
            }
        }
        Self { outcomes, by_source_name }
    }

    /// The tests that the change to `file` can affect. None if that could be any of them.
    pub fn affected_by(&self, file: &File) -> Option<Vec<String>> {
        let File { path, old, new, .. } = file;
        let old_tests = tests(old);
        let new_tests = tests(new);
        let around_before = test_code_besides(old, &old_tests);
        let around_now = test_code_besides(new, &[&new_tests[..], &additions(file)].concat());
        let stays_in_the_file = match file.is_deleted() {
            true => !old_tests.is_empty(),
            false => keeps_helpers(file) && only_declares(new, &around_before, &around_now),
        };
        if !stays_in_the_file || changes_shared_state(file) || !has_only_test_functions(file) {
            return None;
        }

        let in_file: Vec<&str> = self.starting_with(&format!("{path}::")).collect();
        let mut affected = BTreeSet::new();
        let mut unchanged_texts = BTreeSet::new();
        if around_before == around_now && imports_only_grew(old, new) {
            unchanged_texts.extend(new_tests.iter().map(|test| text(new, test)));
        } else {
            affected.extend(&in_file);
        }
        for test in old_tests.into_iter().filter(|test| !unchanged_texts.contains(text(old, test))) {
            // A title may be computed, and then only the file tells which tests are meant.
            let named = self.by_source_name.get(test.name.as_str()).unwrap_or(&in_file);
            if named.is_empty() {
                return None;
            }
            affected.extend(named);
        }
        Some(self.with_subtests(affected))
    }

    fn starting_with(&self, prefix: &str) -> impl Iterator<Item = &'a str> {
        let from_prefix = self.outcomes.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from_prefix.map(|(&name, _)| name).take_while(move |name| name.starts_with(prefix))
    }

    /// Those of `names` that ran, and the tests within them.
    fn with_subtests(&self, mut names: BTreeSet<&'a str>) -> Vec<String> {
        for name in names.clone() {
            names.extend(self.starting_with(&format!("{name} > ")));
        }
        names.retain(|name| self.outcomes.get(name) != Some(&TestStatus::Skipped));
        names.into_iter().map(String::from).collect()
    }
}

/// Whether whole tests were added, with their helpers and imports, and nothing that an old test uses was touched.
pub fn only_adds_tests(file: &File) -> bool {
    let added = additions(file);
    has_only_test_functions(file)
        && added.iter().any(|it| it.is_test)
        && test_code_besides(&file.old, &[]) == test_code_besides(&file.new, &added)
        && imports_only_grew(&file.old, &file.new)
}

/// Whether it is source whose tests px can tell apart, which a shell script's are not.
pub fn is_program(file: &File) -> bool {
    file.new.outline.language.is_some_and(|language| language.defines_tests)
}

/// Whether all that changed for the tests is test code, and no setting, data or example in the documentation.
fn has_only_test_functions(file: &File) -> bool {
    let File { old, new, .. } = file;
    matches!(file.role, Role::Test | Role::Code)
        && is_program(file)
        && !(tests(old).is_empty() && tests(new).is_empty())
        && file.inline().is_none_or(|inline| inline.same_examples(&old.outline.text, &new.outline.text))
}

fn tests(side: &Side) -> Vec<&Definition> {
    side.definitions(Within::Tests).filter(|it| it.is_test).collect()
}

fn text<'a>(side: &'a Side, definition: &Definition) -> &'a str {
    &side.outline.text[definition.range.clone()]
}

fn holds_test(side: &Side, outer: &Definition) -> bool {
    side.definitions(Within::Tests).any(|it| it.is_test && outer.range.contains(&it.body.start))
}

/// The names that the old test code uses or defines.
fn old_names(old: &Side) -> BTreeSet<&str> {
    let tokens = old.tests.iter().flat_map(|test| old.outline.tokens(test.clone()));
    let used = tokens.filter(|&(kind, at, _)| kind == TokenKind::Name && !old.outline.in_import(at));
    used.map(|(.., name)| name)
        .chain(old.definitions(Within::Tests).map(|definition| definition.name.as_str()))
        .collect()
}

/// The new tests, with their groups and helpers.
fn additions(File { old, new, .. }: &File) -> Vec<&Definition> {
    let old_names = old_names(old);
    let mut mentions = BTreeMap::<&str, usize>::new();
    for name in new.outline.of_kind(TokenKind::Name, new.outline.whole()) {
        *mentions.entry(name).or_default() += 1;
    }
    // A helper that nothing calls, such as an automatic fixture, is there for its effect on other tests.
    let is_called = |it: &Definition| mentions.get(it.name.as_str()).is_some_and(|&count| count > 1);
    let added = new.definitions(Within::Tests).filter(|it| !old_names.contains(it.name.as_str()));
    added.filter(|it| is_called(it) || holds_test(new, it)).collect()
}

/// Whether the old helpers, which tests in other files may use, are as they were.
fn keeps_helpers(File { old, new, .. }: &File) -> bool {
    let tests = tests(old);
    let is_local = |it: &Definition| tests.iter().any(|test| test.range.contains(&it.body.start));
    let mut helpers = old.definitions(Within::Tests).filter(|it| !is_local(it) && !holds_test(old, it));
    helpers.all(|helper| new.outline.text.contains(text(old, helper)))
}

/// Whether the lines around the tests were only added to, and by nothing that acts when the file is loaded.
fn only_declares(side: &Side, before: &[&str], now: &[&str]) -> bool {
    let is_harmless = |line: &str| {
        let is_nested = line.starts_with(char::is_whitespace);
        is_nested || is_trivial(line) || side.outline.language.is_some_and(|it| it.declaration.is_match(line))
    };
    let before: BTreeSet<&str> = before.iter().copied().collect();
    let now: BTreeSet<&str> = now.iter().copied().collect();
    before.is_subset(&now) && now.difference(&before).all(|line| is_harmless(line))
}

/// Whether a new line of test code assigns to something imported or global, or calls a function as it declares it.
fn changes_shared_state(File { old, new, .. }: &File) -> bool {
    static ASSIGNMENT: Pattern = pattern!(r"(?:^|[{;])\s*(\w+)(?:\.\w+)+ *[-+*/]?=[^=]");
    let outline = &new.outline;
    let imports = outline.imports.iter().flat_map(|import| outline.of_kind(TokenKind::Name, import.clone()));
    let imported: BTreeSet<&str> = imports.collect();
    let before: BTreeSet<&str> = old.lines(Within::Tests).map(|(_, line)| line).collect();
    let reaches_out = |line: &str| {
        outline.language.is_some_and(|language| language.global_effect.is_match(line.trim_start()))
            || ASSIGNMENT.captures_iter(line).any(|found| imported.contains(&found[1]))
    };
    new.lines(Within::Tests).any(|(_, line)| !before.contains(line) && reaches_out(line))
}

/// The test code without its imports and `left_out`. Comments within a test count, as Go's hold expected output.
fn test_code_besides<'a>(side: &'a Side, left_out: &[&Definition]) -> Vec<&'a str> {
    let outline = &side.outline;
    let is_kept = |at: usize| !outline.in_import(at) && !left_out.iter().any(|it| it.range.contains(&at));
    let in_test = |at: usize| side.definitions(Within::Tests).any(|it| it.is_test && it.body.contains(&at));
    let comments = outline.comments.iter().filter(|comment| is_kept(comment.start) && in_test(comment.start));
    let lines = side.lines(Within::Tests).filter(|&(at, _)| is_kept(at)).map(|(_, line)| line);
    lines.chain(comments.map(|comment| &outline.text[comment.clone()])).collect()
}

/// Whether each old import is still there, and no other import brings in a name that the old tests use.
fn imports_only_grew(old: &Side, new: &Side) -> bool {
    let before = words_of_imports(old);
    let now = words_of_imports(new);
    let used = old_names(old);
    let is_harmless = |import: &BTreeSet<&str>| {
        let grown_from = before.iter().filter(|was| was.is_subset(import)).max_by_key(|was| was.len());
        let mut gained = import.iter().filter(|word| grown_from.is_none_or(|was| !was.contains(*word)));
        // A wildcard or an alias may bring in any name.
        used.is_empty() || gained.all(|word| !used.contains(word) && !["*", "as"].contains(word))
    };
    before.iter().all(|was| now.iter().any(|import| was.is_subset(import))) && now.iter().all(is_harmless)
}

/// For each import of the test code, its tokens without the punctuation.
fn words_of_imports(side: &Side) -> Vec<BTreeSet<&str>> {
    let is_word = |token: &&str| token.chars().any(|c| c.is_alphanumeric() || c == '*');
    let imports = side.outline.imports.iter().filter(|import| side.in_tests(import.start));
    imports.map(|import| side.outline.tokens(import.clone()).map(|(.., text)| text).filter(is_word).collect()).collect()
}
