//! The one way to run a project's tests, whether a run, an apply, `/verify` or `init` asks for it.

use std::path::Path;

use px_proto::{InitParams, Initialised, Result, Verification};

use super::baseline::{Baseline, Reservation};
use super::execute::{Execution, Selection};
use super::hidden::CommitTests;
use super::judge::{self, Case, Judgement, Policy, Progress, Stage};
use super::recipe::Recipe;
use super::test_first::{self, TestFirst};
use super::{execute, guard, init, prepare, submodules, surroundings, turns, wording};
use px_workspace::Workdir;
use px_workspace::exec::{Purpose, Surroundings};
use px_workspace::git::{CommitId, TreeId, Workspace};
use px_workspace::slots::{Slot, Slots};

pub struct Gate<'a> {
    slots: &'a Slots,
    workdir: &'a Workdir,
    /// A session that someone is watching gets its slot first.
    watched: bool,
    policy: Policy,
    progress: Box<Progress<'a>>,
}

impl<'a> Gate<'a> {
    pub fn new(slots: &'a Slots, workdir: &'a Workdir, watched: bool, policy: Policy) -> Self {
        Self { slots, workdir, watched, policy, progress: Box::new(|_| {}) }
    }

    /// Tries up to this many mutants on a proven pass.
    pub fn with_mutants(mut self, most: usize) -> Self {
        self.policy.mutants = most;
        self
    }

    pub fn with_progress(self, progress: impl Fn(Stage) + Send + Sync + 'a) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Gives the files a verdict, by comparing their test results with the baseline's.
    pub async fn judge(&self, recipe: &Recipe, baseline: &Baseline) -> Result<Judgement> {
        // A background command could otherwise change the files while they are being judged.
        self.workdir.shell.kill_all().await;
        let _slot = self.slot(recipe).await?;
        let case = Case { workdir: self.workdir, baseline, recipe, policy: &self.policy, progress: &*self.progress };
        judge::judge(case).await
    }

    /// The tests' results on the checkpoint `start`, or else on the files as they are.
    pub async fn baseline(&self, recipe: &Recipe, start: Option<&TreeId>) -> Result<Baseline> {
        Baseline::take(self.workdir, recipe, start, self.slot(recipe)).await
    }

    /// Makes the files those of another commit, which is then the change to judge.
    pub async fn switch(&self, commit: &CommitId) -> Result<()> {
        let commit = commit.clone();
        let switch = move |workspace: &Workspace, folder: &Path| {
            workspace.switch(&commit)?;
            let files = guard::files(workspace, &workspace.checkpoint()?.tree)?;
            submodules::forget(folder)?;
            submodules::remember(workspace.root(), folder, &files)
        };
        self.workdir.blocking(switch).await
    }

    /// Takes another worktree's baseline in this one.
    pub async fn fulfil(&self, reservation: Reservation<'_>) -> Result<()> {
        let _slot = self.slot(reservation.recipe).await?;
        reservation.fulfil(self.workdir).await
    }

    /// Checks tests that were written before their code.
    pub async fn failing_tests(&self, recipe: &Recipe, baseline: &Baseline) -> Result<TestFirst> {
        self.workdir.shell.kill_all().await;
        let _slot = self.slot(recipe).await?;
        test_first::check(self.workdir, recipe, baseline).await
    }

    /// Runs the tests of a past commit on the files, which are its parent's. The inner error says why it makes no task.
    pub async fn commit_tests(&self, recipe: &Recipe, commit: Baseline) -> Result<Result<CommitTests, &'static str>> {
        let _slot = self.slot(recipe).await?;
        CommitTests::new(self.workdir, recipe, commit).await
    }

    /// Which of a past commit's tests do not pass on the files.
    pub async fn failing(&self, recipe: &Recipe, tests: &CommitTests) -> Result<Vec<String>> {
        let _slot = self.slot(recipe).await?;
        tests.failing(self.workdir, recipe).await
    }

    /// Runs the commands once in the user's own checkout, which must not be reset. With
    /// nothing to compare the results with, there is no verdict.
    pub async fn check(&self, recipe: &Recipe) -> Result<Verification> {
        let _slot = self.slot(recipe).await?;
        let execution = self.run_once(recipe).await?;
        let tests = px_verdict::standing(&execution.run);
        let notes = wording::caveats(&execution.run, recipe, &tests.flaky);
        Ok(Verification {
            verdict: None,
            green: execution.run.green(),
            tests,
            notes,
            output: execution.condensed(self.workdir),
        })
    }

    /// Writes `.px/verify.toml` and tries it. The folder must be a fresh worktree.
    pub async fn init(&self, params: &InitParams) -> Result<Initialised> {
        init::init(self.workdir.workspace.repo(), self.workdir, params).await
    }

    /// The user's own checkout has the declared services only while the commands run.
    async fn run_once(&self, recipe: &Recipe) -> Result<Execution> {
        let workdir = self.workdir;
        let in_place = workdir.workspace.in_place();
        if in_place {
            surroundings::surround_in_place(workdir, recipe).await?;
        } else if !workdir.shell.surroundings().services.is_empty() {
            prepare::refill(workdir, recipe, None).await?;
        }
        let execution = match workdir.start_services(Purpose::Work).await {
            Ok(()) => execute::commands(workdir, recipe, &Selection::All).await,
            Err(error) => Err(error),
        };
        if in_place {
            workdir.shell.set_surroundings(Surroundings::default()).await?;
        }
        execution
    }

    /// The repository's turn, if its runs take turns, and then a slot on the machine.
    async fn slot(&self, recipe: &Recipe) -> Result<(Option<Slot<'static>>, Slot<'a>)> {
        let rank = i64::from(!self.watched);
        let turn = if recipe.may_overlap() { None } else { Some(turns::take(self.workdir, rank).await?) };
        let slot = self.workdir.cancel.run_until_cancelled(self.slots.acquire(rank)).await;
        Ok((turn, slot.ok_or_else(execute::cancelled)?))
    }
}
