//! All that is kept about a session, and the ways to read it. It is stored as JSON, so a new field needs a default.

use std::path::{Path, PathBuf};

use px_proto::{Error, ErrorKind, Kind, Mode, Money, Question, Result, SessionId, State, UnixMillis, Verdict};
use serde::{Deserialize, Serialize};

use super::conversation::{Cursor, Exchange, Position, Prompt, Undo};
use super::ending::{Ending, Judged};
use super::files::{Files, Rebased, Repair};
use super::forge::Thread;
use super::phase::{Phase, Wait};
use super::role::{Options, Role};
use crate::prompt::Sent;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub(super) id: SessionId,
    pub(super) title: String,
    pub(super) created_at: UnixMillis,
    pub(super) updated_at: UnixMillis,
    pub(super) repo: PathBuf,
    pub(super) role: Role,
    pub(super) options: Options,
    /// A fork has none until it is sent a message.
    pub(super) key: Option<Key>,
    pub(super) limits: Limits,
    pub(super) phase: Phase,
    pub(super) files: Files,
    pub(super) mode: Mode,
    pub(super) goal: Option<String>,
    pub(super) cursor: Cursor,
    pub(super) epoch: u32,
    pub(super) sent: Option<Sent>,
    pub(super) inbox: Vec<Prompt>,
    pub(super) exchange: Exchange,
    pub(super) undo: Option<Undo>,
    pub(super) baseline_stale: bool,
    pub(super) pruned: bool,
    #[serde(default)]
    pub(super) followed: Option<SessionId>,
    #[serde(default)]
    pub(super) rebased: Option<Rebased>,
    #[serde(default)]
    pub(super) repair: Option<Repair>,
    #[serde(default)]
    pub(super) pull_request: Option<String>,
    #[serde(default)]
    pub(super) thread: Thread,
}

/// Says which API key a session uses, without holding it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Key {
    pub endpoint: String,
    pub fingerprint: String,
}

/// Totals for the whole session. Each continuation may raise them.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    pub budget: Money,
    pub turns: u32,
}

#[derive(Clone)]
pub struct NewSession {
    pub id: SessionId,
    pub title: String,
    pub repo: PathBuf,
    pub role: Role,
    pub options: Options,
    pub key: Option<Key>,
    pub limits: Limits,
    pub files: Files,
    pub mode: Mode,
    pub goal: Option<String>,
    pub cursor: Cursor,
    pub inbox: Vec<Prompt>,
}

impl Record {
    /// A session that has both a message and a key is queued. Any other is at rest.
    pub fn new(new: NewSession, now: UnixMillis) -> Self {
        let NewSession { id, title, repo, role, options, key, limits, files, mode, goal, cursor, inbox } = new;
        let phase = if key.is_some() && !inbox.is_empty() {
            Phase::Active { wait: Some(Wait::Start), cancelling: false }
        } else {
            Phase::AtRest(None)
        };
        Self {
            id,
            title,
            created_at: now,
            updated_at: now,
            repo,
            role,
            options,
            key,
            limits,
            phase,
            files,
            mode,
            goal,
            cursor,
            epoch: 0,
            sent: None,
            inbox,
            exchange: Exchange::default(),
            undo: None,
            baseline_stale: false,
            pruned: false,
            followed: None,
            rebased: None,
            repair: None,
            pull_request: None,
            thread: Thread::default(),
        }
    }

    pub fn id(&self) -> &SessionId {
        &self.id
    }

    pub fn title(&self) -> &str {
        &self.title
    }

    pub fn created_at(&self) -> UnixMillis {
        self.created_at
    }

    pub fn updated_at(&self) -> UnixMillis {
        self.updated_at
    }

    /// The root of the user's checkout.
    pub fn repo(&self) -> &Path {
        &self.repo
    }

    /// The repository under which people see the session and its cost.
    pub fn shown_repo(&self) -> &Path {
        self.options.origin.as_deref().unwrap_or(&self.repo)
    }

    pub fn role(&self) -> &Role {
        &self.role
    }

    pub fn kind(&self) -> Kind {
        self.role.kind()
    }

    /// The session whose budget pays for this one.
    pub fn account(&self) -> &SessionId {
        self.options.step_of.as_ref().or(self.role.parent()).unwrap_or(&self.id)
    }

    /// The job that this session works for, or the goal that it is a step of.
    pub fn parent(&self) -> Option<&SessionId> {
        self.role.parent().or(self.options.step_of.as_ref())
    }

    /// The sessions that work for this one.
    pub fn children(&self) -> impl Iterator<Item = &SessionId> {
        let test_writer = self.options.test_writer.as_ref().filter(|_| self.role.parent().is_none());
        let steps = self.role.goal().into_iter().flat_map(|goal| &goal.steps).map(|step| &step.id);
        self.role.planner().into_iter().chain(test_writer).chain(self.role.attempts()).chain(steps)
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn key(&self) -> Option<&Key> {
        self.key.as_ref()
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    pub fn turns_left(&self) -> u32 {
        self.limits.turns.saturating_sub(self.cursor.turns)
    }

    /// The phase as clients see it. A session is `queued` until its first turn, and `waiting` after that.
    pub fn state(&self) -> State {
        match (&self.phase, self.wait()) {
            (Phase::AtRest(_), _) if self.kind() == Kind::Chat || self.key.is_none() => State::Idle,
            (Phase::AtRest(_), _) => State::Ended,
            (_, None) => State::Running,
            (_, Some(Wait::Start | Wait::Slot | Wait::After(_))) if self.cursor.turns == 0 => State::Queued,
            (_, Some(_)) => State::Waiting,
        }
    }

    pub fn at_rest(&self) -> bool {
        matches!(self.phase, Phase::AtRest(_))
    }

    pub fn cancelling(&self) -> bool {
        matches!(self.phase, Phase::Active { cancelling: true, .. } | Phase::Concluding { cancelling: true, .. })
    }

    pub fn wait(&self) -> Option<&Wait> {
        if let Phase::Active { wait, .. } | Phase::Concluding { wait, .. } = &self.phase { wait.as_ref() } else { None }
    }

    pub fn question(&self) -> Option<&Question> {
        if let Some(Wait::Answer(question)) = self.wait() { Some(question) } else { None }
    }

    /// How the work ended. The turn that ends it sets this, so that a restart does not ask for another.
    pub fn ending(&self) -> Option<&Ending> {
        match &self.phase {
            Phase::Active { .. } => None,
            Phase::Concluding { ending, .. } => Some(ending),
            Phase::AtRest(ending) => ending.as_ref(),
        }
    }

    pub fn judged(&self) -> Option<&Judged> {
        self.ending()?.judged()
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.ending()?.verdict()
    }

    pub fn files(&self) -> &Files {
        &self.files
    }

    /// The folder that the session works in. It is an error if the files were discarded or pruned.
    pub fn root(&self) -> Result<&Path> {
        let gone = |what: &str| Error::new(ErrorKind::NotFound, format!("session {} {what}", self.id));
        match &self.files {
            Files::Discarded { saved_as: Some(saved), .. } => {
                Err(gone("was discarded")
                    .hint(format!("its work is at {saved}, which `pxctl run --base` can start from")))
            }
            Files::Discarded { .. } => Err(gone("was discarded").hint("start a new one")),
            _ if self.pruned => Err(gone("was pruned after a month without use").hint("start a new one")),
            files => Ok(files.plan().map_or(&self.repo, |plan| &plan.path)),
        }
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn goal(&self) -> Option<&str> {
        self.goal.as_deref()
    }

    pub fn cursor(&self) -> &Cursor {
        &self.cursor
    }

    /// How many times the transcript was replaced instead of extended.
    pub fn epoch(&self) -> u32 {
        self.epoch
    }

    /// The last request that was answered.
    pub fn sent(&self) -> Option<&Sent> {
        self.sent.as_ref()
    }

    /// The user's messages that the model has not been sent yet.
    pub fn inbox(&self) -> &[Prompt] {
        &self.inbox
    }

    /// Queued messages that the user can withdraw. A run's task is not one of them.
    pub fn withdrawable_messages(&self) -> &[Prompt] {
        let has_task = self.kind() != Kind::Chat && self.cursor.steps == 0;
        self.inbox.get(usize::from(has_task)..).unwrap_or_default()
    }

    pub fn exchange(&self) -> &Exchange {
        &self.exchange
    }

    pub fn position(&self) -> Position {
        Position { cursor: self.cursor.clone(), inbox: self.inbox.clone(), ending: self.ending().cloned() }
    }

    pub fn undo(&self) -> Option<&Undo> {
        self.undo.as_ref()
    }

    /// Whether the environment is no longer the one that the baseline was taken in.
    pub fn baseline_stale(&self) -> bool {
        self.baseline_stale
    }

    /// The job whose result this one's work sits on.
    pub fn followed(&self) -> Option<&SessionId> {
        self.followed.as_ref()
    }

    pub fn rebased(&self) -> Option<&Rebased> {
        self.rebased.as_ref()
    }

    pub fn repair(&self) -> Option<&Repair> {
        self.repair.as_ref()
    }

    /// Whether the conversation and the checkpoints were deleted for their age.
    pub fn pruned(&self) -> bool {
        self.pruned
    }
}
