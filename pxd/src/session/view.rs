//! A session as clients see it.

use px_proto::{AttemptResult, Band, Kind, Result, Session};

use super::goal::describe_steps;
use super::handle::Handle;
use super::leader::Leader;
use super::registry::Hub;
use super::{queue, standing};
use crate::config::settings::Settings;
use crate::state::{Ending, Files, Record, Wait};
use crate::store::{Scope, Store};
use px_base::clock;

pub fn view(hub: &Hub, session: &Handle) -> Result<Session> {
    let (record, last_seq) = session.journal.snapshot();
    describe(hub, &record, last_seq)
}

pub fn describe(hub: &Hub, job: &Record, last_seq: u64) -> Result<Session> {
    describe_in(present_band(hub), hub, job, last_seq)
}

pub fn describe_all(hub: &Hub, stored: Vec<Record>) -> Result<Vec<Session>> {
    let band = present_band(hub);
    let describe = |record| {
        let record = hub.freshest(record);
        describe_in(band, hub, &record, hub.services.store.last_seq(record.id())?)
    };
    stored.into_iter().map(describe).collect()
}

fn present_band(hub: &Hub) -> Band {
    Settings::load(&hub.services.home).unwrap_or_default().prices().band(clock::now())
}

fn describe_in(band: Band, hub: &Hub, job: &Record, last_seq: u64) -> Result<Session> {
    let store = &hub.services.store;
    let totals = store.totals(Scope::bill(job))?;
    let winner = job.role().winner().filter(|_| job.at_rest()).map(|winner| hub.stands_for(winner)).transpose()?;
    let worker = winner.as_ref().unwrap_or(job);
    let ending = worker.ending().filter(|_| worker.at_rest());
    let judged = ending.and_then(Ending::judged);
    let files = worker.files();
    let (steps, turns_of_steps) = describe_steps(hub, job)?;
    let attempt_results = attempt_results(store, job)?;
    let worktree = match files {
        Files::Planned(_) if worker.at_rest() || worker.role().is_lead() => None,
        _ => files.plan(),
    };
    let mut session = Session {
        id: job.id().clone(),
        kind: job.kind(),
        state: worker.state(),
        verdict: ending.and_then(Ending::verdict),
        reason: ending.and_then(Ending::reason).map(Into::into),
        summary: ending.map(|ending| ending.summary.clone()).unwrap_or_default(),
        notes: ending.map(|ending| ending.notes.clone()).unwrap_or_default(),
        error: ending.and_then(Ending::error).filter(|_| !files.applied()).cloned(),
        title: job.title().into(),
        repo: job.shown_repo().into(),
        branch: worktree.filter(|_| job.kind() != Kind::Plan).map(|worktree| worktree.branch.clone()),
        worktree: worktree.map(|worktree| worktree.path.clone()),
        lane: worker.cursor().model.lane,
        mode: worker.mode(),
        goal: worker.goal().map(Into::into),
        turns: worker.cursor().turns + turns_of_steps,
        usd: totals.usd,
        unpriced_calls: totals.unpriced_calls,
        tokens: totals.tokens,
        budget: worker.limits().budget,
        band,
        tests: judged.map(|judged| judged.tests.clone()).unwrap_or_default(),
        diffstat: ending.map(|ending| ending.diffstat).unwrap_or_default(),
        waiting: worker.wait().and_then(Wait::describe),
        question: worker.question().cloned(),
        parent: job.parent().cloned(),
        steps,
        step_of: job.options().step_of.clone(),
        attempts: attempt_results.iter().map(|attempt| attempt.id.clone()).collect(),
        attempt_results,
        applied: files.applied(),
        applies_with_all: queue::applies_with_all(job, worker),
        discarded: files.is_discarded(),
        saved_as: files.saved_as().map(Into::into),
        pruned: worker.pruned(),
        applied_to: files.landed().filter(|_| files.applied()).and_then(|landed| landed.branch.clone()),
        after: Leader::describe(hub, worker),
        proof: ending.and_then(Ending::proof).cloned(),
        pull_request: worker.pull_request().map(Into::into),
        created_at: job.created_at(),
        updated_at: worker.updated_at(),
        last_seq,
        ..Session::default()
    };
    standing::decide(&mut session, clock::millis());
    Ok(session)
}

/// A job that was retried is its own first attempt.
fn attempt_results(store: &Store, job: &Record) -> Result<Vec<AttemptResult>> {
    let mut attempts = job.role().attempts().iter().map(|id| store.record(id)).collect::<Result<Vec<_>>>()?;
    if !attempts.is_empty() && !job.role().is_lead() {
        attempts.insert(0, job.clone());
    }
    let describe = |attempt: &Record| {
        Ok(AttemptResult {
            id: attempt.id().clone(),
            lane: attempt.cursor().model.lane,
            verdict: attempt.verdict(),
            reason: attempt.ending().and_then(Ending::reason).map(Into::into),
            turns: attempt.cursor().turns,
            usd: store.totals(Scope::Session(attempt.id()))?.usd,
            stands: job.at_rest() && job.role().winner().unwrap_or(job.id()) == attempt.id(),
        })
    };
    attempts.iter().map(describe).collect()
}
