//! Breaks the added code one statement at a time, to find the lines that no test would miss.
//!
//! Each mutant first meets the new and changed tests, which is cheap. Those that get past them meet the whole suite
//! together. A line is reported only after a green run of the whole suite with its mutant in.

use std::time::{Duration, Instant};

use px_proto::{MutantCounts, Proof, Result, Unproven, Untested};
use px_verdict::{Fate, Prover, Run, Swap, Target};

use super::Stage;
use super::examine::Examiner;
use crate::execute::Selection;
use crate::{Recipe, guard, wording};

/// The mutants get twice the suite's time, and at least this.
const LEAST_TIME: Duration = Duration::from_secs(60);
/// A run counts as hung after this, and [`PATIENCE`] times what such a run takes.
const GRACE: Duration = Duration::from_secs(5);
const PATIENCE: u32 = 3;

struct Trial<'a, 'case, 'runner> {
    examiner: &'a mut Examiner<'case, 'runner>,
    suite_time: Duration,
    deadline: Instant,
    /// The longest that a mutant has taken to be set up, built, and tried on selected tests.
    longest_run: Option<Duration>,
    counts: MutantCounts,
    untested: Vec<Target<'a>>,
}

impl Examiner<'_, '_> {
    /// Adds to a proven `proof` what the mutants show. It becomes unproven if its tests only call the new code.
    pub(super) async fn try_mutants(
        &mut self,
        prover: &Prover<'_>,
        proof: &mut Proof,
        suite_time: Duration,
    ) -> Result<()> {
        let targets = px_verdict::spread(&self.survey.mutants, self.case.policy.mutants);
        // By exit codes alone, a mutant that does not build would look like one that a test caught.
        if targets.is_empty() || prover.evidence.current.exit_code_only() {
            return Ok(());
        }
        let selection = self.standalone(prover.tests_for_mutants(proof), prover.evidence.current).await?;
        guard::expect_mutants(self.case.workdir).await?;
        let deadline = Instant::now() + LEAST_TIME.max(suite_time * 2);
        let counts = MutantCounts::default();
        let mut trial = Trial { examiner: self, suite_time, deadline, longest_run: None, counts, untested: Vec::new() };

        let survivors = trial.try_each(&targets, &selection).await?;
        let survived = survivors.len();
        let noticed_nothing = trial.counts.caught == 0 && trial.counts.skipped == 0;
        if selection == Selection::All {
            trial.untested = survivors;
        } else {
            trial.try_whole_suite(survivors).await?;
        }
        let not_compiled = in_order(&trial.take_not_compiled(&selection).await?);

        proof.mutants = MutantCounts { tried: trial.counts.caught + trial.untested.len(), ..trial.counts };
        proof.untested = in_order(&trial.untested);
        if noticed_nothing && survived > not_compiled.len() && prover.rests_on_new_names(proof) {
            proof.withdraw(Unproven::WeakTests);
        }
        self.notes.extend(wording::not_compiled(&not_compiled));
        Ok(())
    }
}

impl<'a> Trial<'a, '_, '_> {
    /// Tries the mutants one by one, and returns those that the selected tests do not notice.
    async fn try_each(&mut self, targets: &[Target<'a>], selection: &Selection) -> Result<Vec<Target<'a>>> {
        let mut survivors = Vec::new();
        for (index, &target) in targets.iter().enumerate() {
            // Survivors are worth nothing without a run of the whole suite.
            let reserve =
                if survivors.is_empty() || *selection == Selection::All { Duration::ZERO } else { self.suite_time };
            if self.time_left() <= reserve + self.expected_time(selection) {
                self.counts.skipped += 1;
                continue;
            }
            (self.examiner.case.progress)(Stage::Mutant { number: index + 1, of: targets.len() });
            match self.run(&Swap::mutated(&[target]), selection).await?.0 {
                Fate::Survived => survivors.push(target),
                fate => self.count(fate),
            }
        }
        Ok(survivors)
    }

    /// Runs the whole suite on the survivors together. If it is red, its failing tests tell them apart.
    async fn try_whole_suite(&mut self, survivors: Vec<Target<'a>>) -> Result<()> {
        let mut groups = vec![survivors];
        while let Some(mut group) = groups.pop() {
            if group.is_empty() {
                continue;
            }
            if self.time_left() < self.suite_time {
                self.counts.skipped += group.len();
                continue;
            }
            (self.examiner.case.progress)(Stage::Survivors(group.len()));
            let (fate, run) = self.run(&Swap::mutated(&group), &Selection::All).await?;
            match fate {
                Fate::Survived => self.untested.extend(group),
                Fate::OutOfTime => self.counts.skipped += group.len(),
                _ if group.len() == 1 => self.count(fate),
                _ => {
                    let failing = Selection::of(run.unexcused_failures(&self.examiner.case.recipe.known_failures));
                    let tried = group.len();
                    if failing != Selection::All {
                        group = self.try_each(&group, &failing).await?;
                    }
                    if group.len() == tried {
                        groups.push(group.split_off(tried / 2));
                    }
                    groups.push(group);
                }
            }
        }
        Ok(())
    }

    /// Takes out the untested lines that the build leaves out, such as those for another platform. No new test
    /// could reach them.
    async fn take_not_compiled(&mut self, selection: &Selection) -> Result<Vec<Target<'a>>> {
        let mut not_compiled = Vec::new();
        for target in self.untested.clone() {
            if self.passes_with_build_errors(&[target], selection).await? {
                not_compiled.push(target);
            }
        }
        // The selected tests may need only a part of the build.
        let is_sure = not_compiled.is_empty()
            || *selection == Selection::All
            || self.passes_with_build_errors(&not_compiled, &Selection::All).await?;
        if !is_sure {
            return Ok(Vec::new());
        }
        self.untested.retain(|target| not_compiled.iter().all(|other| other.untested() != target.untested()));
        Ok(not_compiled)
    }

    async fn passes_with_build_errors(&mut self, targets: &[Target<'a>], selection: &Selection) -> Result<bool> {
        let Some(errors) = Swap::with_build_errors(targets) else { return Ok(false) };
        if self.time_left() <= self.expected_time(selection) {
            return Ok(false);
        }
        (self.examiner.case.progress)(Stage::Compiled);
        Ok(self.run(&errors, selection).await?.0 == Fate::Survived)
    }

    fn count(&mut self, fate: Fate) {
        match fate {
            Fate::Caught | Fate::Hung => self.counts.caught += 1,
            Fate::OutOfTime => self.counts.skipped += 1,
            Fate::Survived | Fate::Invalid => {}
        }
    }

    async fn run(&mut self, swap: &Swap, selection: &Selection) -> Result<(Fate, Run)> {
        let hang_time = self.hang_time(selection);
        // Until one mutant has shown what a rebuild takes, a slow one cannot be told from one that hangs.
        let timeout = hang_time.unwrap_or(self.time_left() / 2).min(self.time_left()).max(GRACE);
        let own_recipe = self.examiner.case.recipe;
        let recipe =
            Recipe { timeout: timeout.min(own_recipe.timeout), setup_timeout: Some(timeout), ..own_recipe.clone() };

        let began = Instant::now();
        let tree = self.examiner.mixed(swap).await?;
        let execution = self.examiner.runner.run_with(&recipe, &tree, selection).await?;
        let fate = match Fate::of(&execution.run, &recipe.known_failures) {
            _ if execution.setup_failure.is_some() && began.elapsed() >= timeout => Fate::OutOfTime,
            _ if execution.setup_failure.is_some() => Fate::Invalid,
            Fate::Hung if hang_time.is_none_or(|hang_time| timeout < hang_time) => Fate::OutOfTime,
            fate => fate,
        };
        if matches!(fate, Fate::Caught | Fate::Survived) && *selection != Selection::All {
            self.longest_run = self.longest_run.max(Some(began.elapsed()));
        }
        Ok((fate, execution.run))
    }

    fn expected_time(&self, selection: &Selection) -> Duration {
        match selection {
            Selection::All => self.suite_time,
            Selection::Only(_) => self.longest_run.unwrap_or_default(),
        }
    }

    /// The time after which a run counts as hung, if that is known yet.
    fn hang_time(&self, selection: &Selection) -> Option<Duration> {
        let usual = match selection {
            Selection::All => self.suite_time + self.longest_run.unwrap_or_default(),
            Selection::Only(_) => self.longest_run?,
        };
        Some(GRACE + usual * PATIENCE)
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }
}

fn in_order(targets: &[Target]) -> Vec<Untested> {
    let mut lines: Vec<Untested> = targets.iter().map(Target::untested).collect();
    lines.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
    lines
}
