//! Whether some code does what a past commit did, by that commit's own tests.

use std::collections::BTreeSet;

use super::names::KnownFailures;
use super::run::{CommandEnd, Run};
use px_ecosystems::TestStatus;

/// What a commit's tests did on the commit, and on its parent's code.
pub struct HiddenTests<'a> {
    pub commit: &'a Run,
    pub parent: &'a Run,
    pub known: &'a KnownFailures,
}

impl HiddenTests<'_> {
    /// The tests, builds or commands that do worse in `run` than on the commit. With none, the task is solved.
    pub fn failing(&self, run: &Run) -> Vec<String> {
        let (on_commit, on_parent, now) = (self.commit.tests(), self.parent.tests(), run.tests());
        let flaky = self.commit.flaky();
        let mut passed = self.commit.with_outcome(TestStatus::Passed);
        passed.retain(|name| !flaky.contains(name.as_str()) && !self.known.contains(name));
        let passes_now = |name: &&String| now.get(name.as_str()) == Some(&TestStatus::Passed);

        // An example in the commit's own code is absent from any other solution, so absence alone is no failure.
        let can_run = |name: &&String| now.contains_key(name.as_str()) || on_parent.contains_key(name.as_str());
        let mut failing: BTreeSet<String> =
            passed.iter().filter(can_run).filter(|it| !passes_now(it)).cloned().collect();
        let broken = run.with_outcome(TestStatus::Failed).into_iter().filter(|it| !on_commit.contains_key(it.as_str()));
        let unbuilt = &run.build_errors() - &self.commit.build_errors();
        failing.extend(broken.chain(unbuilt.into_iter().map(String::from)).filter(|name| !self.known.contains(name)));
        if failing.is_empty() {
            let is_unexplained = |ending| !matches!(ending, CommandEnd::Green | CommandEnd::Explained);
            let steps = self.commit.steps.iter().zip(&run.steps);
            let red = steps.filter(|(commit, now)| is_unexplained(now.ending) && now.ending != commit.ending);
            failing.extend(red.map(|(_, now)| now.command.clone()));
        }
        // Code that keeps all of the new tests from running has solved nothing. The parent's own run is exempt: the
        // new tests may be inside the commit's code, and then the commit makes no task.
        passed.retain(|name| on_parent.get(name.as_str()) != Some(&TestStatus::Passed));
        if failing.is_empty() && run != self.parent && !passed.iter().any(|name| passes_now(&name)) {
            failing.extend(passed);
        }
        failing.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CommandRun;
    use px_ecosystems::Report;

    /// `+name` passed, `-name` failed, `~name` was skipped, `!name` did not build, and `?` is a bare exit 1.
    fn run(outcomes: &str) -> Run {
        let mut report = Report::default();
        for (sign, name) in outcomes.split_whitespace().map(|word| word.split_at(1)) {
            match sign {
                "+" => drop(report.tests.insert(name.into(), TestStatus::Passed)),
                "-" => drop(report.tests.insert(name.into(), TestStatus::Failed)),
                "~" => drop(report.tests.insert(name.into(), TestStatus::Skipped)),
                "!" => report.build_errors.extend([name.to_owned()]),
                _ => {}
            }
        }
        let ending = if outcomes.contains('?') { CommandEnd::Unexplained } else { CommandEnd::Green };
        Run { steps: vec![CommandRun::new("make", ending, report)] }
    }

    #[test]
    fn a_result_has_to_do_as_well_as_the_commit() {
        for (commit, parent, result, failing) in [
            ("+old +new", "+old -new", "+old +new", ""),
            ("+old +new", "+old -new", "-old +new", "old"),
            ("+old +new", "+old -new", "+old ~new", "new"),
            ("+old +new", "+old -new", "+new", "old"),
            ("+old +new", "+old -new", "+old +new -own", "own"),
            ("+old +new", "+old -new", "+old +new ?", "make"),
            ("-red +new", "-red -new", "-red +new", ""),
            ("+new +example", "!lib", "+new", ""),
            ("+old +new", "+old !new.py", "+old !new.py", "new.py"),
            ("+old +new", "+old !new.py", "+old", "new"),
            ("+old +example", "+old", "+old", ""),
            ("", "?", "", ""),
            ("", "?", "?", "make"),
            ("?", "?", "?", ""),
        ] {
            let tests = HiddenTests { commit: &run(commit), parent: &run(parent), known: &KnownFailures::default() };
            assert_eq!(tests.failing(&run(result)).join(" "), failing, "{commit} / {parent} / {result}");
        }
    }
}
