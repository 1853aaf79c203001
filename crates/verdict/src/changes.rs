//! What a diff did to the tests.

use std::collections::{BTreeMap, BTreeSet};

use super::cases::{Case, Cases};
use super::diff::{Diff, File, Side};
use super::reach::{OldTests, is_program, only_adds_tests};
use super::roles::Role;
use super::run::Run;
use super::swap::Swap;
use px_ecosystems::TestStatus;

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
    /// The tests of the baseline that the changes can affect. None if that could be any of them.
    pub(super) affected: Option<Vec<String>>,
    /// The tests and their scripts make fewer checks than they did.
    pub(super) shrunk: bool,
    /// px's own settings changed, which no rerun can vouch for.
    pub(super) recipe: bool,
    /// A test changed that the task was to make pass as it stood.
    pub(super) thawed: bool,
}

impl TestChanges {
    pub fn new(diff: &Diff, baseline: &Run) -> Self {
        let old_tests = Swap::old_tests(diff, baseline);
        let touched = touched(diff, &old_tests);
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
            !namesakes.is_empty() && namesakes.iter().all(|now| case.lost_its_assertions(now))
        };
        let assertions = |side: fn(&File) -> &Side| touched.iter().map(|file| side(file).assertions()).sum::<usize>();
        let baseline_tests = OldTests::new(baseline);
        let affected: Option<Vec<_>> = touched.iter().map(|file| baseline_tests.affected_by(file)).collect();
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
            affected: affected.filter(|_| !old_tests.unsilences).map(|tests| tests.concat()),
            shrunk: assertions(|file| &file.new) < assertions(|file| &file.old),
            recipe: diff.with_role(Role::Recipe).next().is_some(),
            thawed: false,
            old_tests,
        }
    }

    /// Whether the old tests have to be run on the new code. If tests were only added to a green suite, the run
    /// of the new tree has had the old ones in it.
    pub fn need_a_rerun(&self, baseline: &Run) -> bool {
        let only_added = self.affected.as_ref().is_some_and(Vec::is_empty);
        self.old_tests.paths().next().is_some() && !(only_added && baseline.green() && !baseline.exit_code_only())
    }

    /// The old tests that the rerun is about: those that changed, and those that failed. If there are none, all are.
    pub fn rerun_selection(&self, baseline: &Run) -> Vec<String> {
        let is_complete = !baseline.failed_to_start() && !baseline.may_have_stopped_early();
        let affected = self.affected.clone().filter(|_| is_complete);
        affected.map(|tests| [tests, baseline.with_outcome(TestStatus::Failed)].concat()).unwrap_or_default()
    }

    /// `since` has what was done to the files whose tests may be added to but not changed, since they were written.
    pub fn with_frozen_files(mut self, since: &Diff, baseline: &Run) -> Self {
        for file in touched(since, &Swap::old_tests(since, baseline)).into_iter().filter(|file| changes_tests(file)) {
            self.thawed = true;
            if !self.paths.contains(&file.path) {
                self.paths.push(file.path.clone());
            }
        }
        self
    }

    pub fn with_edits_off_the_branch(mut self, paths: Vec<String>) -> Self {
        self.paths.extend(paths.iter().cloned());
        Self { off_the_branch: paths, ..self }
    }
}

/// The files in which tests or their settings changed.
fn touched<'a>(diff: &'a Diff, old_tests: &Swap) -> Vec<&'a File> {
    let swapped: BTreeSet<&String> = old_tests.paths().collect();
    let is_touched = |file: &&File| {
        swapped.contains(&file.path)
            || matches!(file.role, Role::Recipe | Role::Test)
            || (file.is_deleted() && !file.old.tests.is_empty())
    };
    diff.files.iter().filter(is_touched).collect()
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
