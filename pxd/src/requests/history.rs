//! Works on the conversation of a session: rewinds it, forks it, compacts it, or moves it to another lane.

use px_proto::{
    CompactParams, Compacted, Error, ErrorKind, Event, ForkParams, Kind, LaneQuote, Result, RewindParams, Rewound,
    Session, SessionId, SetLaneParams, State, Tokens, Turn,
};

use super::start::worktree;
use super::target::{Target, from_turn};
use crate::agent::{self, Conversation};
use crate::base::clock;
use crate::base::task::blocking;
use crate::config::settings::Settings;
use crate::model::credentials::Client;
use crate::pricing;
use crate::session::{self, Hub, Live};
use crate::store::{Job, Record, Step, Undo};
use crate::work::attachment;
use crate::workspace::{TreeId, Workspace};

const NOT_COVERED: &str = "Ignored files, submodules and files elsewhere are not covered.";

pub fn turns(hub: &Hub, id: &SessionId) -> Result<Vec<Turn>> {
    let record = hub.worker(id)?.journal.record();
    let steps = hub.services.store.steps(&record.id, &record.cursor)?;
    let turn = |steps: &[Step]| {
        let last = steps.last()?;
        let prompts: Vec<_> = steps.iter().filter_map(Step::prompt).collect();
        Some(Turn {
            turn: last.turn(),
            prompt: (!prompts.is_empty()).then(|| prompts.join("\n\n")),
            tree_before: last.tree_before.as_ref().map(TreeId::to_string),
            tree_after: last.tree_after.as_ref().map(TreeId::to_string),
            calls: last.calls.clone(),
        })
    };
    Ok(steps.chunk_by(|a, b| a.turn() == b.turn()).filter_map(turn).collect())
}

pub async fn rewind(hub: &Hub, client: &Client, params: RewindParams) -> Result<Rewound> {
    let live = hub.worker(&params.id)?;
    let _gate = live.resting().await?;
    let record = live.journal.record();
    if let Some(writer) = hub.services.writers.lock().get(record.root()) {
        return Err(
            Error::new(ErrorKind::Busy, format!("session {writer} is writing this checkout")).hint("wait for it")
        );
    }
    let workspace = live.workspace(hub, &client.env).await?;
    let steps = hub.services.store.steps(&record.id, &record.cursor)?;
    let now = checkpoint(&workspace).await?;
    let target = match (params.turn, params.exchanges, params.undo) {
        (None, None, true) => Target::undoing(&record)?,
        (Some(turn), None, false) => Target::before(&record, from_turn(&steps, turn)?, &now),
        (None, Some(count), false) => Target::exchanges_ago(&record, &steps, count, &now)?,
        _ => return Err(Error::usage("say how far to rewind").hint("give one of `turn`, `exchanges` and `undo`")),
    };
    let (reversing, writes, dry_run) = (workspace.clone(), target.writes, params.dry_run);
    let files = blocking(move || reversing.reverse(&writes, dry_run)).await?;
    let rewound = Rewound { turns: target.cursor.turns, files, notes: vec![NOT_COVERED.into()], prompt: target.prompt };
    if dry_run {
        return Ok(rewound);
    }

    let trees = (now, checkpoint(&workspace).await?);
    let undo = Undo { cursor: record.cursor, inbox: record.inbox, outcome: record.outcome, trees };
    live.journal.commit(|change| {
        change.epoch += 1;
        change.undo = (!params.undo).then_some(undo);
        change.cursor = target.cursor;
        change.inbox = target.inbox;
        change.outcome = target.outcome;
        change.emit(Event::Rewound { turns: rewound.turns });
    })?;
    // After an undo the verdict is back, if the files are the ones that it was about.
    session::current_verdict(&live, &workspace).await?;
    let outcome = live.journal.record().outcome.unwrap_or_default();
    session::commit_work(&live, &workspace, &outcome).await?;
    Ok(rewound)
}

async fn checkpoint(workspace: &Workspace) -> Result<TreeId> {
    let workspace = workspace.clone();
    blocking(move || Ok(workspace.checkpoint()?.tree)).await
}

pub async fn fork(hub: &Hub, client: &Client, params: ForkParams) -> Result<Session> {
    let (store, source) = (&hub.services.store, hub.worker(&params.id)?);
    let (record, files) = (source.journal.record(), source.workspace(hub, &client.env).await?);
    let steps = store.steps(&record.id, &record.cursor)?;
    let now = checkpoint(&files).await?;
    let Target { cursor, inbox, writes, .. } = match params.turn {
        None => Target::present(&record),
        Some(turn) => Target::before(&record, from_turn(&steps, turn)?, &now),
    };
    let tree = writes.into_iter().next().map_or(now, |(before, _)| before);
    let (start, dirty) = match &record.worktree {
        Some(worktree) => (worktree.start.clone(), worktree.dirty),
        None => {
            let repo = files.repo().clone();
            blocking(move || Ok((repo.snapshot_dirty()?, !repo.uncommitted()?.is_empty()))).await?
        }
    };
    let settings = Settings::load(&hub.services.home)?;
    let mut fork = Record {
        id: hub.new_id(),
        kind: if record.kind == Kind::Run { Kind::Run } else { Kind::Chat },
        title: record.title.clone(),
        created_at: clock::millis(),
        repo: record.repo.clone(),
        job: Job { allow_test_changes: record.job.allow_test_changes, ..Job::default() },
        budget: settings.budget(),
        state: State::Idle,
        mode: record.mode,
        goal: record.goal.clone(),
        cursor,
        inbox,
        ..Record::default()
    };
    fork.worktree = Some(worktree(hub, &fork, start, dirty));
    store.copy_history(&record.id, &fork.id)?;
    store.detach(&fork.id, attachment::ENVIRONMENT)?;
    let live = hub.create(fork)?;
    let _gate = live.gate.lock().await;

    let start_tree = record.start_tree.filter(|_| record.worktree.is_some());
    let history = steps.into_iter().flat_map(|step| [step.tree_before, step.tree_after]).flatten();
    let trees: Vec<_> = history.chain(start_tree.clone()).chain([tree.clone()]).collect();
    let filled = async {
        let workdir = live.ready_workdir(hub, &settings, &client.env, &hub.shutdown).await?;
        workdir
            .git(move |workspace| workspace.import(&files, &trees).and_then(|()| workspace.restore(&tree, None)))
            .await?;
        live.journal.commit(|change| change.start_tree = start_tree.or(change.start_tree.take()))?;
        session::commit_work(&live, &workdir.workspace, &Default::default()).await
    };
    let filled = filled.await;
    live.release().await;
    filled.and_then(|_| session::view(hub, &live))
}

pub async fn compact(hub: &Hub, client: &Client, params: CompactParams) -> Result<Compacted> {
    let live = hub.worker(&params.id)?;
    let _gate = live.resting().await?;
    if live.journal.read(|record| record.cursor.turns == 0) {
        return Err(Error::usage("there is nothing to compact yet").hint("it is for long conversations"));
    }
    let settings = Settings::load(&hub.services.home)?;
    let credentials = client.credentials(&hub.services.home, &settings)?;
    let cancel = live.arm(hub);
    let compacted = async {
        let work = session::open_work(hub, &live, settings, &credentials, &cancel).await?;
        agent::compact_now(&work, params.focus.as_deref().filter(|focus| !focus.trim().is_empty())).await
    };
    let compacted = compacted.await;
    put_down(hub, client, &live).await?;
    Ok(compacted?)
}

/// Leaves a session as it was before its workdir was used while it rested: its branch free to check out.
pub async fn put_down(hub: &Hub, client: &Client, live: &Live) -> Result<()> {
    let (record, workspace) = (live.journal.record(), live.workspace(hub, &client.env).await?);
    if record.kind != Kind::Chat {
        live.release().await;
    }
    if record.worktree.is_some() {
        session::current_verdict(live, &workspace).await?;
        session::commit_work(live, &workspace, &live.journal.record().outcome.unwrap_or_default()).await?;
    }
    Ok(())
}

pub async fn set_lane(hub: &Hub, params: SetLaneParams) -> Result<LaneQuote> {
    let live = hub.worker(&params.id)?;
    let _gate = live.resting().await?;
    let (store, settings) = (&hub.services.store, Settings::load(&hub.services.home)?);
    let prefix = settings.prefix(params.lane);
    let mut conversation = Conversation::load_at_rest(store, &live.journal)?;
    if conversation.prefix.model.lane == params.lane {
        return Ok(LaneQuote { lost_tokens: 0, usd: Some(px_proto::Money::ZERO) });
    }
    let lost_tokens =
        if conversation.transcript.is_empty() { 0 } else { conversation.size(&live.journal.record()).likely };
    let price = settings.prices().price(&prefix.model.id, clock::now());
    let usd = price.map(|price| pricing::cost(price, Tokens { miss: lost_tokens, ..Tokens::default() }));
    if !params.dry_run {
        store.save_prefix(&prefix, clock::millis())?;
        conversation.change_prefix(&live.journal, prefix)?;
    }
    Ok(LaneQuote { lost_tokens, usd })
}
