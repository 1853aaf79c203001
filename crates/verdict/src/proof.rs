//! Whether the tests show that a change does something: one of them fails on the old code and passes on the new.

use std::collections::BTreeSet;

use px_proto::{Proof, ProofLevel, Unproven, Verdict};

use super::claims::{Claim, Claims, Link};
use super::decision::{Decision, Evidence};
use super::names;
use super::run::{CommandEnd, CommandRun, Run};
use px_ecosystems::TestStatus;

pub struct Prover<'a> {
    pub evidence: &'a Evidence<'a>,
    pub decision: &'a Decision,
    pub claims: &'a Claims,
}

/// The proof of a tree that did not get as far as a run.
pub fn unproven(why: Unproven) -> Proof {
    Proof { why: Some(why), ..Proof::default() }
}

impl Prover<'_> {
    /// Whether running the new tests on the old code could change the outcome.
    pub fn needs_old_code(&self) -> bool {
        let all_idle = !self.claims.tests.is_empty() && self.candidates().is_empty() && !self.has_unnamed_tests();
        self.claims.tests_changed && self.without_a_trial().is_none() && !all_idle
    }

    /// The tests to try on the old code first. If there are none, the whole suite is tried.
    pub fn selection(&self) -> Vec<String> {
        let affected = self.evidence.changes.affected.iter().flatten().map(String::as_str);
        let names = self.candidates().into_iter().map(|(name, _)| name).chain(affected).collect();
        self.evidence.current.with_subtests(&names)
    }

    /// Whether `tried` left out untouched tests that changed data or helpers could make fail on the old code.
    pub fn needs_the_rest(&self, tried: &Run) -> bool {
        let was_selective = tried.ran().count() <= self.selection().len() && !self.selection().is_empty();
        was_selective
            && self.evidence.changes.affected.is_none()
            && !tried.cut_short()
            && tried.build_errors().is_empty()
    }

    /// Whether tests may have failed in `tried` only for want of others, given that `count` tests ran there.
    pub fn may_have_missed_others(&self, tried: &Run, count: usize) -> bool {
        self.claims.in_order && count < self.evidence.current.ran().count() && !self.failing_on(tried).is_empty()
    }

    /// `old_code` is the run of the new tests on the old code, if there was one.
    pub fn prove(&self, old_code: Option<&Run>) -> Proof {
        let proof = match self.without_a_trial().unwrap_or_else(|| self.by_trial(old_code)) {
            Ok(tests) => Proof { level: ProofLevel::Proven, tests, ..Proof::default() },
            Err(why) => unproven(why),
        };
        let Evidence { baseline, current, changes, .. } = self.evidence;
        let ran = current.ran().count();
        let added = match baseline.may_have_stopped_early() {
            true => current.ran().filter(|name| changes.added.contains(names::function(name))).count(),
            false => (ran + self.decision.tests.missing.len()).saturating_sub(baseline.ran().count()),
        };
        Proof { ran, added, ..proof }
    }

    /// The proving tests or the reason that there are none, if the runs so far settle it.
    fn without_a_trial(&self) -> Option<Result<Vec<String>, Unproven>> {
        if self.decision.reason.verdict() == Verdict::Failed {
            return Some(Err(Unproven::Failed));
        }
        if self.evidence.suspect {
            return Some(Err(Unproven::Suspect));
        }
        let fixed = some(self.fixed()).or_else(|| some(self.mended_commands()));
        let in_new_code = || some(closest(self.candidates().into_iter().filter(|(_, claim)| claim.in_new_code)));
        match fixed {
            Some(tests) => Some(Ok(tests)),
            None if !self.claims.code_changed => Some(Err(Unproven::NoCodeChanged)),
            None => in_new_code().map(Ok),
        }
    }

    fn by_trial(&self, old_code: Option<&Run>) -> Result<Vec<String>, Unproven> {
        let candidates = self.candidates();
        let proving = old_code.and_then(|run| {
            some(self.failing_on(run)).or_else(|| some(self.unbuilt_on(run))).or_else(|| some(self.red_on(run)))
        });
        proving.ok_or(match old_code {
            _ if candidates.is_empty() && !self.claims.tests.is_empty() && !self.has_unnamed_tests() => {
                Unproven::NotRun
            }
            None => Unproven::NoTest,
            Some(_) if candidates.is_empty() && !self.has_unnamed_tests() => Unproven::NoTest,
            Some(run) => {
                let there = run.tests();
                let all_pass = candidates.iter().all(|(name, _)| there.get(name) == Some(&TestStatus::Passed));
                let is_broken = run.cut_short() || (self.claims.in_programs && run.failed_to_start());
                if all_pass && !is_broken { Unproven::PassesOnOldCode } else { Unproven::Inconclusive }
            }
        })
    }

    /// The fixed tests. A file or a package that builds again is replaced by its tests.
    fn fixed(&self) -> Vec<String> {
        let Evidence { baseline, changes, .. } = self.evidence;
        let (before, broken) = (baseline.tests(), baseline.build_errors());
        let fixed = &self.decision.tests.fixed;
        let builds_again = fixed.iter().any(|name| broken.contains(name.as_str()));
        let was_unbuilt = |name: &&str| !before.contains_key(name) && !changes.added.contains(names::function(name));
        let unbuilt = self.passing().filter(|name| builds_again && was_unbuilt(name));
        let tests = fixed.iter().map(String::as_str).filter(|name| !broken.contains(name)).chain(unbuilt);
        some(tests.map(String::from).collect()).unwrap_or_else(|| fixed.clone())
    }

    /// The tests that pass now, and not by luck.
    fn passing(&self) -> impl Iterator<Item = &str> {
        let passed = self.evidence.current.tests().into_iter().filter(|&(_, status)| status == TestStatus::Passed);
        passed.map(|(name, _)| name).filter(|name| !self.decision.tests.flaky.iter().any(|flaky| flaky == name))
    }

    /// The new and changed tests that pass now.
    fn candidates(&self) -> Vec<(&str, Claim)> {
        let before = self.evidence.baseline.tests();
        let moved: BTreeSet<&str> = self.evidence.moves(self.evidence.baseline).into_values().collect();
        let is_new = |name: &str| !before.contains_key(name) && !moved.contains(name);
        let claim = |name| self.claims.get(name).or(is_new(name).then_some(self.claims.elsewhere));
        self.passing().filter_map(|name| Some((name, claim(name)?))).collect()
    }

    /// Whether some command may run tests without naming them.
    fn has_unnamed_tests(&self) -> bool {
        self.claims.in_programs || self.evidence.current.steps.iter().any(CommandRun::exit_code_only)
    }

    /// An untouched test counts only if data or helpers changed, as nothing else could have made it fail.
    fn failing_on(&self, old_code: &Run) -> Vec<String> {
        let there = old_code.tests();
        let selection: BTreeSet<String> = self.selection().into_iter().collect();
        let any_counts = self.evidence.changes.affected.is_none() || self.claims.in_programs;
        let tests = self.passing().filter(|&name| any_counts || selection.contains(name));
        tests.filter(|name| there.get(name) == Some(&TestStatus::Failed)).map(String::from).collect()
    }

    /// When the old code does not build with the new tests, the proof is those that use what the change brought.
    fn unbuilt_on(&self, old_code: &Run) -> Vec<String> {
        let there = old_code.tests();
        let stopped = old_code.steps.iter().any(|step| step.ending == CommandEnd::Unexplained);
        let broken = stopped || !old_code.build_errors().is_subset(&self.evidence.current.build_errors());
        closest(self.candidates().into_iter().filter(|(name, _)| broken && !there.contains_key(name)))
    }

    /// The commands that the new tests turn red on the old code, where no test's name can stand for that: the command
    /// names none, or it does not build with test code that belongs to no single test.
    fn red_on(&self, old_code: &Run) -> Vec<String> {
        let Evidence { baseline, current, .. } = self.evidence;
        let steps = baseline.steps.iter().zip(&current.steps).zip(&old_code.steps);
        let is_tied = self.candidates().is_empty() && self.claims.elsewhere.link > Link::None;
        let proving = steps.filter(|((before, now), there)| {
            let green = |step: &CommandRun| step.ending == CommandEnd::Green && step.flaky.is_empty();
            let is_unbuilt = there.ending == CommandEnd::Unexplained || !there.report.build_errors.is_empty();
            (now.exit_code_only() || (is_tied && is_unbuilt))
                && green(before)
                && green(now)
                && !green(there)
                && !there.cut_short()
        });
        proving.map(|((_, now), _)| now.command.clone()).collect()
    }

    /// The commands that were red without naming a test, and that are green now with the old tests too.
    fn mended_commands(&self) -> Vec<String> {
        let Evidence { baseline, current, original, .. } = self.evidence;
        let green = |run: &Run, at: usize| {
            run.steps.get(at).is_some_and(|step| step.ending == CommandEnd::Green && step.flaky.is_empty())
        };
        let mended = baseline.steps.iter().enumerate().filter(|&(at, before)| {
            before.ending == CommandEnd::Unexplained && green(current, at) && original.is_none_or(|run| green(run, at))
        });
        mended.map(|(_, step)| step.command.clone()).collect()
    }
}

/// The tests that are tied most closely to the change, and none that is not tied to it at all.
fn closest<'a>(tests: impl Iterator<Item = (&'a str, Claim)>) -> Vec<String> {
    let tests: Vec<(&str, Claim)> = tests.collect();
    let best = tests.iter().map(|(_, claim)| claim.link).max().filter(|&link| link > Link::None);
    tests.into_iter().filter(|(_, claim)| Some(claim.link) == best).map(|(name, _)| name.into()).collect()
}

fn some(tests: Vec<String>) -> Option<Vec<String>> {
    (!tests.is_empty()).then_some(tests)
}
