//! `repo.sync`: one pass over a repository on GitHub. It waits for no job, and is safe to repeat.
//!
//! A job's record names its issue, and notes a comment in the commit that hands it to the model. Each comment of px's
//! ends in a mark, which a later pass looks for before it posts. So a crash starts, sends and posts nothing twice.

mod feedback;
mod follow;
mod intake;
mod report;

use std::collections::HashMap;
use std::path::Path;

use px_base::clock;
use px_proto::{Error, ErrorKind, Result, SessionId, SyncAction, SyncKind, SyncParams, Synced, UnixMillis};
use px_workspace::forge::github::{User, rate_limited};
use px_workspace::forge::{Forge, GitHub};
use px_workspace::git::{Remote, Repo};
use tokio::sync::{Mutex, MutexGuard};
use tokio::task::block_in_place;

pub use self::intake::start_by_hand;
use super::caller::{Caller, require_absolute};
use crate::session;

const DEFAULT_LABEL: &str = "px";
/// GitHub's own limit.
const MAX_LABEL_CHARS: usize = 50;

/// Passes take turns.
static TURN: Mutex<()> = Mutex::const_new(());

struct Pass {
    caller: Caller,
    repo: Repo,
    /// The remote that branches are pushed to, and the one that has the issues and the requests.
    source: Remote,
    target: Remote,
    github: GitHub,
    dry_run: bool,
    /// Whether each user has write access, as far as this pass has asked.
    writers: HashMap<String, bool>,
    actions: Vec<SyncAction>,
    _turn: MutexGuard<'static, ()>,
}

pub async fn sync(caller: Caller, SyncParams { cwd, label, dry_run }: SyncParams) -> Result<Synced> {
    let label = label.unwrap_or_else(|| DEFAULT_LABEL.into());
    if label.trim().is_empty() || label.contains(',') || label.chars().count() > MAX_LABEL_CHARS {
        return Err(Error::usage("--label is not the name of one label").hint("give 1 to 50 characters, with no comma"));
    }
    let settings = caller.settings()?;
    let mut pass = Pass::begin(caller, &cwd, dry_run).await?;
    let error = pass.run(&label).await.err();
    if let Some(until) = pass.github.limited_until() {
        pass.caller.hub.services.store.set_fact(&limit_name(&pass.github), &until)?;
    }

    let mut notes = Vec::new();
    let sets_to_work = pass.actions.iter().any(|action| matches!(action.kind, SyncKind::Started | SyncKind::Sent));
    if sets_to_work && !session::can_close_network(&settings) {
        notes.push(session::NETWORK_IS_OPEN.into());
    }
    Ok(Synced { project: pass.project(), actions: pass.actions, notes, error })
}

impl Pass {
    async fn begin(caller: Caller, cwd: &Path, dry_run: bool) -> Result<Self> {
        require_absolute(cwd)?;
        let turn = TURN.lock().await;
        let (repo, source, target, forge) = block_in_place(|| {
            let repo = Repo::discover(cwd, &caller.client.env)?;
            let source = Remote::for_pushing(&repo, &caller.hub.shutdown)?;
            let target = source.target()?;
            Forge::find(&source, &target).map(|forge| (repo, source, target, forge))
        })?;
        let Some(Forge::GitHub(github)) = forge else {
            let message = format!("the remote {} is not on GitHub, or gh is not installed", target.name);
            return Err(Error::usage(message).hint("install gh, and run `gh auth login` for that remote's host"));
        };
        let limited_until: Option<UnixMillis> = caller.hub.services.store.fact(&limit_name(&github))?;
        if let Some(until) = limited_until.filter(|&until| until > clock::millis()) {
            return Err(rate_limited(&github.project.host, until));
        }
        session::follow_move(&caller.hub, &repo).await?;
        let writers = HashMap::new();
        Ok(Self { caller, repo, source, target, github, dry_run, writers, actions: Vec::new(), _turn: turn })
    }

    async fn run(&mut self, label: &str) -> Result<()> {
        self.follow_jobs().await?;
        self.take_issues(label).await
    }

    fn project(&self) -> String {
        self.github.project.to_string()
    }

    /// Makes calls to GitHub, which block.
    fn ask<T>(&self, calls: impl FnOnce(&GitHub) -> Result<T>) -> Result<T> {
        block_in_place(|| calls(&self.github))
    }

    /// Whether what `user` says counts. A bot's or a deleted account's never does.
    fn trusts(&mut self, user: Option<&User>) -> Result<bool> {
        let Some(User { login, .. }) = user.filter(|user| user.kind != "Bot") else { return Ok(false) };
        if let Some(&known) = self.writers.get(login) {
            return Ok(known);
        }
        let can_write = self.ask(|github| github.can_write(login))?;
        self.writers.insert(login.clone(), can_write);
        Ok(can_write)
    }

    fn note(&mut self, number: u64, kind: SyncKind, id: Option<&SessionId>, message: impl Into<String>) {
        self.actions.push(SyncAction { number, kind, id: id.cloned(), message: message.into() });
    }

    /// Trouble with one issue or request does not hold up the others. Trouble that they would all meet ends the pass.
    fn carry_on(&mut self, number: u64, id: Option<&SessionId>, handled: Result<()>) -> Result<()> {
        let Err(error) = handled else { return Ok(()) };
        let is_general = matches!(error.kind, ErrorKind::Key | ErrorKind::Provider | ErrorKind::Storage);
        if is_general || self.github.limited_until().is_some() || self.caller.hub.shutdown.is_cancelled() {
            return Err(error);
        }
        self.note(number, SyncKind::Failed, id, error.to_string());
        Ok(())
    }
}

/// The name of the fact that says when a host's rate limit ends.
fn limit_name(github: &GitHub) -> String {
    format!("rate limit {}", github.project.host)
}
