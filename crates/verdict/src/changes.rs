//! What a diff did to the tests.

use std::collections::{BTreeMap, BTreeSet};

use super::cases::{Case, Cases};
use super::diff::{Diff, File};
use super::reach::{OldTests, is_program, only_adds_tests};
use super::roles::Role;
use super::run::Run;
use super::swap::Swap;
use px_ecosystems::TestStatus;

#[derive(Debug, Default)]
pub struct TestChanges {
    /// Every file in which tests or their settings changed.
    pub paths: Vec<String>,
    /// How to put the old tests in place of the new.
    pub old_tests: Swap,
    /// Edits in submodules, which the tests saw and the branch cannot carry.
    pub submodule_edits: Vec<String>,
    /// The names of the test functions that the baseline lacks.
    pub(super) added: BTreeSet<String>,
    /// The names of the old test functions that no longer check anything.
    pub(super) emptied: BTreeSet<String>,
    /// For a test function that is gone, the one that now does all that it did.
    pub(super) replacements: BTreeMap<String, String>,
    /// The old tests differ only in where they are and where they import the same names from.
    pub(super) old_tests_at_most_moved: bool,
    /// All the old test code and data is still there, and only code was added to it.
    pub(super) old_lines_all_kept: bool,
    /// The tests of the baseline that the changes can affect. None if that could be any of them.
    pub(super) affected: Option<Vec<String>>,
    /// The tests and their scripts make fewer checks than they did.
    pub(super) fewer_assertions: bool,
    /// `.px/verify.toml` changed, which no rerun can vouch for.
    pub(super) recipe_changed: bool,
    /// The model edited a test that `--test-first` wrote.
    pub(super) edited_frozen_test: bool,
}

impl TestChanges {
    pub fn new(diff: &Diff, baseline: &Run) -> Self {
        let old_tests = Swap::old_tests(diff, baseline);
        let files = changed_test_files(diff, &old_tests);
        let cases = CaseChanges::new(diff);
        let only_test_code_changed =
            !old_tests.removes_suppressions && files.iter().all(|file| is_readable_change(file));
        let old_lines_all_kept = only_test_code_changed && cases.keep_all_old_code();

        let baseline_tests = OldTests::new(baseline);
        let affected_by_file: Option<Vec<Vec<String>>> =
            files.iter().map(|file| baseline_tests.affected_by(file)).collect();
        let affected = match affected_by_file {
            Some(tests) if !old_tests.removes_suppressions => Some(tests.concat()),
            _ => None,
        };
        let assertions_before: usize = files.iter().map(|file| file.old.assertions()).sum();
        let assertions_now: usize = files.iter().map(|file| file.new.assertions()).sum();
        Self {
            paths: files.iter().map(|file| file.path.clone()).collect(),
            old_tests,
            submodule_edits: Vec::new(),
            added: cases.added().map(|case| case.name().into()).collect(),
            emptied: cases.emptied(),
            replacements: cases.replacements(),
            old_tests_at_most_moved: old_lines_all_kept && cases.add_only_new_tests(),
            old_lines_all_kept,
            affected,
            fewer_assertions: assertions_now < assertions_before,
            recipe_changed: diff.with_role(Role::Recipe).next().is_some(),
            edited_frozen_test: false,
        }
    }

    /// Whether the old tests have to be run on the new code. If tests were only added to a green suite, the run
    /// of the new tree has had the old ones in it.
    pub fn need_a_rerun(&self, baseline: &Run) -> bool {
        let ran_with_the_new = self.affects_no_old_test() && baseline.green() && !baseline.exit_code_only();
        self.old_tests.paths().next().is_some() && !ran_with_the_new
    }

    /// Whether the changes can affect no test that was there before.
    pub fn affects_no_old_test(&self) -> bool {
        self.affected.as_ref().is_some_and(Vec::is_empty)
    }

    /// The old tests that the rerun is about: those that changed, and those that failed. If there are none, all are.
    pub fn rerun_selection(&self, baseline: &Run) -> Vec<String> {
        let knows_all_tests = !baseline.failed_outside_tests() && !baseline.may_have_stopped_early();
        match &self.affected {
            Some(affected) if knows_all_tests => [affected.clone(), baseline.with_outcome(TestStatus::Failed)].concat(),
            _ => Vec::new(),
        }
    }

    /// `since` is what was done to the files that `--test-first` wrote. Their tests may be added to, but not changed.
    pub fn with_frozen_files(mut self, since: &Diff, baseline: &Run) -> Self {
        let files = changed_test_files(since, &Swap::old_tests(since, baseline));
        for file in files.into_iter().filter(|file| alters_old_tests(file)) {
            self.edited_frozen_test = true;
            if !self.paths.contains(&file.path) {
                self.paths.push(file.path.clone());
            }
        }
        self
    }

    pub fn with_submodule_edits(mut self, paths: Vec<String>) -> Self {
        self.paths.extend(paths.iter().cloned());
        Self { submodule_edits: paths, ..self }
    }
}

/// The test functions on both sides of a diff.
struct CaseChanges<'a> {
    old: Cases<'a>,
    new: Cases<'a>,
}

impl<'a> CaseChanges<'a> {
    fn new(diff: &'a Diff) -> Self {
        Self {
            old: Cases::new(diff.files.iter().map(|file| &file.old)),
            new: Cases::new(diff.files.iter().map(|file| &file.new)),
        }
    }

    /// The new tests whose name no old test has.
    fn added(&self) -> impl Iterator<Item = &Case<'a>> {
        self.new.all().filter(|case| self.old.named(case.name()).is_empty())
    }

    /// The old tests that were edited, renamed or deleted.
    fn altered(&self) -> impl Iterator<Item = &Case<'a>> {
        self.old.all().filter(|case| !self.new.has(case))
    }

    /// The names of the old tests that are still there, and check nothing any more.
    fn emptied(&self) -> BTreeSet<String> {
        let is_emptied = |case: &&Case| {
            // A namesake in another class or file that was left alone is not a version of this test.
            let versions: Vec<&Case> = self.new.named(case.name()).iter().filter(|now| !self.old.has(now)).collect();
            !versions.is_empty() && versions.iter().all(|now| case.lost_its_assertions(now))
        };
        self.altered().filter(is_emptied).map(|case| case.name().into()).collect()
    }

    /// Pairs each test whose name is gone with a new or changed one that holds its whole body.
    fn replacements(&self) -> BTreeMap<String, String> {
        let candidates: Vec<&Case> = self.new.all().filter(|case| !self.old.has(case)).collect();
        let by_body: BTreeMap<&str, &Case> = candidates.iter().map(|&case| (case.body.as_str(), case)).collect();
        let mut replacements = BTreeMap::new();
        for gone in self.altered().filter(|case| self.new.named(case.name()).is_empty() && case.checks()) {
            let renamed = by_body.get(gone.body.as_str());
            let replacement = renamed.or_else(|| candidates.iter().find(|case| case.body.contains(&gone.body)));
            if let Some(replacement) = replacement {
                replacements.insert(gone.name().into(), replacement.name().into());
            }
        }
        replacements
    }

    fn keep_all_old_code(&self) -> bool {
        self.altered().next().is_none() && self.old.lines.is_subset(&self.new.lines)
    }

    /// Whether each added line belongs to a new test, and the same names are imported as before.
    fn add_only_new_tests(&self) -> bool {
        let of_new_tests: BTreeSet<&str> = self.added().flat_map(|case| case.lines()).collect();
        let same_imports = self.old.imported.is_subset(&self.new.imported) && self.new.aliases <= self.old.aliases;
        same_imports && self.new.lines.difference(&self.old.lines).all(|line| of_new_tests.contains(line))
    }
}

/// The files in which tests or their settings changed.
fn changed_test_files<'a>(diff: &'a Diff, old_tests: &Swap) -> Vec<&'a File> {
    let swapped: BTreeSet<&String> = old_tests.paths().collect();
    let has_tests = |file: &&File| {
        swapped.contains(&file.path)
            || matches!(file.role, Role::Recipe | Role::Test)
            || (file.is_deleted() && !file.old.tests.is_empty())
    };
    diff.files.iter().filter(has_tests).collect()
}

/// Whether the effect of a file's change can be told from its lines. That of settings, scripts or data cannot.
fn is_readable_change(file: &File) -> bool {
    match file.role {
        Role::Test => file.is_added() || file.is_deleted() || is_program(file),
        Role::Settings | Role::Tasks | Role::Dependencies => false,
        _ => true,
    }
}

fn alters_old_tests(file: &File) -> bool {
    let is_source = file.role == Role::Code && file.new.exists;
    let inline_tests_are_the_same = is_source && file.splice(&file.old.outline.text, &file.new.outline.text).is_none();
    !inline_tests_are_the_same && !only_adds_tests(file)
}
