//! Brings a session to rest: commits its work, whatever the verdict, and tells whoever should know.

use px_proto::{Error, Event, Kind, Result, State, Verdict};

use super::{Hub, Live, children, interrupt, land, notify, view};
use crate::base::env::Env;
use crate::base::task::blocking;
use crate::store::{Outcome, Record};
use crate::work::{Stop, StopReason, attachment};
use crate::workspace::{TreeId, Workspace};

/// The caller holds the session's gate.
pub async fn conclude(hub: &Hub, live: &Live, stop: Option<Stop>) {
    let (record, env) = (live.journal.record(), live.environment(hub));
    let refused = stop.as_ref().is_some_and(|stop| stop.reason.refuses()) && record.cursor.turns == 0;
    let mut outcome = match stop {
        Some(stop) => {
            let stop = blame_disk(hub, stop);
            if let Err(error) = stop_children(hub, live, &stop).await {
                tracing::warn!(%error, "a job's children were not all stopped");
            }
            stopped(stop, refused)
        }
        None => record.outcome.clone().unwrap_or_default(),
    };
    // A verdict is about a branch, so with no branch there is none. An earlier error says more than this one.
    if let Err(error) = put_files_away(hub, live, &env, &mut outcome, refused).await
        && outcome.error.is_none()
    {
        outcome = failed(hub, error);
    }
    if record.job.apply && outcome.verdict == Some(Verdict::Passed) {
        outcome.error = apply(hub, live, &outcome, &env).await.err();
    }
    settle(hub, live, outcome);
    if record.kind == Kind::Run {
        notify::now(hub, live, env);
    }
}

/// Children stop for the same reason as their job, and one attempt then stands for it.
async fn stop_children(hub: &Hub, live: &Live, stop: &Stop) -> Result<()> {
    let job = live.journal.read(|record| record.job.clone());
    for child in job.planner.iter().chain(&job.attempts) {
        interrupt(hub, &*hub.session(child)?, stop.clone()).await;
    }
    let attempts = job.attempts.iter().map(|id| Ok(hub.session(id)?.journal.record())).collect::<Result<Vec<_>>>()?;
    match children::best_stopped(attempts.into_iter(), stop.reason) {
        Some(best) if job.winner.is_none() => live.journal.commit(|change| change.job.winner = Some(best)),
        _ => Ok(()),
    }
}

/// Ends the session's processes, and commits its worktree, or removes it if it never got going.
async fn put_files_away(hub: &Hub, live: &Live, env: &Env, outcome: &mut Outcome, refused: bool) -> Result<()> {
    let record = live.journal.record();
    let open = live.held.lock().workdir.as_ref().map(|workdir| workdir.workspace.clone());
    if record.kind != Kind::Chat || refused {
        live.release().await;
    }
    if record.worktree.is_none() || record.kind == Kind::Plan {
        return Ok(());
    }
    let workspace = match open {
        Some(workspace) => workspace,
        None if record.start_tree.is_none() && !record.root().exists() => return Ok(()),
        None => live.recovered_workspace(hub, env).await?,
    };
    // A worktree that has been at rest before, as after a rewind to its first turn, may hold the user's edits.
    let first_time = record.worktree.is_some_and(|worktree| worktree.committed.is_none());
    if record.start_tree.is_none() || (refused && first_time && record.cursor.head.is_none()) {
        unmake(hub, live, workspace).await
    } else {
        save(live, workspace, outcome).await
    }
}

fn blame_disk(hub: &Hub, stop: Stop) -> Stop {
    match stop.reason {
        StopReason::Error | StopReason::Storage => hub.services.home.blame_disk(*stop.error).into(),
        _ => stop,
    }
}

fn failed(hub: &Hub, error: Error) -> Outcome {
    stopped(blame_disk(hub, error.into()), false)
}

/// Brings a session that has no task to rest, as it stands.
pub fn rest(hub: &Hub, live: &Live, stop: Option<Stop>) {
    settle(hub, live, stop.map(|stop| stopped(stop, false)).unwrap_or_default());
}

fn stopped(Stop { reason, error }: Stop, refused: bool) -> Outcome {
    Outcome {
        verdict: (!refused).then_some(Verdict::Stopped),
        reason: (!refused).then(|| reason.as_str().into()),
        summary: error.message.clone(),
        error: (reason != StopReason::Cancelled).then_some(*error),
        ..Outcome::default()
    }
}

fn settle(hub: &Hub, live: &Live, outcome: Outcome) {
    let end = |record: &mut Record| {
        record.state = if record.kind == Kind::Chat { State::Idle } else { State::Ended };
        record.outcome = Some(outcome.clone());
        record.waiting = None;
        record.question = None;
        record.job.cancelled = false;
    };
    live.held.lock().launched = false;
    let settled = live.journal.commit(|change| {
        end(change);
        match view::describe(hub, change, change.seq + 1) {
            Ok(session) => change.emit(Event::Rested { session: Box::new(session) }),
            Err(error) => tracing::warn!(%error, "a session cannot be described"),
        }
    });
    tracing::info!(session = %live.journal.id, verdict = ?outcome.verdict, reason = ?outcome.reason, "at rest");
    live.held.lock().unsaved = settled.is_err();
    if let Err(error) = settled {
        tracing::error!(%error, "the end of a session was not stored");
        live.journal.overrule(|record| {
            end(record);
            record.outcome = Some(failed(hub, error));
        });
    } else if let Err(error) = hub.services.store.detach(&live.journal.id, attachment::ENVIRONMENT) {
        tracing::warn!(%error, "the environment of a session at rest is still stored");
    }
}

async fn save(live: &Live, workspace: Workspace, outcome: &mut Outcome) -> Result<()> {
    let tree = commit_work(live, &workspace, outcome).await?;
    let start = live.journal.read(|record| record.start_tree.clone()).unwrap_or_else(|| tree.clone());
    let looked = blocking(move || workspace.diff(&start, &tree));
    outcome.diffstat = looked.await?.diffstat;
    Ok(())
}

/// Puts the tree that the outcome is about, or else the files as they are, on the session's branch.
pub async fn commit_work(live: &Live, workspace: &Workspace, outcome: &Outcome) -> Result<TreeId> {
    let (record, workspace, judged) = (live.journal.record(), workspace.clone(), outcome.tree.clone());
    let message = commit_message(&record, outcome);
    let committed = blocking(move || {
        let tree = judged.map_or_else(|| workspace.checkpoint().map(|checkpoint| checkpoint.tree), Ok)?;
        let (Some(worktree), Some(start_tree)) = (record.worktree, record.start_tree) else { return Ok((None, tree)) };
        Ok((Some(workspace.commit(&worktree.branch, &worktree.start, &start_tree, &tree, &message)?), tree))
    });
    let (commit, tree) = committed.await?;
    live.journal.commit(|change| {
        if let (Some(worktree), Some(commit)) = (&mut change.worktree, commit) {
            worktree.committed = Some((commit, tree.clone()));
        }
    })?;
    Ok(tree)
}

pub fn commit_message(record: &Record, outcome: &Outcome) -> String {
    let printable = |text: &str| text.replace(|c: char| c.is_control() && c != '\n', "");
    let subject = crate::base::text::one_line(record.title.trim_end_matches('.'), 70);
    let mut trailers = vec![format!("Px-Session: {}", record.id)];
    trailers.push(format!("Px-Verdict: {}", outcome.verdict.map_or("none", Verdict::as_str)));
    if !outcome.tests.fixed.is_empty() {
        trailers.push(format!("Px-Tests-Fixed: {}", outcome.tests.fixed.len()));
    }
    let summary = crate::condense::cap(outcome.summary.trim(), 4_000);
    let paragraphs = [subject, summary.into_owned(), trailers.join("\n")];
    printable(&paragraphs.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")) + "\n"
}

/// A run that never got going leaves no worktree or branch behind.
async fn unmake(hub: &Hub, live: &Live, workspace: Workspace) -> Result<()> {
    let branch = live.journal.read(|record| record.worktree.as_ref().map(|worktree| worktree.branch.clone()));
    live.journal.commit(|change| change.start_tree = None)?;
    hub.services.store.detach(&live.journal.id, attachment::BASELINE)?;
    blocking(move || workspace.destroy(branch.as_deref())).await
}

async fn apply(hub: &Hub, live: &Live, outcome: &Outcome, env: &Env) -> Result<()> {
    live.journal.phase("apply", "")?;
    let worker = hub.worker(&live.journal.id)?;
    worker.journal.commit(|change| change.outcome = Some(outcome.clone()))?;
    let Err(error) = land::apply(hub, &worker, env, false).await else { return Ok(()) };
    // A best-of job shows its winner's outcome.
    worker.journal.commit(|change| change.outcome = Some(Outcome { error: Some(error.clone()), ..outcome.clone() }))?;
    Err(error)
}
