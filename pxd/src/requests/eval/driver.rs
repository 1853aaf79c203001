//! Takes an eval through its commits, and each commit through the rows, one run at a time.

use std::time::Instant;

use px_proto::{
    CallsParams, Error, ErrorKind, Eval, EvalRun, IdParams, LaneScore, Money, Proof, Purpose, Result, Session,
    SessionId, SkippedCommit, StartParams, Verdict,
};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::scores::add_up;
use super::task::{History, Judge};
use crate::config::settings::{CanaryPolicy, Settings};
use crate::requests::caller::Caller;
use crate::requests::discard::discard;
use crate::requests::start::{Sealed, Source, start_with};
use crate::session::{self, ScratchWorktree};
use crate::state::{Stop, StopReason};
use px_judge::CommitTests;
use px_workspace::exec::Seal;
use px_workspace::git::PastCommit;
use px_workspace::task::blocking;

const MAX_FAILING_NAMED: usize = 20;
/// The reasons for a stop that say nothing of how well the model works.
const OUTSIDE_CAUSES: [StopReason; 4] =
    [StopReason::Provider, StopReason::Cache, StopReason::Storage, StopReason::Error];

pub struct Driver {
    pub caller: Caller,
    pub settings: Settings,
    pub history: History,
    pub retries: u32,
    pub report: watch::Sender<Eval>,
    pub cancel: CancellationToken,
}

impl Driver {
    pub async fn run(self) {
        let cancel_on_hang_up = async {
            self.caller.connection.lines.closed().await;
            self.cancel.cancel();
            std::future::pending().await
        };
        let ended = tokio::select! {
            ended = self.run_tasks() => ended,
            ended = cancel_on_hang_up => ended,
        };
        self.update(|eval| {
            eval.ended = true;
            eval.activity.clear();
            match ended {
                Ok(()) => {}
                Err(_) if self.cancel.is_cancelled() => eval.reason = Some("cancelled".into()),
                Err(stop) if stop.reason == StopReason::Budget => eval.reason = Some("budget".into()),
                Err(stop) => (eval.reason, eval.error) = (Some("error".into()), Some(stop.into())),
            }
        });
    }

    async fn run_tasks(&self) -> Result<(), Stop> {
        self.count_canary().await?;
        let wanted = self.report.borrow().commits;
        let mut found = 0;
        for commit in &self.history.candidates {
            self.set_activity(format!("testing {:.8} {}", commit.id, commit.subject()));
            let tried = match self.judge(commit).find_tests().await? {
                Ok(tests) => self.run_task(commit, &tests, &format!("task {} of {wanted}", found + 1)).await?,
                Err(why) => Err(why),
            };
            if self.cancel.is_cancelled() {
                return Err(Stop::cancelled());
            }
            match tried {
                Ok(()) => found += 1,
                Err(why) => self.update(|eval| {
                    eval.skipped.push(SkippedCommit {
                        commit: commit.id.to_string(),
                        subject: commit.subject().into(),
                        why,
                    });
                }),
            }
            if found == wanted {
                return Ok(());
            }
        }
        let tried = self.history.candidates.len();
        if found == 0 {
            return Err(Error::new(ErrorKind::Verify, "no recent commit makes a task")
                .detail(format!("px tried {tried}, and needs tests that pass on a commit and fail on its parent"))
                .hint("check the verify command with `pxctl init`, or give another with --verify")
                .into());
        }
        self.update(|eval| eval.notes.push(format!("Only {found} of the {tried} commits that px tried made a task.")));
        Ok(())
    }

    /// Waits for the check of the cache that this connection has set off, if it has, and adds its cost.
    async fn count_canary(&self) -> Result<(), Stop> {
        if self.settings.canary == CanaryPolicy::Off {
            return Ok(());
        }
        let hub = &self.caller.hub;
        let endpoint = self.caller.credentials(&self.settings)?.endpoint;
        let finding = hub.canaries.finding(&self.settings, &endpoint, Instant::now());
        Stop::unless_cancelled(&self.cancel, finding).await?;
        let since = Some(self.caller.connection.opened_at);
        let calls = hub.services.store.calls(&CallsParams { since, ..CallsParams::default() })?;
        let canaries = calls.iter().filter(|call| call.purpose == Purpose::Canary);
        self.update(|eval| eval.canary_usd = canaries.filter_map(|call| call.usd).sum());
        Ok(())
    }

    /// The inner error says why no run can start from the commit's parent.
    async fn run_task(
        &self,
        commit: &PastCommit,
        tests: &CommitTests,
        label: &str,
    ) -> Result<Result<(), String>, Stop> {
        let Caller { hub, client, .. } = &self.caller;
        let History { repo, recipe, .. } = &self.history;
        let checkout = ScratchWorktree::isolated(hub, &self.settings, &client.env, repo, &commit.parent).await?;
        let checkout = match checkout.prepared(&client.env, recipe, &self.cancel).await {
            Err(error) if error.kind == ErrorKind::Verify => return Ok(Err(error.message)),
            checkout => checkout?,
        };
        let rows = self.report.borrow().lanes.clone();
        let ran = async {
            for row in &rows {
                self.set_activity(format!("{label} on {}: {}", row.name(), commit.subject()));
                let id = self.start_run(&checkout, commit, row).await?.id;
                let scored = self.score_run(&id, commit, tests, row).await;
                if let Err(error) = discard(self.caller.clone(), IdParams { id }).await {
                    tracing::warn!(%error, "the worktree of an eval's run was left behind");
                }
                if let Err(why) = scored? {
                    return Ok(Err(why));
                }
            }
            Ok(Ok(()))
        };
        let ran = ran.await;
        checkout.remove().await;
        ran
    }

    /// Starts a run as a user would who had only `checkout`.
    async fn start_run(
        &self,
        checkout: &ScratchWorktree,
        commit: &PastCommit,
        row: &LaneScore,
    ) -> Result<Session, Stop> {
        let History { repo, folder, recipe, .. } = &self.history;
        let left = {
            let report = self.report.borrow();
            report.budget.saturating_sub(report.usd)
        };
        if self.cancel.is_cancelled() {
            return Err(Stop::cancelled());
        }
        if left == Money::ZERO {
            return Err(budget_spent());
        }
        let root = checkout.workdir.root();
        let params = StartParams {
            cwd: Some(root.join(folder)).filter(|cwd| cwd.is_dir()).unwrap_or(root.into()),
            task: Some(commit.message.clone()),
            lane: Some(row.lane),
            test_first: row.test_first,
            budget: Some(left.min(self.settings.budget())),
            retries: Some(self.retries),
            ..StartParams::default()
        };
        let mut caller = self.caller.clone();
        caller.client.env = px_judge::for_script(caller.client.env, &recipe.to_string(), repo.root(), root);
        let open = vec![checkout.folder().to_owned(), repo.submodule_clones()];
        let origin = repo.root().to_owned();
        let repo = repo.clone();
        let mut closed = blocking(move || repo.folders()).await?;
        // Another task starts from a commit that has this one's answer, and another lane has its own.
        closed.push(caller.hub.services.home.paths.state.clone());
        let sealed = Sealed { recipe: recipe.clone(), seal: Seal { closed, open }, origin };
        Ok(start_with(caller, params, Source::Eval(sealed.into())).await?)
    }

    /// Waits for a run, and adds it to the report. The inner error says why it was refused.
    async fn score_run(
        &self,
        id: &SessionId,
        commit: &PastCommit,
        tests: &CommitTests,
        row: &LaneScore,
    ) -> Result<Result<(), String>, Stop> {
        let Caller { hub, client, .. } = &self.caller;
        let job = hub.session(id)?;
        if self.cancel.run_until_cancelled(job.rested()).await.is_none() {
            job.interrupt(Stop::cancelled()).await;
        }
        let session = session::view(hub, &job)?;
        self.update(|eval| {
            eval.unpriced_calls += session.unpriced_calls;
            if let Some(score) = eval.lanes.iter_mut().find(|score| score.name() == row.name()) {
                score.usd += session.usd;
            }
        });
        if self.cancel.is_cancelled() {
            return Err(Stop::cancelled());
        }
        let stopped_for = |reason: StopReason| session.reason.as_deref() == Some(reason.as_str());
        // A run that used up a run's usual budget has had its chance. One that the eval's or the day's cut short has not.
        let had_its_budget = session.budget == self.settings.budget() && session.usd + session.usd >= session.budget;
        match session.error.clone() {
            Some(error) if session.verdict.is_none() && error.kind == ErrorKind::Verify => {
                return Ok(Err(error.message));
            }
            Some(error) if session.verdict.is_none() || OUTSIDE_CAUSES.into_iter().any(stopped_for) => {
                return Err(error.into());
            }
            _ if stopped_for(StopReason::Cancelled) => {
                self.cancel.cancel();
                return Err(Stop::cancelled());
            }
            _ if stopped_for(StopReason::Budget) && !had_its_budget => return Err(budget_spent()),
            _ => {}
        }

        self.set_activity(format!("judging {id} by the tests of {:.8}", commit.id));
        let workspace = hub.worker(id)?.workspace(&client.env).await?;
        let (workspace, tree) = blocking(move || workspace.checkpoint().map(|it| (workspace, it.tree))).await?;
        let mut failing = self.judge(commit).failing(tests, workspace, tree).await?;
        failing.truncate(MAX_FAILING_NAMED);
        let run = EvalRun {
            commit: commit.id.to_string(),
            subject: commit.subject().into(),
            lane: row.lane,
            test_first: row.test_first,
            proven: session.verdict == Some(Verdict::Passed) && session.proof.as_ref().is_some_and(Proof::is_proven),
            session: session.id,
            verdict: session.verdict,
            solved: failing.is_empty(),
            failing,
            usd: session.usd,
        };
        self.update(|eval| eval.runs.push(run));
        Ok(Ok(()))
    }

    fn judge<'a>(&'a self, commit: &'a PastCommit) -> Judge<'a> {
        let Self { caller, settings, history, cancel, .. } = self;
        Judge { hub: &caller.hub, settings, env: &caller.client.env, history, commit, cancel }
    }

    fn set_activity(&self, activity: String) {
        self.update(|eval| eval.activity = activity);
    }

    fn update(&self, change: impl FnOnce(&mut Eval)) {
        self.report.send_modify(|eval| {
            change(eval);
            add_up(eval);
            eval.seq += 1;
        });
    }
}

fn budget_spent() -> Stop {
    StopReason::Budget.because(Error::usage("the budget is spent"))
}
