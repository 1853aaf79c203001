//! What the verify commands did on one tree, with their reruns folded in.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::names::KnownFailures;
use px_ecosystems::{Report, TestStatus, shell};

/// One step for each verify command, in order.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub steps: Vec<CommandRun>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommandRun {
    pub command: String,
    pub ending: CommandEnd,
    pub report: Report,
    /// Tests that both failed and passed, which `report` has as passed; or the command, if it names none.
    pub flaky: BTreeSet<String>,
    /// Whether it is a chain such as `a && b` that failed before its last part.
    #[serde(default)]
    pub broke_chain: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandEnd {
    /// Exit 0, and nothing in the report says otherwise.
    Green,
    /// Tests or builds failed that the report names, whatever the exit code.
    Explained,
    /// A non-zero exit that no test accounts for.
    Unexplained,
    /// By a signal, or the runner left before its summary.
    Killed,
    TimedOut,
}

impl Run {
    pub fn tests(&self) -> BTreeMap<&str, TestStatus> {
        let mut tests = BTreeMap::new();
        for (name, &outcome) in self.steps.iter().flat_map(|step| &step.report.tests) {
            let known = tests.entry(name.as_str()).or_insert(outcome);
            *known = known.merged(outcome);
        }
        tests
    }

    /// The names of the tests that passed or failed.
    pub fn ran(&self) -> impl Iterator<Item = &str> {
        self.tests().into_iter().filter(|&(_, outcome)| outcome != TestStatus::Skipped).map(|(name, _)| name)
    }

    pub fn with_outcome(&self, wanted: TestStatus) -> Vec<String> {
        self.tests().into_iter().filter(|&(_, outcome)| outcome == wanted).map(|(name, _)| name.into()).collect()
    }

    /// Those of `names` that ran, and the tests within them.
    pub fn with_subtests(&self, names: &BTreeSet<&str>) -> Vec<String> {
        let is_within = |name: &str| name.match_indices(" > ").any(|(at, _)| names.contains(&name[..at]));
        self.ran().filter(|name| names.contains(name) || is_within(name)).map(String::from).collect()
    }

    /// Turns a run that was asked for `wanted` into a report on those alone. If all of them ran, only their
    /// results decide whether it is green. Returns whether it tells how they fare.
    pub fn narrow(&mut self, wanted: &[String]) -> bool {
        let wanted = BTreeSet::from_iter(wanted);
        for step in &mut self.steps {
            step.report.tests.retain(|name, _| wanted.contains(name));
        }
        let all_ran = self.ran().count() == wanted.len();
        // A runner may be red because few tests ran, as under a threshold on coverage.
        for step in self.steps.iter_mut().filter(|step| all_ran && !step.exit_code_only() && !step.cut_short()) {
            *step = CommandRun::new(&step.command, CommandEnd::Green, std::mem::take(&mut step.report));
        }
        let is_red = !self.build_errors().is_empty() || !self.with_outcome(TestStatus::Failed).is_empty();
        all_ran || is_red || self.steps.iter().any(|step| step.ending == CommandEnd::TimedOut)
    }

    pub fn build_errors(&self) -> BTreeSet<&str> {
        self.steps.iter().flat_map(|step| &step.report.build_errors).map(String::as_str).collect()
    }

    pub fn flaky(&self) -> BTreeSet<&str> {
        self.steps.iter().flat_map(|step| &step.flaky).map(String::as_str).collect()
    }

    pub fn green(&self) -> bool {
        self.steps.iter().all(|step| step.ending == CommandEnd::Green)
    }

    /// Green, or red only for tests that are flaky or known to fail.
    pub fn green_or_excused(&self, known: &KnownFailures) -> bool {
        self.steps.iter().all(|step| step.green_or_excused(known))
    }

    /// Whether something did not build or import, or failed without naming a test.
    pub fn failed_outside_tests(&self) -> bool {
        !self.build_errors().is_empty() || self.steps.iter().any(|step| step.ending == CommandEnd::Unexplained)
    }

    pub fn may_have_stopped_early(&self) -> bool {
        self.steps.iter().any(CommandRun::may_have_stopped_early)
    }

    pub fn cut_short(&self) -> bool {
        self.steps.iter().any(CommandRun::cut_short)
    }

    pub fn exit_code_only(&self) -> bool {
        !self.steps.is_empty() && self.steps.iter().all(CommandRun::exit_code_only)
    }
}

impl CommandRun {
    /// `ending` is what the exit status alone says; the report has the last word over a zero.
    pub fn new(command: &str, ending: CommandEnd, report: Report) -> Self {
        let failures = !report.build_errors.is_empty() || report.tests.values().any(|&test| test == TestStatus::Failed);
        let ending = match ending {
            CommandEnd::Killed | CommandEnd::TimedOut => ending,
            _ if report.unfinished => CommandEnd::Killed,
            _ if failures => CommandEnd::Explained,
            _ => ending,
        };
        Self { command: command.into(), ending, report, flaky: BTreeSet::new(), broke_chain: false }
    }

    pub fn exit_code_only(&self) -> bool {
        !self.report.recognised && self.report.tests.is_empty()
    }

    pub fn failing(&self) -> impl Iterator<Item = &str> {
        self.report.tests.iter().filter(|&(_, &outcome)| outcome == TestStatus::Failed).map(|(name, _)| name.as_str())
    }

    pub fn cut_short(&self) -> bool {
        matches!(self.ending, CommandEnd::Killed | CommandEnd::TimedOut)
    }

    /// Whether there may be tests that it never got to.
    pub fn may_have_stopped_early(&self) -> bool {
        let chained = shell::stops_at_first_failure(&self.command);
        self.ending != CommandEnd::Green
            && (chained || self.cut_short() || self.report.tests.is_empty() || !self.report.build_errors.is_empty())
    }

    /// Green, or red only for tests that are flaky or known to fail, and that kept nothing else from running.
    pub fn green_or_excused(&self, known: &KnownFailures) -> bool {
        let broken = self.report.build_errors.iter().map(String::as_str);
        matches!(self.ending, CommandEnd::Green | CommandEnd::Explained)
            && !self.broke_chain
            && self.failing().chain(broken).all(|name| known.contains(name))
    }

    /// Whether running it again could tell anything new: compilers do not flake, and timeouts cost too much.
    pub fn may_be_flaky(&self, known: &KnownFailures) -> bool {
        self.ending == CommandEnd::Unexplained
            || (!self.cut_short() && self.failing().any(|name| !known.contains(name)))
    }

    /// Folds in another run of the same command on the same tree.
    pub fn absorb(&mut self, rerun: CommandRun) {
        if rerun.cut_short() {
            return;
        }
        if self.ending == CommandEnd::Unexplained && rerun.ending == CommandEnd::Green {
            self.flaky.insert(self.command.clone());
        }
        if self.ending != CommandEnd::Unexplained || rerun.ending == CommandEnd::Green {
            self.ending = rerun.ending;
        }
        self.broke_chain &= rerun.broke_chain;
        self.report.recognised |= rerun.report.recognised;
        self.report.build_errors.extend(rerun.report.build_errors);
        for (name, again) in rerun.report.tests {
            let first = self.report.tests.entry(name.clone()).or_insert(again);
            if matches!(
                (*first, again),
                (TestStatus::Failed, TestStatus::Passed) | (TestStatus::Passed, TestStatus::Failed)
            ) {
                *first = TestStatus::Passed;
                self.flaky.insert(name);
            }
        }
        // A failure that the rerun skipped or never reached still stands.
        if self.ending == CommandEnd::Green && (self.failing().next().is_some() || !self.report.build_errors.is_empty())
        {
            self.ending = CommandEnd::Explained;
        }
    }
}
