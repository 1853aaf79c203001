//! A session as clients see it.

use px_proto::{Band, Kind, Result, Session, Verdict};

use super::{Hub, Live};
use crate::base::clock;
use crate::base::task::blocking;
use crate::config::settings::Settings;
use crate::store::{Outcome, Record};
use crate::workspace::Workspace;

pub fn view(hub: &Hub, live: &Live) -> Result<Session> {
    let (record, last_seq) = live.journal.snapshot();
    describe(hub, &record, last_seq)
}

pub fn describe(hub: &Hub, job: &Record, last_seq: u64) -> Result<Session> {
    describe_in(present_band(hub), hub, job, last_seq)
}

pub fn describe_all(hub: &Hub, stored: Vec<Record>) -> Result<Vec<Session>> {
    let band = present_band(hub);
    let describe = |record| {
        let record = hub.freshest(record);
        describe_in(band, hub, &record, hub.services.store.last_seq(&record.id)?)
    };
    stored.into_iter().map(describe).collect()
}

fn present_band(hub: &Hub) -> Band {
    Settings::load(&hub.services.home).unwrap_or_default().prices().band(clock::now())
}

fn describe_in(band: Band, hub: &Hub, job: &Record, last_seq: u64) -> Result<Session> {
    let store = &hub.services.store;
    let totals = store.totals(job.bill())?;
    let winner = job.job.winner.as_ref().map(|winner| store.record(winner)).transpose()?;
    let worker = winner.as_ref().filter(|_| job.state.at_rest()).unwrap_or(job);
    let outcome = worker.outcome.clone().filter(|_| worker.state.at_rest()).unwrap_or_default();
    let worktree = worker.worktree.as_ref().filter(|worktree| !worktree.discarded && worker.job.attempts.is_empty());
    let made = worker.start_tree.is_some() || !worker.state.at_rest();
    let applied = worker.worktree.as_ref().is_some_and(|worktree| worktree.applied);
    Ok(Session {
        id: job.id.clone(),
        kind: job.kind,
        state: worker.state,
        verdict: outcome.verdict,
        reason: outcome.reason,
        summary: outcome.summary,
        notes: outcome.notes,
        error: outcome.error.filter(|_| !applied),
        title: job.title.clone(),
        repo: job.repo.clone(),
        branch: worktree.filter(|_| made && job.kind != Kind::Plan).map(|worktree| worktree.branch.clone()),
        worktree: worktree.filter(|_| made).map(|worktree| worktree.path.clone()),
        lane: worker.cursor.model.lane,
        mode: worker.mode,
        goal: worker.goal.clone(),
        turns: worker.cursor.turns,
        usd: totals.usd,
        unpriced_calls: totals.unpriced_calls,
        tokens: totals.tokens,
        budget: worker.budget,
        band,
        tests: outcome.tests,
        diffstat: outcome.diffstat,
        waiting: worker.waiting.clone(),
        question: worker.question.clone(),
        parent: job.job.parent.clone(),
        attempts: job.job.attempts.clone(),
        applied,
        created_at: job.created_at,
        updated_at: worker.updated_at,
        last_seq,
    })
}

/// A verdict belongs to a tree. This clears it if the files have been edited since, or the branch has.
/// The caller holds the session's gate.
pub async fn current_verdict(live: &Live, workspace: &Workspace) -> Result<Option<Verdict>> {
    let Some(outcome) = live.journal.read(|record| record.outcome.clone()) else { return Ok(None) };
    let Some(judged) = outcome.tree.filter(|_| workspace.root().is_dir()) else { return Ok(outcome.verdict) };
    let workspace = workspace.clone();
    let branch = live.journal.read(|record| record.worktree.as_ref().map(|worktree| worktree.branch.clone()));
    let untouched = blocking(move || {
        let behind = branch.map_or(Ok(false), |branch| workspace.is_behind(&branch))?;
        Ok(!behind && workspace.checkpoint()?.tree == judged)
    });
    if untouched.await? {
        return Ok(outcome.verdict);
    }
    let notes = vec!["The files were edited after the tests judged them, so the verdict is gone.".into()];
    let cleared = Outcome { summary: outcome.summary, diffstat: outcome.diffstat, notes, ..Outcome::default() };
    live.journal.commit(|change| change.outcome = Some(cleared)).map(|()| None)
}
