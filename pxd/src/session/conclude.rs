//! Brings a session to rest: commits its work, whatever the verdict, and tells whoever should know.

use std::time::Duration;

use px_proto::{Event, Kind, Result, State, Verdict};

use super::{Hub, Live, land, view};
use crate::credentials::StoredEnv;
use crate::env::Env;
use crate::exec;
use crate::settings::Settings;
use crate::store::{Outcome, Record};
use crate::work::{Reason, Stop, attachment, blocking};
use crate::workspace::{TreeId, Workspace};

const HOOK_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn conclude(hub: &Hub, live: &Live, stop: Option<Stop>) {
    let record = live.journal.record();
    let env = environment(hub, live);
    let refused = stop.as_ref().is_some_and(|stop| stop.reason.refuses()) && record.cursor.turns == 0;
    let mut outcome = match stop {
        Some(stop) => stopped(stop, refused),
        None => record.outcome.clone().unwrap_or_default(),
    };
    let bench = live.held.lock().bench.clone();
    if record.kind != Kind::Chat || refused {
        live.release().await;
    }
    let workspace = match bench {
        Some(bench) => Some(Ok(bench.workspace.clone())),
        None if record.start_tree.is_some() => Some(live.workspace(hub, &env).await),
        None => None,
    };
    if let Some(workspace) = workspace.filter(|_| record.worktree.is_some() && record.kind != Kind::Plan) {
        let saved = match workspace {
            Ok(workspace) if record.start_tree.is_none() || (refused && record.cursor.head.is_none()) => {
                unmake(hub, live, workspace).await
            }
            Ok(workspace) => save(live, workspace, &mut outcome).await,
            Err(error) => Err(error),
        };
        // A verdict is about a branch, so with no branch there is none.
        if let Err(error) = saved.or_else(|error| if outcome.error.is_some() { Ok(()) } else { Err(error) }) {
            outcome = stopped(error.into(), false);
        }
    }
    if record.job.apply && outcome.verdict == Some(Verdict::Passed) {
        outcome.error = apply(hub, live, &outcome, &env).await.err();
    }
    for child in record.job.planner.iter().chain(&record.job.attempts).filter_map(|id| hub.session(id).ok()) {
        if !child.at_rest() {
            rest(hub, &child, Some(Stop::cancelled()));
        }
    }
    settle(hub, live, outcome);
    if record.kind == Kind::Run {
        notify(hub, live, env);
    }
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
        error: (reason != Reason::Cancelled).then_some(*error),
        ..Outcome::default()
    }
}

fn settle(hub: &Hub, live: &Live, outcome: Outcome) {
    let end = |record: &mut Record| {
        record.state = if record.kind == Kind::Chat { State::Idle } else { State::Ended };
        (record.waiting, record.question, record.outcome) = (None, None, Some(outcome.clone()));
    };
    let settled = live.journal.commit(|change| {
        end(change);
        match view::describe(hub, change, change.seq + 1) {
            Ok(session) => change.emit(Event::Rested { session: Box::new(session) }),
            Err(error) => tracing::warn!(%error, "a session cannot be described"),
        }
    });
    let settled = settled.and_then(|()| hub.services.store.detach(&live.journal.id, attachment::ENVIRONMENT));
    tracing::info!(session = %live.journal.id, verdict = ?outcome.verdict, reason = ?outcome.reason, "at rest");
    live.held.lock().unsaved = settled.is_err();
    if let Err(error) = settled {
        tracing::error!(%error, "the end of a session was not stored");
        live.journal.overrule(|record| {
            end(record);
            record.outcome = Some(stopped(error.into(), false));
        });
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
        let commit = record.worktree.zip(record.start_tree).map(|(worktree, start_tree)| {
            workspace.commit(&worktree.branch, &worktree.start, &start_tree, &tree, &message)
        });
        Ok((commit.transpose()?, tree))
    });
    let (commit, tree) = committed.await?;
    live.journal.commit(|change| {
        change
            .worktree
            .iter_mut()
            .zip(commit)
            .for_each(|(worktree, commit)| worktree.committed = Some((commit, tree.clone())));
    })?;
    Ok(tree)
}

pub fn commit_message(record: &Record, outcome: &Outcome) -> String {
    let printable = |text: &str| text.replace(|c: char| c.is_control() && c != '\n', "");
    let subject = crate::tools::one_line(record.title.trim_end_matches('.'), 70);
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
    land::apply(hub, &worker, env, false).await.map(drop)
}

/// The environment for git and the hook, also when the job was cancelled while it waited for its key.
fn environment(hub: &Hub, live: &Live) -> Env {
    let held = live.held.lock().credentials.as_ref().map(|credentials| credentials.env.clone());
    let stored =
        || hub.services.store.attachment::<StoredEnv>(&live.journal.id, attachment::ENVIRONMENT).ok().flatten();
    held.or_else(|| Some(stored()?.plain)).unwrap_or_else(|| Env::new([].into()))
}

/// Runs the hook each time that the session starts to wait for a person. It never returns.
pub async fn notify_when_needed(hub: &Hub, live: &Live) {
    let needs_someone = |record: &Record| {
        record.waiting.as_ref().is_some_and(|waiting| matches!(waiting.cause.as_str(), "answer" | "key" | "cache"))
    };
    loop {
        live.journal.until(|record| !needs_someone(record)).await;
        live.journal.until(needs_someone).await;
        notify(hub, live, environment(hub, live));
    }
}

fn notify(hub: &Hub, live: &Live, env: Env) {
    let hook = Settings::load(&hub.services.home).ok().and_then(|settings| settings.notify);
    let Some(script) = hook.filter(|_| live.journal.read(|record| record.job.parent.is_none())) else { return };
    let Some(mut json) = view::view(hub, live).ok().and_then(|session| serde_json::to_vec(&session).ok()) else {
        return;
    };
    json.push(b'\n');
    hub.tasks.spawn(async move {
        if let Err(error) = exec::hook(&script, json, &env, HOOK_TIMEOUT).await {
            tracing::warn!(%error, "the notify hook failed");
        }
    });
}
