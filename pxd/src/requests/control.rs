//! Looks at sessions, steers them and stops them.

use std::sync::Arc;

use px_proto::{
    Answer, Error, Event, Kind, ListParams, RememberParams, Remembered, Result, SendParams, Sent, Session, SessionId,
    SetGoalParams, SetModeParams, State,
};

use super::start::{keep_environment, prompt, title};
use crate::agent::Conversation;
use crate::base::task::blocking;
use crate::config::settings::Settings;
use crate::model::credentials::Client;
use crate::session::{self, Hub, Live};
use crate::store::{Exchange, Filter, Prompt, Scope};
use crate::work::{self, Change};
use crate::workspace::Repo;

pub async fn get(hub: &Hub, client: &Client, id: &SessionId) -> Result<Session> {
    let worker = hub.worker(id)?;
    let judged = worker.journal.read(|record| record.outcome.as_ref().is_some_and(|outcome| outcome.tree.is_some()));
    // A repository that has gone is no reason not to describe the session.
    if judged
        && let Ok(_gate) = worker.gate.try_lock()
        && worker.at_rest()
        && let Ok(workspace) = worker.workspace(hub, &client.env).await
        && let Err(error) = session::current_verdict(&worker, &workspace).await
    {
        tracing::warn!(%error, "a worktree was not checked for edits");
    }
    session::view(hub, &*hub.session(id)?)
}

pub fn list(hub: &Hub, client: &Client, params: ListParams) -> Result<Vec<Session>> {
    let repo = params.cwd.map(|cwd| Repo::discover(&cwd, &client.env)).transpose()?.map(|repo| repo.root().into());
    let limit = Some(params.limit.unwrap_or(100).min(2_000));
    let store = &hub.services.store;
    let records =
        store.records(&Filter { repo, kind: params.kind, children: params.children, only_active: false, limit })?;
    session::describe_all(hub, records)
}

pub async fn send(hub: &Arc<Hub>, client: &Client, params: SendParams) -> Result<Sent> {
    let live = hub.worker(&params.id)?;
    let _gate = live.gate.lock().await;
    let record = live.journal.record();
    if record.kind == Kind::Plan {
        return Err(Error::usage("a planner takes no messages").hint(format!("send to its run, {}", record.account())));
    }
    if params.max_turns == Some(0) {
        return Err(Error::usage("--max-turns 0 allows no turn").hint("give 1 or more"));
    }
    let prompt = prompt(params.text.clone(), &params.images, &record.cursor.model)?;
    let spent = hub.services.store.held(Scope::Account(record.account()))?.spent;
    let deliver = |change: &mut Change, prompt: Prompt| {
        let after_seq = change.seq;
        change.budget = params.budget.map_or(change.budget, |more| spent + more);
        change.turn_limit = params.max_turns.map_or(change.turn_limit, |more| change.cursor.turns.saturating_add(more));
        if change.title.is_empty() {
            change.title = title(&prompt);
        }
        change.emit(Event::Prompt { text: prompt.text.clone() });
        change.inbox.push(prompt);
        after_seq
    };

    let after_seq = if record.state.at_rest() {
        record.require_files()?;
        let settings = Settings::load(&hub.services.home)?;
        let credentials = client.credentials(&hub.services.home, &settings)?;
        Conversation::load_at_rest(&hub.services.store, &live.journal)?;
        keep_environment(hub, &record, &credentials)?;
        let after_seq = live.journal.commit(|change| {
            reopen(change, &settings);
            change.endpoint = credentials.endpoint.url().into();
            change.key = credentials.endpoint.fingerprint();
            let after_seq = deliver(change, prompt);
            change.set_state(State::Running, None);
            after_seq
        })?;
        live.hold(credentials, params.mcp_servers.clone());
        session::launch(hub, &live);
        after_seq
    } else {
        for attempt in record.job.attempts.iter().map(|id| hub.session(id)) {
            attempt?.journal.commit(|change| deliver(change, prompt.clone()))?;
        }
        let after_seq = live.journal.commit(|change| deliver(change, prompt))?;
        // Saying something else is a way of saying no. Someone may have answered a moment ago.
        if let Some(question) = record.question {
            let _ = live.journal.answer(&question.id, Answer::No);
        }
        after_seq
    };
    Ok(Sent { session: session::view(hub, &live)?, after_seq })
}

/// Whoever continues a session is there to watch it, so it neither queues nor waits for low prices.
fn reopen(change: &mut Change, settings: &Settings) {
    change.outcome = None;
    change.undo = None;
    change.exchange = Exchange::default();
    change.job.detached = false;
    change.job.off_peak = false;
    change.turn_limit = change.cursor.turns.saturating_add(settings.max_turns());
    if let Some(worktree) = &mut change.worktree {
        worktree.applied = false;
    }
}

/// For a session at rest, this ends its background commands and servers.
pub async fn cancel(hub: &Hub, id: &SessionId) -> Result<Session> {
    let live = hub.worker(id)?;
    session::interrupt(hub, &live, work::Stop::cancelled()).await;
    session::view(hub, &*hub.session(id)?)
}

pub fn set_mode(hub: &Hub, SetModeParams { id, mode }: SetModeParams) -> Result<Session> {
    update(hub, &*hub.worker(&id)?, |change| {
        change.mode = mode;
        change.emit(Event::Mode { mode });
    })
}

pub fn set_goal(hub: &Hub, SetGoalParams { id, goal }: SetGoalParams) -> Result<Session> {
    let goal = goal.filter(|goal| !goal.trim().is_empty());
    update(hub, &*hub.worker(&id)?, |change| {
        change.goal.clone_from(&goal);
        change.emit(Event::Goal { goal });
    })
}

fn update(hub: &Hub, live: &Live, edit: impl FnOnce(&mut Change)) -> Result<Session> {
    live.journal.commit(edit)?;
    session::view(hub, live)
}

pub async fn remember(hub: &Hub, params: RememberParams) -> Result<Remembered> {
    let (home, repo) = (&hub.services.home, hub.session(&params.id)?.journal.record().repo);
    let file = if params.everywhere { home.user_memory() } else { home.project_memory(&repo) };
    blocking(move || crate::config::project::remember(&file, &params.text).map(|()| Remembered { file })).await
}
