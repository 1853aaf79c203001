//! Sorts the tests into the lists of a result: regressed, still failing, flaky, missing and fixed.

use std::collections::{BTreeMap, BTreeSet};

use px_ecosystems::TestStatus;
use px_proto::Tests;

use super::decision::Evidence;
use super::names;
use super::run::Run;

/// The tests that moved to another file, module or class: from the name that each had to the name that it has now.
pub struct Renames<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Renames<'a> {
    pub fn current_name<'name>(&self, name: &'name str) -> &'name str
    where
        'a: 'name,
    {
        self.0.get(name).copied().unwrap_or(name)
    }

    pub fn new_names(&self) -> BTreeSet<&'a str> {
        self.0.values().copied().collect()
    }
}

impl<'a> Evidence<'a> {
    /// All lists but `changed`.
    pub(super) fn sort_tests(&self) -> Tests {
        let (still_failing, regressed) = self.old_and_new_failures();
        let mut flaky = &self.base.flaky() | &self.current.flaky();
        flaky.extend(self.old_tests.iter().flat_map(|run| run.flaky()));
        for name in &regressed {
            flaky.remove(name.as_str());
        }
        Tests {
            fixed: self.fixed(&flaky),
            missing: self.missing(),
            flaky: owned(flaky),
            still_failing,
            regressed,
            exit_code_only: self.current.exit_code_only(),
            ..Tests::default()
        }
    }

    /// Pairs each test that only `earlier` has with a new test of the same name elsewhere.
    pub(super) fn renames_since(&self, earlier: &'a Run) -> Renames<'a> {
        let before = earlier.tests();
        let now = self.current.tests();
        let mut newcomers = BTreeMap::<&str, Vec<&str>>::new();
        for name in now.keys().rev().filter(|name| !before.contains_key(*name)) {
            newcomers.entry(names::leaf(name)).or_default().push(name);
        }
        let mut renames = BTreeMap::new();
        for &name in before.keys().filter(|name| !now.contains_key(*name)) {
            if let Some(new_name) = newcomers.get_mut(names::leaf(name)).and_then(Vec::pop) {
                renames.insert(name, new_name);
            }
        }
        Renames(renames)
    }

    /// The run of the old tests, unless all that it shows is imports that no longer resolve after code was moved.
    pub(super) fn informative_old_tests(&self) -> Option<&'a Run> {
        let old_tests = self.old_tests?;
        let only_imports_broke = self.changes.old_tests_at_most_moved
            && self.base.build_errors().is_empty()
            && !old_tests.build_errors().is_empty()
            && old_tests.unexcused_failures(self.known).is_empty();
        (!only_imports_broke).then_some(old_tests)
    }

    /// The tests and builds that fail now: those that failed on the base or are known to fail, and the rest.
    fn old_and_new_failures(&self) -> (Vec<String>, Vec<String>) {
        let renames = self.renames_since(self.base);
        let on_base: BTreeMap<&str, TestStatus> =
            self.base.tests().into_iter().map(|(name, status)| (renames.current_name(name), status)).collect();
        let base_functions: BTreeSet<&str> = on_base.keys().map(|name| names::function(name)).collect();
        let base_stopped_early = self.base.may_have_stopped_early();
        let test_failed_before = |name: &str| match on_base.get(name) {
            Some(&status) => status == TestStatus::Failed,
            // The base may never have reached it, unless the diff adds it or it is a new case of a test that ran.
            None => {
                let function = names::function(name);
                base_stopped_early && !self.changes.added.contains(function) && !base_functions.contains(function)
            }
        };
        let base_build_errors = self.base.build_errors();

        let failed_tests = self.current.with_outcome(TestStatus::Failed).into_iter();
        let (mut old, mut new): (Vec<String>, Vec<String>) =
            failed_tests.partition(|name| test_failed_before(name) || self.known.contains(name));
        for name in self.current.build_errors() {
            if base_build_errors.contains(name) || self.known.contains(name) {
                old.push(name.into());
            } else {
                new.push(name.into());
            }
        }
        (old, new)
    }

    /// The old tests that are gone, skipped, or left with no assertion.
    fn missing(&self) -> Vec<String> {
        let mut earlier_runs = vec![self.base];
        if !self.base.green() {
            // The run of the old tests knows of those that a red base never reached.
            earlier_runs.extend(self.informative_old_tests());
        }
        let statuses = self.current.tests();
        let was_emptied = |name: &str| {
            let emptied = &self.changes.emptied;
            emptied.contains(names::function(name)) || emptied.iter().any(|title| names::has_title(name, title))
        };
        let mut missing = BTreeSet::new();
        for earlier in earlier_runs {
            let renames = self.renames_since(earlier);
            let runs_now = |name: &str| {
                matches!(statuses.get(renames.current_name(name)), Some(TestStatus::Passed | TestStatus::Failed))
            };
            let replaced = self.replaced_tests(earlier);
            missing.extend(earlier.ran().filter(|name| !runs_now(name) && !replaced.contains(name)));
            missing.extend(earlier.ran().filter(|name| was_emptied(name)));
        }
        owned(missing)
    }

    /// The tests of `earlier` that only lost their name: a passing test has taken over the body, or the rows of a
    /// table were renumbered. The old test must have passed, on the new code if it was run there.
    fn replaced_tests(&self, earlier: &'a Run) -> BTreeSet<&'a str> {
        let passing = self.current.with_outcome(TestStatus::Passed);
        let passing_functions: BTreeSet<&str> = passing.iter().map(|name| names::function(name)).collect();
        let has_replacement = |name: &str| {
            let replacement = self.changes.replacements.get(names::function(name));
            replacement.is_some_and(|function| passing_functions.contains(function.as_str()))
        };
        let rows_before = rows_by_table(earlier);
        let rows_now = rows_by_table(self.current);
        let table_kept_its_rows = |name: &str| {
            let table = names::table(name);
            rows_now.get(&table) >= rows_before.get(&table)
        };
        let now = self.current.tests();
        let last_results = self.informative_old_tests().unwrap_or(earlier).tests();
        let gone = earlier.ran().filter(|name| !now.contains_key(name));
        let passed = gone.filter(|name| last_results.get(name) == Some(&TestStatus::Passed));
        passed.filter(|name| has_replacement(name) || table_kept_its_rows(name)).collect()
    }

    /// The base's failures that are gone, also with the base's versions of the tests.
    fn fixed(&self, flaky: &BTreeSet<&str>) -> Vec<String> {
        let runs: Vec<&Run> = [self.current].into_iter().chain(self.informative_old_tests()).collect();
        if runs.iter().any(|run| run.cut_short()) {
            return Vec::new();
        }
        let renames = self.renames_since(self.base);
        let mut fixed = self.base.with_outcome(TestStatus::Failed);
        fixed.retain(|name| !flaky.contains(name.as_str()));
        for run in &runs {
            let statuses = run.tests();
            let status = |name: &str| statuses.get(name).or(statuses.get(renames.current_name(name))).copied();
            fixed.retain(|name| status(name) == Some(TestStatus::Passed));
        }
        let builds_and_passes = |run: &&Run| {
            let got_to_its_tests = run.green() || run.ran().next().is_some();
            got_to_its_tests && run.build_errors().is_empty() && run.unexcused_failures(self.known).is_empty()
        };
        if runs.iter().all(builds_and_passes) && !self.ran_no_test() {
            fixed.extend(owned(self.base.build_errors()));
        }
        fixed
    }
}

/// How many tests ran of each parametrised test.
fn rows_by_table(run: &Run) -> BTreeMap<String, usize> {
    let mut rows = BTreeMap::new();
    for name in run.ran() {
        *rows.entry(names::table(name)).or_default() += 1;
    }
    rows
}

fn owned(names: BTreeSet<&str>) -> Vec<String> {
    names.into_iter().map(String::from).collect()
}
