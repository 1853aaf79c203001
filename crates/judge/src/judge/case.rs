//! Runs what a verdict needs: the new tree, the old tests on the new code, and the new tests on the old code.

use std::path::Path;
use std::time::{Duration, Instant};

use px_proto::{Error, ErrorKind, Proof, Result, Rule, Unproven, Verdict};

use super::survey::{Policy, Survey};
use crate::cache::{self, CachedBaseline};
use crate::execute::{self, Execution};
use crate::setup_files::SetupFiles;
use crate::{Baseline, Recipe, guard, prepare, wording};
use px_ecosystems::TestStatus;
use px_verdict::{CommandEnd, Decision, Evidence, Prover, Run, Swap};
use px_workspace::Workdir;
use px_workspace::git::{TreeId, Workspace};

/// A new test may hang on the old code, so that run gets a minute and this many times what the new tree took.
const PATIENCE: u32 = 5;

/// What is being judged. Its functions run under a guard, which puts the worktree back afterwards.
pub struct Case<'a> {
    pub workdir: &'a Workdir,
    pub recipe: &'a Recipe,
    pub baseline: &'a Baseline,
    pub policy: &'a Policy,
    pub survey: &'a Survey,
}

pub struct Examined {
    pub decision: Decision,
    pub proof: Proof,
    pub green: bool,
    pub output: String,
    pub notes: Vec<String>,
}

impl Examined {
    pub fn without_a_run(reason: Rule, baseline: &Baseline) -> Self {
        let decision = px_verdict::without_a_run(reason, &baseline.run);
        Self {
            decision,
            proof: px_verdict::unproven(Unproven::Failed),
            green: false,
            output: String::new(),
            notes: Vec::new(),
        }
    }
}

impl Case<'_> {
    pub async fn examine(&self) -> Result<Examined> {
        let Self { workdir, recipe, survey, .. } = *self;
        let manifests_changed = !survey.manifests.is_empty();
        let mut notes = Vec::from_iter(wording::off_the_branch(&survey.changes.off_the_branch));
        match self.refresh(&survey.tree, manifests_changed).await? {
            Ok(altered) => notes.extend(wording::resupplied(&altered)),
            Err(error) => {
                let output = wording::failure(error);
                return Ok(Examined { output, notes, ..Examined::without_a_run(Rule::Setup, self.baseline) });
            }
        }
        let install_failure = SetupFiles::load(&workdir.folder()).install_failure.filter(|_| manifests_changed);
        let began = Instant::now();
        let mut current = execute::once(workdir, recipe).await?;
        let took = began.elapsed();
        self.settle(&mut current, &survey.tree, |run| self.decide(run, None)).await?;
        self.keep_as_baseline(&current).await?;

        let original = self.old_tests(&current.run).await?;
        let evidence = self.evidence(&current.run, original.as_ref().map(|original| &original.run));
        let decision = px_verdict::decide(&evidence);
        let prover = Prover { evidence: &evidence, decision: &decision, claims: &survey.claims };
        let proof = self.prove(&prover, took).await?;

        let output = match &original {
            _ if matches!(decision.reason, Rule::Clean | Rule::Suspect) => String::new(),
            Some(original) if decision.reason == Rule::TestsChanged && current.run.green() && !original.run.green() => {
                format!("The tests as they were, on the new code:\n{}", original.condensed(workdir))
            }
            _ => current.condensed(workdir),
        };
        notes.extend(wording::caveats(&current.run, recipe, &decision.tests.flaky));
        if self.policy.allow_test_changes && decision.reason != Rule::TestsChanged {
            notes.extend(wording::accepted(&decision));
        }
        notes.extend(install_failure.map(wording::failure));
        Ok(Examined { decision, proof, green: current.run.green(), output, notes })
    }

    /// The run, if a test fails in it that did not at the baseline or, where the commands name none, a command does.
    pub async fn newly_failing(&self) -> Result<Option<Execution>> {
        if self.refresh(&self.survey.tree, !self.survey.manifests.is_empty()).await?.is_err() {
            return Ok(None);
        }
        let execution = execute::once(self.workdir, self.recipe).await?;
        let mut steps = self.baseline.run.steps.iter().zip(&execution.run.steps);
        let fails = !self.decide(&execution.run, None).tests.regressed.is_empty()
            || steps.any(|(before, now)| before.ending == CommandEnd::Green && now.ending == CommandEnd::Unexplained);
        Ok(fails.then_some(execution))
    }

    /// The next job is likely to start from this tree. With other dependencies, its worktree may be set up differently.
    async fn keep_as_baseline(&self, execution: &Execution) -> Result<()> {
        let run = &execution.run;
        let is_sound = !run.failed_to_start() && !run.cut_short() && (run.exit_code_only() || run.ran().count() > 0);
        if !is_sound || !self.survey.manifests.is_empty() {
            return Ok(());
        }
        let tree = self.survey.tree.clone();
        let written = self.workdir.blocking(move |workspace, folder| guard::reset(workspace, folder, &tree)).await?;
        let entry = CachedBaseline { execution: execution.clone(), written, root: self.workdir.root().to_owned() };
        cache::put(self.workdir, self.recipe, &self.survey.tree, entry).await
    }

    /// Runs the baseline's tests on the new code, if that could matter.
    async fn old_tests(&self, current: &Run) -> Result<Option<Execution>> {
        let Survey { changes, manifests, .. } = self.survey;
        let decision = self.decide(current, None);
        // A failure stands whatever the baseline's tests say, but only they can confirm a fix.
        let is_settled = decision.reason.verdict() == Verdict::Failed && decision.tests.fixed.is_empty();
        if is_settled || !changes.need_a_rerun(&self.baseline.run) {
            return Ok(None);
        }
        let swapped = self.swap(&changes.old_tests).await?;
        let is_accused = |run: &Run| self.decide(current, Some(run)).reason == Rule::TestsChanged;
        let selection = changes.rerun_selection(&self.baseline.run);
        let mut original = execute::only(self.workdir, self.recipe, &selection).await?;
        // A test may fail only for want of those that usually run before it.
        if !selection.is_empty() && !original.run.green() && is_accused(&original.run) {
            original = execute::only(self.workdir, self.recipe, &[]).await?;
        }
        self.settle(&mut original, &swapped, |run| self.decide(current, Some(run))).await?;

        // The old tests may need a package that the change dropped, so they get one try with the old dependencies.
        if !manifests.is_empty() && original.run.failed_to_start() && is_accused(&original.run) {
            let mut swap = changes.old_tests.clone();
            swap.spliced.retain(|path, _| !manifests.contains(path));
            swap.restore.extend(manifests.iter().cloned());
            let again = self.run_set_up(&swap, self.recipe, true, &[]).await?;
            return Ok(again.filter(|again| !is_accused(&again.run)).or(Some(original)));
        }
        Ok(Some(original))
    }

    /// Tries the new tests alone on the old code, and the whole suite only if that settles nothing.
    async fn prove(&self, prover: &Prover<'_>, took: Duration) -> Result<Proof> {
        if !prover.needs_old_code() {
            return Ok(prover.prove(None));
        }
        let selected = prover.selection();
        let Execution { run, count, .. } = self.old_code(&selected, took).await?;
        let mut proof = prover.prove(Some(&run));
        if prover.may_have_missed_others(&run, count) {
            // A test that fails alone on the new code too says nothing about the old code.
            let passing = self.passing_alone(&selected).await?;
            proof.tests.retain(|test| passing.contains(test));
            if !proof.tests.is_empty() {
                return Ok(proof);
            }
        } else if proof.is_proven() || !prover.needs_the_rest(&run) {
            return Ok(proof);
        }
        Ok(prover.prove(Some(&self.old_code(&[], took).await?.run)))
    }

    /// Those of `tests` that pass on the new code without the others.
    async fn passing_alone(&self, tests: &[String]) -> Result<Vec<String>> {
        self.swap(&Swap::default()).await?;
        Ok(execute::only(self.workdir, self.recipe, tests).await?.run.with_outcome(TestStatus::Passed))
    }

    /// Runs these tests, or all, on the baseline's code. The run is empty if that code cannot be set up.
    async fn old_code(&self, tests: &[String], took: Duration) -> Result<Execution> {
        let timeout = self.recipe.timeout.min(Duration::from_secs(60) + took * PATIENCE);
        let recipe = Recipe { timeout, ..self.recipe.clone() };
        let swap = &self.survey.claims.old_code;
        // A project's own setup may build from the sources.
        if recipe.setup.as_ref().is_some_and(|setup| !setup.is_empty()) {
            return Ok(self.run_set_up(swap, &recipe, false, tests).await?.unwrap_or_default());
        }
        self.swap(swap).await?;
        execute::only(self.workdir, &recipe, tests).await
    }

    /// Sets a mixed tree up and runs it, and then sets the new tree up again. None if the first setup fails.
    async fn run_set_up(
        &self,
        swap: &Swap,
        recipe: &Recipe,
        install: bool,
        tests: &[String],
    ) -> Result<Option<Execution>> {
        let set_up = async |swap: &Swap| -> Result<bool> {
            let tree = self.swap(swap).await?;
            self.workdir.blocking(|workspace, folder| SetupFiles::restamp(workspace.root(), folder)).await?;
            Ok(self.refresh(&tree, install).await?.is_ok())
        };
        let execution =
            if set_up(swap).await? { Some(execute::only(self.workdir, recipe, tests).await?) } else { None };
        set_up(&Swap::default()).await?;
        Ok(execution)
    }

    /// Makes the worktree the new tree with `swap` applied, and returns its checkpoint.
    async fn swap(&self, swap: &Swap) -> Result<TreeId> {
        let tree = self.survey.tree.clone();
        let start = self.baseline.tree.clone();
        let swap = swap.clone();
        let work = move |workspace: &Workspace, folder: &Path| {
            guard::reset(workspace, folder, &tree)?;
            guard::swap(workspace, &start, &swap)?;
            Ok(workspace.checkpoint()?.tree)
        };
        self.workdir.blocking(work).await
    }

    /// Brings setup in step with `tree`. The inner error is setup's own failure.
    async fn refresh(&self, tree: &TreeId, install: bool) -> Result<Result<Vec<String>, Error>> {
        match prepare::refresh(self.workdir, self.recipe, tree, install).await {
            Err(error) if error.kind != ErrorKind::Verify || self.workdir.cancel.is_cancelled() => Err(error),
            outcome => Ok(outcome),
        }
    }

    /// Reruns what may be flaky: once, or twice before it is held against the change.
    async fn settle(&self, execution: &mut Execution, tree: &TreeId, decide: impl Fn(&Run) -> Decision) -> Result<()> {
        let is_held = matches!(decide(&execution.run).reason, Rule::Regressed | Rule::Red);
        execution.rerun(self.workdir, self.recipe, tree, if is_held { 2 } else { 1 }).await
    }

    fn decide(&self, current: &Run, original: Option<&Run>) -> Decision {
        px_verdict::decide(&self.evidence(current, original))
    }

    fn evidence<'a>(&'a self, current: &'a Run, original: Option<&'a Run>) -> Evidence<'a> {
        Evidence {
            baseline: &self.baseline.run,
            current,
            original,
            changes: &self.survey.changes,
            known: &self.recipe.known_failures,
            allow_test_changes: self.policy.allow_test_changes,
            suspect: !self.survey.findings.suspect.is_empty(),
        }
    }
}
