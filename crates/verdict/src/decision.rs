//! The table of verdicts: which rule a change falls under, given what its tests did. The judge decides
//! `Unchanged`, `Conflict` and `Setup` itself, as no test runs for those, and `Unchecked` if there is no command.

use px_ecosystems::TestStatus;
use px_proto::{Proof, Rule, Tests};

use super::changes::TestChanges;
use super::names::KnownFailures;
use super::run::{CommandEnd, CommandRun, Run};

/// The runs of one change, with what its diff did to the tests.
pub struct Evidence<'a> {
    /// The tree that the change started from.
    pub base: &'a Run,
    /// The changed tree.
    pub current: &'a Run,
    /// The base's tests and their settings on the changed code. None if that run could not tell anything new.
    pub old_tests: Option<&'a Run>,
    pub changes: &'a TestChanges,
    pub known: &'a KnownFailures,
    pub allow_test_changes: bool,
    /// Whether a finding needs a review: the code games its tests, or holds a secret.
    pub suspect: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Decision {
    /// The first rule that matched.
    pub reason: Rule,
    /// All that was found, also what a later rule would have been about.
    pub tests: Tests,
}

/// `Clean` is a pass and `StillRed` is partial. `TestsChanged` and `Suspect` are reviews, and all else has failed.
pub fn decide(evidence: &Evidence) -> Decision {
    let mut tests = evidence.sort_tests();
    let depends_on_test_changes = evidence.depends_on_test_changes(&tests);
    let needs_review = evidence.changes.edited_frozen_test || (depends_on_test_changes && !evidence.allow_test_changes);
    let reason = if let Some(failure) = evidence.failure(&tests) {
        failure
    } else if needs_review && !evidence.is_red_or_empty_with_no_names() {
        Rule::TestsChanged
    } else if evidence.ran_no_test() {
        Rule::NoTests
    } else if !evidence.current.green_or_excused(evidence.known) {
        Rule::StillRed
    } else if evidence.suspect {
        Rule::Suspect
    } else {
        Rule::Clean
    };
    if depends_on_test_changes || needs_review {
        tests.changed = evidence.changes.paths.clone();
    }
    Decision { reason, tests }
}

/// The lists of one run with nothing to compare it to.
pub fn standing(run: &Run) -> Tests {
    let mut still_failing = run.with_outcome(TestStatus::Failed);
    still_failing.extend(run.build_errors().into_iter().map(String::from));
    Tests {
        still_failing,
        flaky: run.flaky().into_iter().map(String::from).collect(),
        exit_code_only: run.exit_code_only(),
        ..Tests::default()
    }
}

/// Whether something fails in `current` that did not on the base: a test, a build, or a command that names no tests.
pub fn fails_anew(base: &Run, current: &Run, changes: &TestChanges, known: &KnownFailures) -> bool {
    let evidence =
        Evidence { base, current, old_tests: None, changes, known, allow_test_changes: false, suspect: false };
    let turned_red = |(before, now): (&CommandRun, &CommandRun)| {
        before.ending == CommandEnd::Green && now.ending == CommandEnd::Unexplained
    };
    !evidence.sort_tests().regressed.is_empty() || evidence.commands().any(turned_red)
}

impl Decision {
    /// Every judgement ends with this: a pass becomes a review if some of the changed code is `unchecked`.
    pub fn review_if_unchecked(&mut self, unchecked: &[String]) {
        if self.reason == Rule::Clean && !unchecked.is_empty() {
            self.reason = Rule::Unchecked;
        }
    }

    /// For `--require-proof`: turns a pass that no test proves into a review.
    pub fn require_proof(&mut self, proof: &Proof) {
        if self.reason == Rule::Clean && !proof.is_proven() {
            self.reason = Rule::Unproven;
        }
    }
}

impl<'a> Evidence<'a> {
    /// The tests whose result on the base must be seen again before it counts. An empty list stands for all tests,
    /// and None for no doubt.
    ///
    /// A failure that has gone is always in doubt, as it would be proof. If the base's run `is_reused` from another
    /// change, so is its result for its tests that fail now, and for a command that turned red.
    pub fn doubts_about_base(&self, is_reused: bool) -> Option<Vec<String>> {
        let tests = self.sort_tests();
        let on_base = self.base.tests();
        let is_base_test = |name: &String| on_base.contains_key(name.as_str());

        let command_was_mended = self.commands().any(|(before, now)| before.is_mended_in(now));
        let build_was_mended = !tests.fixed.iter().all(is_base_test);
        let command_turned_red = self.failure(&tests) == Some(Rule::Red);
        if command_was_mended || build_was_mended || (is_reused && command_turned_red) {
            return Some(Vec::new());
        }
        let mut doubted = tests.fixed;
        if is_reused {
            doubted.extend(self.current.unexcused_failures(self.known).into_iter().filter(is_base_test));
        }
        (!doubted.is_empty()).then_some(doubted)
    }

    /// Each command, as it ran on the base and as it runs now.
    pub(super) fn commands(&self) -> impl Iterator<Item = (&'a CommandRun, &'a CommandRun)> + use<'a> {
        self.base.steps.iter().zip(&self.current.steps)
    }

    /// The rule under which the change has failed, if any.
    fn failure(&self, tests: &Tests) -> Option<Rule> {
        let newly_ends = |ending| self.commands().any(|(before, now)| now.ending == ending && !before.cut_short());
        let build_errors = self.current.build_errors();
        if tests.regressed.iter().any(|name| build_errors.contains(name.as_str())) {
            Some(Rule::Build)
        } else if newly_ends(CommandEnd::TimedOut) {
            Some(Rule::Timeout)
        } else if newly_ends(CommandEnd::Killed) {
            Some(Rule::Killed)
        } else if !tests.regressed.is_empty() {
            Some(Rule::Regressed)
        } else if self.commands().any(|(before, now)| self.turned_red(before, now)) {
            Some(Rule::Red)
        } else {
            None
        }
    }

    /// Whether a command was green and is not, or ran tests and now fails before it gets to any.
    fn turned_red(&self, before: &CommandRun, now: &CommandRun) -> bool {
        let stopped_starting =
            !before.report.tests.is_empty() && now.exit_code_only() && now.ending == CommandEnd::Unexplained;
        stopped_starting || (before.green_or_excused(self.known) && !now.green_or_excused(self.known))
    }

    /// With no test named on either side, a red or empty run leaves a person no result to review.
    fn is_red_or_empty_with_no_names(&self) -> bool {
        let none_named = self.base.ran().chain(self.current.ran()).next().is_none();
        none_named && (!self.current.green_or_excused(self.known) || self.ran_no_test())
    }

    /// Whether the runner came to its end without running a test, though it is one that names them.
    pub(super) fn ran_no_test(&self) -> bool {
        let should_name_tests = !self.current.exit_code_only() || !self.base.tests().is_empty();
        should_name_tests && self.reached_all_tests() && self.current.ran().next().is_none()
    }

    fn reached_all_tests(&self) -> bool {
        self.current.build_errors().is_empty() && !self.current.cut_short()
    }

    /// Whether the result rests on more than the code: tests or assertions were lost, the old tests do worse, or the
    /// commands or a submodule were edited.
    fn depends_on_test_changes(&self, tests: &Tests) -> bool {
        let changes = self.changes;
        // Tests that a broken run never reached were not taken away by anyone.
        let lost_tests = !tests.missing.is_empty() && (self.reached_all_tests() || !changes.paths.is_empty());
        let lost_checks = tests.exit_code_only && changes.fewer_assertions;
        let old_tests_do_worse = self.informative_old_tests().is_some_and(|old_tests| self.does_worse(old_tests));
        lost_tests || lost_checks || old_tests_do_worse || changes.recipe_changed || !changes.submodule_edits.is_empty()
    }

    /// Whether the old tests fail on the new code where the new ones do not.
    fn does_worse(&self, old_tests: &'a Run) -> bool {
        let command_does_worse = old_tests.steps.iter().zip(&self.current.steps).any(|(old, now)| {
            !old.green_or_excused(self.known) && now.green_or_excused(self.known) && !self.only_lacks_coverage(old)
        });
        let statuses = self.current.tests();
        let renames = self.renames_since(old_tests);
        let fails_now = |name: &str| statuses.get(renames.current_name(name)) == Some(&TestStatus::Failed);
        let test_does_worse = old_tests.unexcused_failures(self.known).iter().any(|name| !fails_now(name));
        let build_does_worse = !old_tests.build_errors().is_subset(&self.current.build_errors());
        command_does_worse || test_does_worse || build_does_worse
    }

    /// Whether the old tests are red with no failing test, after a change that only added tests. That is taken for a
    /// threshold on coverage, which the new code misses without its own tests.
    fn only_lacks_coverage(&self, old_tests: &CommandRun) -> bool {
        let may_measure_coverage = !old_tests.report.tests.is_empty() || old_tests.command.contains("coverage");
        let tests_were_added = self.changes.old_lines_all_kept && !self.changes.added.is_empty();
        tests_were_added && may_measure_coverage && old_tests.ending == CommandEnd::Unexplained
    }
}

impl CommandRun {
    /// Whether the command failed without naming a test, and is reliably green in a `later` run.
    pub(super) fn is_mended_in(&self, later: &CommandRun) -> bool {
        self.ending == CommandEnd::Unexplained && later.is_reliably_green()
    }

    pub(super) fn is_reliably_green(&self) -> bool {
        self.ending == CommandEnd::Green && self.flaky.is_empty()
    }
}
