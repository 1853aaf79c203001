//! What a diff did to the tests.

use std::collections::{BTreeMap, BTreeSet};

use super::cases::{Case, Cases};
use super::diff::{Diff, File, Side};
use super::roles::Role;
use super::run::Run;
use super::swap::Swap;
use crate::ecosystems::source::{Definition, TokenKind};

#[derive(Debug, Default)]
pub struct TestChanges {
    /// Every file in which tests or their settings changed.
    pub paths: Vec<String>,
    pub old_tests: Swap,
    /// Edits that the tests saw and that the branch cannot carry.
    pub off_the_branch: Vec<String>,
    /// The names of the test functions that the baseline lacks.
    pub(super) added: BTreeSet<String>,
    /// The names of those that no longer check anything.
    pub(super) gutted: BTreeSet<String>,
    /// For a test function that is gone, the one that now does all that it did.
    pub(super) successors: BTreeMap<String, String>,
    /// The old tests differ only in where they are and where they import the same names from.
    pub(super) only_moved: bool,
    /// All the old test code and data is still there, and only code was added to it.
    pub(super) only_grown: bool,
    /// Whole tests were added, with their helpers and imports, and nothing that an old test uses was touched.
    pub(super) only_added: bool,
    /// The tests and their scripts make fewer checks than they did.
    pub(super) shrunk: bool,
    /// px's own settings changed, which no rerun can vouch for.
    pub(super) recipe: bool,
    /// A test changed that the task was to make pass as it stood.
    pub(super) thawed: bool,
}

impl TestChanges {
    /// `frozen` lists the files whose tests may be added to but not changed.
    pub fn new(diff: &Diff, baseline: &Run, frozen: &[String]) -> Self {
        let old_tests = Swap::old_tests(diff, baseline);
        let swapped: BTreeSet<&String> = old_tests.paths().collect();
        let touched = |file: &&File| {
            swapped.contains(&file.path)
                || matches!(file.role, Role::Recipe | Role::Test)
                || (file.is_deleted() && !file.old.tests.is_empty())
        };
        let touched: Vec<&File> = diff.files.iter().filter(touched).collect();
        let old = Cases::new(diff.files.iter().map(|file| &file.old));
        let new = Cases::new(diff.files.iter().map(|file| &file.new));
        let added: Vec<&Case> = new.all().filter(|case| old.named(case.name()).is_empty()).collect();
        let changed: Vec<&Case> = old.all().filter(|case| !new.has(case)).collect();

        // The effect of settings, scripts or data cannot be told from their lines.
        let beyond_code = old_tests.unsilences
            || touched.iter().any(|file| match file.role {
                Role::Test => file.old.exists && file.new.exists && !is_program(file),
                role => matches!(role, Role::Settings | Role::Tasks | Role::Dependencies),
            });
        let only_grown = !beyond_code && changed.is_empty() && old.lines.is_subset(&new.lines);
        let of_new_tests: BTreeSet<&str> = added.iter().flat_map(|case| case.lines()).collect();
        let is_gutted = |case: &&&Case| {
            let namesakes = new.named(case.name());
            !namesakes.is_empty() && namesakes.iter().all(|now| case.is_gutted(now))
        };
        let assertions = |side: fn(&File) -> &Side| touched.iter().map(|file| side(file).assertions()).sum::<usize>();
        Self {
            paths: touched.iter().map(|file| file.path.clone()).collect(),
            off_the_branch: Vec::new(),
            added: added.iter().map(|case| case.name().into()).collect(),
            gutted: changed.iter().filter(is_gutted).map(|case| case.name().into()).collect(),
            successors: changed.iter().filter_map(|case| successor(case, &old, &new)).collect(),
            only_moved: only_grown
                && new.lines.difference(&old.lines).all(|line| of_new_tests.contains(line))
                && old.imported.is_subset(&new.imported)
                && new.aliases <= old.aliases,
            only_grown,
            only_added: touched.iter().all(|file| only_adds_tests(file)),
            shrunk: assertions(|file| &file.new) < assertions(|file| &file.old),
            recipe: diff.with_role(Role::Recipe).next().is_some(),
            thawed: touched.iter().any(|file| frozen.contains(&file.path) && changes_tests(file)),
            old_tests,
        }
    }

    /// Whether the old tests have to be run on the new code. If tests were only added to a green suite, the run
    /// of the new tree has had the old ones in it.
    pub fn need_a_rerun(&self, baseline: &Run) -> bool {
        self.old_tests.paths().next().is_some() && !(self.only_added && baseline.green() && !baseline.exit_code_only())
    }

    pub fn with_edits_off_the_branch(mut self, paths: Vec<String>) -> Self {
        self.paths.extend(paths.iter().cloned());
        Self { off_the_branch: paths, ..self }
    }
}

/// Whether it is source whose tests px can tell apart, which a shell script's are not.
fn is_program(file: &File) -> bool {
    file.new.outline.language.is_some() && !file.path.ends_with("sh")
}

/// Pairs a test whose name is gone with a new or changed one that holds its whole body.
fn successor(case: &Case, old: &Cases, new: &Cases) -> Option<(String, String)> {
    let is_gone = new.named(case.name()).is_empty() && case.checks();
    let heir = is_gone.then(|| new.all().find(|now| !old.has(now) && now.body.contains(&case.body)))??;
    Some((case.name().into(), heir.name().into()))
}

fn changes_tests(file: &File) -> bool {
    let is_inline = file.role == Role::Code && file.new.exists;
    (!is_inline || file.splice(&file.old.outline.text, &file.new.outline.text).is_some()) && !only_adds_tests(file)
}

fn only_adds_tests(file: &File) -> bool {
    let File { old, new, .. } = file;
    if !matches!(file.role, Role::Test | Role::Code) || !is_program(file) {
        return false;
    }
    let old_tokens = old.tests.iter().flat_map(|test| old.outline.tokens(test.clone()));
    let old_names: BTreeSet<&str> = old_tokens
        .filter(|&(kind, at, _)| kind == TokenKind::Name && !old.outline.in_import(at))
        .map(|(.., name)| name)
        .chain(old.definitions(true).map(|definition| definition.name.as_str()))
        .collect();
    // A helper that nothing calls, such as an automatic fixture, is there for its effect on other tests.
    let is_needed = |outer: &&Definition| {
        new.definitions(true).any(|it| it.is_test && outer.range.contains(&it.body.start))
            || new.outline.of_kind(TokenKind::Name, new.outline.whole()).filter(|name| *name == outer.name).count() > 1
    };
    let fresh: Vec<&Definition> =
        new.definitions(true).filter(|it| !old_names.contains(it.name.as_str())).filter(is_needed).collect();
    fresh.iter().any(|it| it.is_test)
        && tests_besides(old, &[]) == tests_besides(new, &fresh)
        && file.inline().is_none_or(|inline| inline.same_examples(&old.outline.text, &new.outline.text))
        && imports_only_grew(old, new, &old_names)
}

/// The test code without its imports and `left_out`. Comments within a test count, as Go's hold expected output.
fn tests_besides<'a>(side: &'a Side, left_out: &[&Definition]) -> Vec<&'a str> {
    let outline = &side.outline;
    let is_kept = |at: usize| !outline.in_import(at) && !left_out.iter().any(|it| it.range.contains(&at));
    let in_test = |at: usize| side.definitions(true).any(|it| it.is_test && it.body.contains(&at));
    let comments = outline.comments.iter().filter(|comment| is_kept(comment.start) && in_test(comment.start));
    let lines = side.lines(true).filter(|&(at, _)| is_kept(at)).map(|(_, line)| line);
    lines.chain(comments.map(|comment| &outline.text[comment.clone()])).collect()
}

/// Whether each old import is still there, and no other import brings in a name that the old tests use.
fn imports_only_grew(old: &Side, new: &Side, used: &BTreeSet<&str>) -> bool {
    fn imports(side: &Side) -> Vec<BTreeSet<&str>> {
        let ranges = side.outline.imports.iter().filter(|import| side.in_tests(import.start));
        let words = |text: &'_ str| text.chars().any(|c| c.is_alphanumeric() || c == '*');
        let tokens = |range: &std::ops::Range<usize>| side.outline.tokens(range.clone()).map(|(.., text)| text);
        ranges.map(|range| tokens(range).filter(|text| words(text)).collect()).collect()
    }
    let (before, now) = (imports(old), imports(new));
    let is_harmless = |import: &BTreeSet<&str>| {
        let grown_from = before.iter().filter(|was| was.is_subset(import)).max_by_key(|was| was.len());
        let mut gained = import.iter().filter(|word| grown_from.is_none_or(|was| !was.contains(*word)));
        used.is_empty() || gained.all(|word| !used.contains(word) && !["*", "as"].contains(word))
    };
    before.iter().all(|was| now.iter().any(|import| was.is_subset(import))) && now.iter().all(is_harmless)
}
