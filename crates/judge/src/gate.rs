//! The one way to run a project's tests, whether a run, an apply, `/verify` or `init` asks for it.

use px_proto::{InitParams, Initialised, Result, Verification};

use super::baseline::{Baseline, Reservation};
use super::judge::{self, CommitTests, Judgement, Policy};
use super::recipe::Recipe;
use super::{execute, init, wording};
use px_workspace::Workdir;
use px_workspace::git::TreeId;
use px_workspace::slots::{Slot, Slots};

pub struct Gate<'a> {
    slots: &'a Slots,
    workdir: &'a Workdir,
    /// A session that someone is watching gets its slot first.
    watched: bool,
    policy: Policy,
}

impl<'a> Gate<'a> {
    pub fn new(slots: &'a Slots, workdir: &'a Workdir, watched: bool, policy: Policy) -> Self {
        Self { slots, workdir, watched, policy }
    }

    /// Gives the files a verdict, by comparing their test results with the baseline's.
    pub async fn judge(&self, recipe: &Recipe, baseline: &Baseline) -> Result<Judgement> {
        // A background command could otherwise change the files while they are being judged.
        self.workdir.shell.kill_all().await;
        let _slot = self.slot().await?;
        judge::judge(self.workdir, recipe, baseline, &self.policy).await
    }

    /// The tests' results on the checkpoint `start`, or else on the files as they are.
    pub async fn baseline(&self, recipe: &Recipe, start: Option<&TreeId>) -> Result<Baseline> {
        Baseline::take(self.workdir, recipe, start, self.slot()).await
    }

    /// Takes another worktree's baseline in this one.
    pub async fn fulfil(&self, reservation: Reservation<'_>) -> Result<()> {
        let _slot = self.slot().await?;
        reservation.fulfil(self.workdir).await
    }

    /// Checks tests that were written before their code. It gives their baseline, or why they will not do.
    pub async fn failing_tests(&self, recipe: &Recipe, baseline: &Baseline) -> Result<Result<Baseline, String>> {
        self.workdir.shell.kill_all().await;
        let _slot = self.slot().await?;
        judge::failing_tests(self.workdir, recipe, baseline).await
    }

    /// Runs the tests of a past commit on the files, which are its parent's. The inner error says why it makes no task.
    pub async fn commit_tests(&self, recipe: &Recipe, commit: Baseline) -> Result<Result<CommitTests, &'static str>> {
        let _slot = self.slot().await?;
        CommitTests::new(self.workdir, recipe, commit).await
    }

    /// Which of a past commit's tests do not pass on the files.
    pub async fn failing(&self, recipe: &Recipe, tests: &CommitTests) -> Result<Vec<String>> {
        let _slot = self.slot().await?;
        tests.failing(self.workdir, recipe).await
    }

    /// Runs the commands once. With nothing to compare the results with, there is no verdict.
    pub async fn check(&self, recipe: &Recipe) -> Result<Verification> {
        let _slot = self.slot().await?;
        let execution = execute::once(self.workdir, recipe).await?;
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

    async fn slot(&self) -> Result<Slot<'a>> {
        let slot = self.slots.acquire(i64::from(!self.watched));
        self.workdir.cancel.run_until_cancelled(slot).await.ok_or_else(execute::cancelled)
    }
}
