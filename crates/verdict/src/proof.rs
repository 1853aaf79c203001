//! Whether the tests show that a change does something: one of them passes on the new code, and with the old
//! code fails, does not build, or has no file to be in.

use std::collections::BTreeSet;

use px_ecosystems::TestStatus;
use px_proto::{Proof, ProofLevel, Unproven, Verdict};

use super::claims::{Claim, Claims, Link};
use super::decision::{Decision, Evidence};
use super::names;
use super::run::{CommandEnd, CommandRun, Run};

pub struct Prover<'a> {
    pub evidence: &'a Evidence<'a>,
    pub decision: &'a Decision,
    pub claims: &'a Claims,
}

/// The tests or commands that prove a change, or why there are none.
type Outcome = Result<Vec<String>, Unproven>;

/// The proof of a tree that did not get as far as a run.
pub fn unproven(why: Unproven) -> Proof {
    Proof { why: Some(why), ..Proof::default() }
}

impl Prover<'_> {
    /// `old_code` is the run of the new tests on the old code, if [`Self::needs_old_code`].
    pub fn prove(&self, old_code: Option<&Run>) -> Proof {
        let outcome = self.outcome_so_far().unwrap_or_else(|| self.outcome_on(old_code));
        let proof = match outcome {
            Ok(tests) => Proof { level: ProofLevel::Proven, tests, ..Proof::default() },
            Err(why) => unproven(why),
        };
        Proof { ran: self.evidence.current.ran().count(), added: self.count_added_tests(), ..proof }
    }

    /// Whether running the new tests on the old code could change the outcome.
    pub fn needs_old_code(&self) -> bool {
        self.claims.tests_changed && self.outcome_so_far().is_none() && !self.new_tests_did_not_run()
    }

    /// The tests to try on the old code first. If there are none, the whole suite is tried.
    pub fn selection(&self) -> Vec<String> {
        let mut names: BTreeSet<&str> = self.candidates().into_iter().map(|(name, _)| name).collect();
        names.extend(self.evidence.changes.affected.iter().flatten().map(String::as_str));
        self.evidence.current.with_subtests(&names)
    }

    /// Whether a run of the selection left out tests that changed data or helpers could make fail on the old code.
    pub fn needs_the_rest(&self, tried: &Run) -> bool {
        let was_selective = tried.ran().count() <= self.selection().len();
        let any_test_may_be_affected = self.evidence.changes.affected.is_none();
        was_selective && any_test_may_be_affected && !tried.cut_short() && tried.build_errors().is_empty()
    }

    /// The tests that are most likely to catch a mutant: those of the selection, and those that prove the change.
    pub fn tests_for_mutants(&self, proof: &Proof) -> Vec<String> {
        let selection = self.selection();
        let names = selection.iter().chain(&proof.tests).map(String::as_str).collect();
        self.evidence.current.with_subtests(&names)
    }

    /// For a proven change, whether every proving test uses a new name, which the old code lacks,
    /// and so would fail there whatever it checks.
    pub fn rests_on_new_names(&self, proof: &Proof) -> bool {
        let candidates = self.candidates();
        let uses_new_name =
            |test: &String| candidates.iter().any(|(name, claim)| name == test && claim.link == Link::New);
        proof.tests.iter().all(uses_new_name)
    }

    /// For a proven change, whether its proof is what failed on the base.
    pub fn rests_on_the_baseline(&self) -> bool {
        !self.fixed_tests().is_empty() || !self.mended_commands().is_empty()
    }

    /// The outcome, if it is settled without a run of the old code.
    fn outcome_so_far(&self) -> Option<Outcome> {
        if self.decision.reason.verdict() == Verdict::Failed {
            return Some(Err(Unproven::Failed));
        }
        if self.evidence.suspect {
            return Some(Err(Unproven::Suspect));
        }
        if let Some(fixed) = non_empty(self.fixed_tests()).or_else(|| non_empty(self.mended_commands())) {
            return Some(Ok(fixed));
        }
        if !self.claims.code_changed {
            return Some(Err(Unproven::NoCodeChanged));
        }
        // A test inside a new source file goes away with that file, so it cannot be tried on the old code.
        let mut in_new_code = self.candidates();
        let on_base = self.evidence.base.tests();
        in_new_code.retain(|(name, claim)| claim.in_new_code && !on_base.contains_key(name));
        non_empty(most_closely_linked(in_new_code)).map(Ok)
    }

    fn outcome_on(&self, old_code: Option<&Run>) -> Outcome {
        let proving = old_code.and_then(|run| {
            non_empty(self.tests_failing_on(run))
                .or_else(|| non_empty(self.tests_not_building_on(run)))
                .or_else(|| non_empty(self.commands_failing_on(run)))
        });
        proving.ok_or_else(|| self.why_unproven(old_code))
    }

    fn why_unproven(&self, old_code: Option<&Run>) -> Unproven {
        if self.new_tests_did_not_run() {
            return Unproven::NotRun;
        }
        let candidates = self.candidates();
        let Some(old_code) = old_code else { return Unproven::NoTest };
        if candidates.is_empty() && !self.has_unnamed_tests() {
            return Unproven::NoTest;
        }
        let statuses = old_code.tests();
        let all_pass = candidates.iter().all(|(name, _)| statuses.get(name) == Some(&TestStatus::Passed));
        let broke_off =
            old_code.cut_short() || (self.claims.runner_names_only_binaries && old_code.failed_outside_tests());
        if all_pass && !broke_off { Unproven::PassesOnOldCode } else { Unproven::Inconclusive }
    }

    /// The tests that failed on the base and pass now. For a build that works again, its old tests are listed.
    fn fixed_tests(&self) -> Vec<String> {
        let Evidence { base, changes, .. } = self.evidence;
        let fixed = &self.decision.tests.fixed;
        let build_errors = base.build_errors();
        let (builds, mut tests): (Vec<String>, Vec<String>) =
            fixed.iter().cloned().partition(|name| build_errors.contains(name.as_str()));
        if !builds.is_empty() {
            let on_base = base.tests();
            let did_not_build =
                |name: &&str| !on_base.contains_key(name) && !changes.added.contains(names::function(name));
            tests.extend(self.reliably_passing().filter(did_not_build).map(String::from));
        }
        if tests.is_empty() { builds } else { tests }
    }

    /// The commands that were red without naming a test, and that are green now, with the old tests too.
    fn mended_commands(&self) -> Vec<String> {
        let mut mended = Vec::new();
        for (index, (before, now)) in self.evidence.commands().enumerate() {
            let is_green = |run: &Run| run.steps.get(index).is_some_and(CommandRun::is_reliably_green);
            if before.is_mended_in(now) && self.evidence.old_tests.is_none_or(is_green) {
                mended.push(now.command.clone());
            }
        }
        mended
    }

    /// A test that the change leaves alone counts only if data or helpers changed: nothing else could make it fail.
    fn tests_failing_on(&self, old_code: &Run) -> Vec<String> {
        let statuses = old_code.tests();
        let selection: BTreeSet<String> = self.selection().into_iter().collect();
        let any_test_counts = self.evidence.changes.affected.is_none() || self.claims.runner_names_only_binaries;
        let counted = self.reliably_passing().filter(|&name| any_test_counts || selection.contains(name));
        counted.filter(|name| statuses.get(name) == Some(&TestStatus::Failed)).map(String::from).collect()
    }

    /// When the old code does not build with the new tests, the proof is those that use what the change brought.
    fn tests_not_building_on(&self, old_code: &Run) -> Vec<String> {
        let stopped = old_code.steps.iter().any(|step| step.ending == CommandEnd::Unexplained);
        let has_new_build_errors = !old_code.build_errors().is_subset(&self.evidence.current.build_errors());
        if !stopped && !has_new_build_errors {
            return Vec::new();
        }
        let statuses = old_code.tests();
        let mut not_run = self.candidates();
        not_run.retain(|(name, _)| !statuses.contains_key(name));
        most_closely_linked(not_run)
    }

    /// The commands that the new tests turn red on the old code, where no test's name can stand for that: the command
    /// names none, or it does not build with test code that belongs to no single test.
    fn commands_failing_on(&self, old_code: &Run) -> Vec<String> {
        let helper_uses_change = self.candidates().is_empty() && self.claims.unlocated.link > Link::None;
        let mut failing = Vec::new();
        for ((before, now), on_old_code) in self.evidence.commands().zip(&old_code.steps) {
            let does_not_build =
                on_old_code.ending == CommandEnd::Unexplained || !on_old_code.report.build_errors.is_empty();
            let has_no_name_to_give = now.exit_code_only() || (helper_uses_change && does_not_build);
            let is_red = on_old_code.ending != CommandEnd::Green && !on_old_code.cut_short();
            if has_no_name_to_give && is_red && before.is_reliably_green() && now.is_reliably_green() {
                failing.push(now.command.clone());
            }
        }
        failing
    }

    /// The new and changed tests that pass now, which are those that could be proof.
    fn candidates(&self) -> Vec<(&str, Claim)> {
        let on_base = self.evidence.base.tests();
        let moved = self.evidence.renames_since(self.evidence.base).new_names();
        let is_new = |name: &str| !on_base.contains_key(name) && !moved.contains(name);
        let claim = |name| self.claims.get(name).or(is_new(name).then_some(self.claims.unlocated));
        self.reliably_passing().filter_map(|name| Some((name, claim(name)?))).collect()
    }

    /// The tests that pass now, and not by luck.
    fn reliably_passing(&self) -> impl Iterator<Item = &str> {
        let passed = self.evidence.current.tests().into_iter().filter(|&(_, status)| status == TestStatus::Passed);
        passed.map(|(name, _)| name).filter(|name| !self.decision.tests.flaky.iter().any(|flaky| flaky == name))
    }

    /// Whether the diff has new or changed tests, and the runners report none of them as passed.
    fn new_tests_did_not_run(&self) -> bool {
        !self.claims.tests.is_empty() && self.candidates().is_empty() && !self.has_unnamed_tests()
    }

    /// Whether some command may run tests without naming them.
    fn has_unnamed_tests(&self) -> bool {
        self.claims.runner_names_only_binaries || self.evidence.current.steps.iter().any(CommandRun::exit_code_only)
    }

    fn count_added_tests(&self) -> usize {
        let Evidence { base, current, changes, .. } = self.evidence;
        if base.may_have_stopped_early() {
            return current.ran().filter(|name| changes.added.contains(names::function(name))).count();
        }
        let kept = base.ran().count().saturating_sub(self.decision.tests.missing.len());
        current.ran().count().saturating_sub(kept)
    }
}

/// The tests that are tied most closely to the change, and none that is not tied to it at all.
fn most_closely_linked(tests: Vec<(&str, Claim)>) -> Vec<String> {
    let closest = tests.iter().map(|(_, claim)| claim.link).max().unwrap_or_default();
    if closest == Link::None {
        return Vec::new();
    }
    tests.into_iter().filter(|(_, claim)| claim.link == closest).map(|(name, _)| name.into()).collect()
}

fn non_empty(tests: Vec<String>) -> Option<Vec<String>> {
    (!tests.is_empty()).then_some(tests)
}
