//! `session.fork`.

use px_proto::{ForkParams, Kind, Result, Session};

use super::caller::Caller;
use super::target::{Target, from_turn};
use crate::session::{self, UnfinishedFork};
use crate::state::{Limits, NewSession, Options, Role};
use crate::store::attachment;
use px_workspace::git::Plan;
use px_workspace::task::blocking;

pub async fn fork(caller: Caller, params: ForkParams) -> Result<Session> {
    let Caller { hub, client, .. } = &caller;
    let store = &hub.services.store;
    let source = hub.worker(&params.id)?;
    let record = source.journal.record();
    let files = source.workspace(&client.env).await?;
    let steps = store.steps(record.id(), record.cursor())?;
    let now = source.current_tree(&files).await?;
    let Target { position, writes, .. } = match params.turn {
        None => Target::present(&record),
        Some(turn) => Target::before(&record, from_turn(&steps, turn)?, &now),
    };
    // An earlier checkpoint lacks what a rebase has brought in since, so then the later turns are taken back instead.
    let (tree, to_reverse) = match writes.first() {
        Some((before, _)) if !files.was_rebased() => (before.clone(), Vec::new()),
        _ => (now.clone(), writes),
    };
    let (start, dirty) = match record.files().plan() {
        Some(plan) => (plan.start.clone(), plan.dirty),
        None => {
            let repo = files.repo().clone();
            blocking(move || Ok((repo.snapshot_dirty()?, !repo.uncommitted()?.is_empty()))).await?
        }
    };
    let settings = caller.settings()?;
    let id = hub.new_id();
    store.copy_history(record.id(), &id)?;
    store.detach(&id, attachment::ENVIRONMENT)?;
    let fork = NewSession {
        files: session::plan_worktree(hub, &id, record.title(), start, dirty),
        id,
        title: record.title().into(),
        repo: record.repo().into(),
        role: if record.kind() == Kind::Run { Role::run(None) } else { Role::Chat },
        options: Options {
            detached: false,
            off_peak: false,
            apply: false,
            after: None,
            retries: 0,
            test_writer: None,
            step_of: None,
            writes_plan: false,
            issue: None,
            ..record.options().clone()
        },
        key: None,
        limits: Limits { budget: settings.budget(), turns: 0 },
        mode: record.mode(),
        goal: record.goal().map(Into::into),
        cursor: position.cursor,
        inbox: position.inbox,
    };
    UnfinishedFork {}.store(&hub.services.home.session(&fork.id), files.repo())?;
    let fork = hub.create(fork, Vec::new())?.lock().await;

    let start_tree = record.files().start_tree().filter(|_| !record.files().in_place()).cloned();
    let history = steps.into_iter().flat_map(|step| [step.tree_before, step.tree_after]).flatten();
    let trees: Vec<_> = history.chain(start_tree.clone()).chain([tree.clone(), now.clone()]).collect();
    let filled = async {
        let workdir = fork.workdir(&settings, &client.env, &hub.shutdown).await?;
        workdir
            .git(move |workspace| {
                workspace.import(&files, &trees)?;
                workspace.restore(&tree, None)?;
                workspace.reverse(&to_reverse, false)
            })
            .await?;
        if let Some(start_tree) = start_tree {
            fork.writer.commit(|record| record.set_start_tree(start_tree))?;
        }
        if let Some(change) = record.files().changeset().filter(|_| params.turn.is_none()) {
            fork.writer.commit(|record| record.inherit(change.result, change.earlier))?;
        }
        fork.sync_branch(&workdir.workspace).await?;
        UnfinishedFork::clear(&fork.folder())
    };
    let filled = filled.await;
    fork.end_processes().await;
    let tidied = fork.recover_fork().await;
    filled.and(tidied).and_then(|()| session::view(hub, &fork))
}
