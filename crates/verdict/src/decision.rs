//! The table of verdicts.

use std::collections::{BTreeMap, BTreeSet};

use px_proto::{Proof, Rule, Tests};

use super::changes::TestChanges;
use super::names::{self, KnownFailures};
use super::run::{CommandEnd, CommandRun, Run};
use px_ecosystems::TestStatus;

pub struct Evidence<'a> {
    /// The starting tree.
    pub baseline: &'a Run,
    /// The new tree.
    pub current: &'a Run,
    /// The baseline's tests and their configuration on the new code, when they differ from the new tree's.
    pub original: Option<&'a Run>,
    pub changes: &'a TestChanges,
    pub known: &'a KnownFailures,
    pub allow_test_changes: bool,
    /// Whether the code shows signs of gaming the tests.
    pub suspect: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Decision {
    pub reason: Rule,
    pub tests: Tests,
}

pub fn decide(evidence: &Evidence) -> Decision {
    let moves = evidence.moves(evidence.baseline);
    let mut tests = evidence.sort_tests(&moves);
    let depends = evidence.depends_on_changes(&tests);
    let for_review = evidence.changes.thawed || (depends && !evidence.allow_test_changes);
    let reason = match evidence.failure(&tests) {
        Some(reason) => reason,
        None if for_review && !evidence.never_ran() => Rule::TestsChanged,
        None if evidence.ran_no_test() => Rule::NoTests,
        None if !evidence.current.clean(evidence.known) => Rule::StillRed,
        None if evidence.suspect => Rule::Suspect,
        None => Rule::Clean,
    };
    if depends || for_review {
        tests.changed = evidence.changes.paths.clone();
    }
    Decision { reason, tests }
}

/// The decision on a tree that could not be, or need not be, run.
pub fn without_a_run(reason: Rule, baseline: &Run) -> Decision {
    Decision { reason, tests: standing(baseline) }
}

/// The lists of one run with nothing to compare it to.
pub fn standing(run: &Run) -> Tests {
    Tests {
        still_failing: run.with_outcome(TestStatus::Failed).into_iter().chain(owned(run.build_errors())).collect(),
        flaky: owned(run.flaky()),
        exit_code_only: run.exit_code_only(),
        ..Tests::default()
    }
}

impl Decision {
    /// Turns a pass that no test proves into a review.
    pub fn require(&mut self, proof: &Proof) {
        if self.reason == Rule::Clean && !proof.is_proven() {
            self.reason = Rule::Unproven;
        }
    }
}

/// From the name that a test had to the name that it has now.
type Moves<'a> = BTreeMap<&'a str, &'a str>;

impl<'a> Evidence<'a> {
    /// Pairs each test that left `earlier` with a newcomer of the same name elsewhere.
    pub(super) fn moves(&self, earlier: &'a Run) -> Moves<'a> {
        let (before, now) = (earlier.tests(), self.current.tests());
        let mut newcomers = BTreeMap::<&str, Vec<&str>>::new();
        for name in now.keys().rev().filter(|name| !before.contains_key(*name)) {
            newcomers.entry(names::leaf(name)).or_default().push(name);
        }
        let gone = before.keys().filter(|name| !now.contains_key(*name));
        gone.filter_map(|&name| Some((name, newcomers.get_mut(names::leaf(name))?.pop()?))).collect()
    }

    fn sort_tests(&self, moves: &Moves) -> Tests {
        let renamed = |(name, outcome)| (moves.get(name).copied().unwrap_or(name), outcome);
        let before: BTreeMap<&str, TestStatus> = self.baseline.tests().into_iter().map(renamed).collect();
        let mut tests = Tests { exit_code_only: self.current.exit_code_only(), ..Tests::default() };
        let hidden = self.baseline.may_have_stopped_early();
        let functions: BTreeSet<&str> = before.keys().map(|name| names::function(name)).collect();
        for name in self.current.with_outcome(TestStatus::Failed) {
            let old = match before.get(name.as_str()) {
                Some(&outcome) => outcome == TestStatus::Failed,
                // It may have been there all along, unless the diff adds it or it is a new case of a test that ran.
                None => {
                    let function = names::function(&name);
                    hidden && !self.changes.added.contains(function) && !functions.contains(function)
                }
            };
            if old || self.known.contains(&name) { &mut tests.still_failing } else { &mut tests.regressed }.push(name);
        }
        let broken_before = self.baseline.build_errors();
        for name in self.current.build_errors() {
            let old = broken_before.contains(name) || self.known.contains(name);
            if old { &mut tests.still_failing } else { &mut tests.regressed }.push(name.into());
        }
        tests.flaky = owned(self.runs().flat_map(Run::flaky).collect());
        tests.flaky.retain(|name| !tests.regressed.contains(name));
        tests.missing = self.missing();
        tests.fixed = self.fixed(moves, &tests.flaky);
        tests
    }

    fn runs(&self) -> impl Iterator<Item = &'a Run> {
        [self.baseline, self.current].into_iter().chain(self.original)
    }

    /// The rerun of the baseline's tests, unless all that it shows is imports that no longer resolve after a move.
    fn old_tests(&self) -> Option<&'a Run> {
        let only_imports = |run: &Run| {
            self.changes.only_moved
                && self.baseline.build_errors().is_empty()
                && !run.build_errors().is_empty()
                && run.with_outcome(TestStatus::Failed).iter().all(|name| self.known.contains(name))
        };
        self.original.filter(|run| !only_imports(run))
    }

    fn missing(&self) -> Vec<String> {
        let now = self.current.tests();
        let mut missing = BTreeSet::new();
        // The rerun knows of tests that a red baseline never reached.
        let unreached = self.old_tests().filter(|_| !self.baseline.green());
        for earlier in [self.baseline].into_iter().chain(unreached) {
            let moves = self.moves(earlier);
            let outcome = |name: &str| now.get(moves.get(name).unwrap_or(&name)).copied();
            let mut lost: Vec<&str> =
                earlier.ran().filter(|name| outcome(name).is_none_or(|it| it == TestStatus::Skipped)).collect();
            self.keep_only_uncovered(&mut lost, earlier);
            missing.extend(lost);
            missing.extend(earlier.ran().filter(|name| self.changes.gutted.contains(names::function(name))));
        }
        owned(missing)
    }

    /// Drops the tests that only lost their name: another test took over the body, or the rows of a table were
    /// renumbered. The old test must have passed, at the start or on the new code.
    fn keep_only_uncovered(&self, lost: &mut Vec<&'a str>, earlier: &'a Run) {
        let now = self.current.tests();
        let passing = self.current.with_outcome(TestStatus::Passed);
        let functions: BTreeSet<&str> = passing.iter().map(|name| names::function(name)).collect();
        let mut spare_rows = BTreeMap::<String, isize>::new();
        for (run, sign) in [(self.current, 1), (earlier, -1)] {
            run.ran().for_each(|name| *spare_rows.entry(names::table(name)).or_default() += sign);
        }
        let confirmed = self.old_tests().unwrap_or(earlier).tests();
        lost.retain(|name| {
            let heir = self.changes.successors.get(names::function(name));
            let is_covered = heir.is_some_and(|heir| functions.contains(heir.as_str()))
                || spare_rows.get(&names::table(name)).is_some_and(|&spare| spare >= 0);
            now.contains_key(name) || !is_covered || confirmed.get(name) != Some(&TestStatus::Passed)
        });
    }

    /// Only what the baseline's own version of a test confirms, in a run that came to its end.
    fn fixed(&self, moves: &Moves, flaky: &[String]) -> Vec<String> {
        if self.current.cut_short() || self.old_tests().is_some_and(Run::cut_short) {
            return Vec::new();
        }
        let (now, original) = (self.current.tests(), self.old_tests().map(Run::tests));
        let passes = |tests: &BTreeMap<&str, TestStatus>, name: &str| {
            let outcome = tests.get(name).or_else(|| tests.get(moves.get(name)?));
            outcome == Some(&TestStatus::Passed)
        };
        let mut fixed = self.baseline.with_outcome(TestStatus::Failed);
        fixed.retain(|name| {
            passes(&now, name) && original.as_ref().is_none_or(|tests| passes(tests, name)) && !flaky.contains(name)
        });
        let builds = |run: &Run| run.build_errors().is_empty() && run.with_outcome(TestStatus::Failed).is_empty();
        if builds(self.current) && self.old_tests().is_none_or(builds) && !self.ran_no_test() {
            fixed.extend(owned(self.baseline.build_errors()));
        }
        fixed
    }

    fn failure(&self, tests: &Tests) -> Option<Rule> {
        let steps = || self.baseline.steps.iter().zip(&self.current.steps);
        let newly = |ending| steps().any(|(before, now)| now.ending == ending && !before.cut_short());
        let broken = self.current.build_errors();
        if tests.regressed.iter().any(|name| broken.contains(name.as_str())) {
            Some(Rule::Build)
        } else if newly(CommandEnd::TimedOut) {
            Some(Rule::Timeout)
        } else if newly(CommandEnd::Killed) {
            Some(Rule::Killed)
        } else if !tests.regressed.is_empty() {
            Some(Rule::Regressed)
        } else if steps().any(|(before, now)| before.clean(self.known) && !now.clean(self.known)) {
            Some(Rule::Red)
        } else {
            None
        }
    }

    /// Whether no test ran on either side, which leaves a reviewer nothing to accept.
    fn never_ran(&self) -> bool {
        let idle = self.baseline.ran().chain(self.current.ran()).next().is_none();
        idle && (!self.current.clean(self.known) || self.ran_no_test())
    }

    fn ran_no_test(&self) -> bool {
        let nothing_failed = self.current.build_errors().is_empty() && !self.current.cut_short();
        let expected = !self.current.exit_code_only() || !self.baseline.tests().is_empty();
        expected && nothing_failed && self.current.ran().next().is_none()
    }

    fn depends_on_changes(&self, tests: &Tests) -> bool {
        // Tests that a broken run never reached were not taken away by anyone.
        let reached_all = self.current.build_errors().is_empty() && !self.current.cut_short();
        (!tests.missing.is_empty() && (reached_all || !self.changes.paths.is_empty()))
            || self.changes.recipe
            || !self.changes.off_the_branch.is_empty()
            || (tests.exit_code_only && self.changes.shrunk)
            || self.old_tests().is_some_and(|original| self.worse(original))
    }

    /// A threshold on coverage is missed once the new code's own tests are taken away, though no test fails.
    fn lacks_coverage(&self, original: &CommandRun) -> bool {
        let measures = !original.report.tests.is_empty() || original.command.contains("coverage");
        self.changes.only_grown
            && !self.changes.added.is_empty()
            && original.ending == CommandEnd::Unexplained
            && measures
    }

    /// Whether the baseline's tests fail on the new code where the new ones do not.
    fn worse(&self, original: &'a Run) -> bool {
        let (now, moves) = (self.current.tests(), self.moves(original));
        let fails_now = |name: &str| now.get(moves.get(name).unwrap_or(&name)) == Some(&TestStatus::Failed);
        let mut steps = original.steps.iter().zip(&self.current.steps);
        steps.any(|(original, now)| {
            !original.clean(self.known) && now.clean(self.known) && !self.lacks_coverage(original)
        }) || original
            .with_outcome(TestStatus::Failed)
            .iter()
            .any(|name| !fails_now(name) && !self.known.contains(name))
            || !original.build_errors().is_subset(&self.current.build_errors())
    }
}

fn owned(names: BTreeSet<&str>) -> Vec<String> {
    names.into_iter().map(String::from).collect()
}
