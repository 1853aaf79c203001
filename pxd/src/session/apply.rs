//! Brings a result onto the user's branch, verifying it again if that has moved.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use px_proto::{Applied, Error, ErrorKind, Result, SessionId, Verdict};
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;

use super::commit::{commit_message, with_trailers};
use super::handle::Locked;
use super::registry::Hub;
use super::scratch::ScratchWorktree;
use crate::config::settings::Settings;
use crate::state::{Options, Record, Worktree};
use crate::store::attachment;
use px_base::env::Env;
use px_judge::Judgement;
use px_workspace::git::{Apply, Changeset, CommitId, Fit, Plan, Repo, Switch, Workspace, name_some};
use px_workspace::task::{blocking, cancelling_on};

/// How often an apply starts over because the user has committed meanwhile.
const MAX_TRIES: usize = 3;

pub struct ApplyOptions<'a> {
    pub env: &'a Env,
    /// Takes any result, and verifies no merge.
    pub force: bool,
    /// Stands in for the title and the summary.
    pub message: Option<&'a str>,
    pub cancel: &'a CancellationToken,
}

pub enum ApplyOutcome {
    Applied(Applied),
    /// The branch has the change without px's help, or from an earlier apply.
    AlreadyThere,
    /// The change conflicts with the branch, or turns its tests red.
    NeedsRebase(Error),
}

impl ApplyOutcome {
    pub fn into_result(self) -> Result<Applied> {
        match self {
            Self::Applied(applied) => Ok(applied),
            Self::AlreadyThere => Err(Error::usage("this change is already applied to your branch")
                .hint("to apply it to another branch, switch to that one first")),
            Self::NeedsRebase(error) => Err(error),
        }
    }
}

/// Unless the outcome is `Applied`, the user's checkout is as it was.
pub async fn apply(hub: &Hub, session: &Locked, options: &ApplyOptions<'_>) -> Result<ApplyOutcome> {
    session.recover_apply().await?;
    let workspace = session.own_workspace(options.env).await?;
    let verdict = session.current_verdict(&workspace).await?;
    if !options.force {
        require_pass(session.id(), verdict, &format!("pxctl apply {} --force", session.id()))?;
    }
    let change = session.changeset(&workspace).await?;
    session.refuse_markers(&workspace).await?;
    let interrupted = || {
        let cause = if hub.shutdown.is_cancelled() { "pxd was stopped" } else { "the apply was cancelled" };
        Error::new(ErrorKind::Busy, format!("{cause}, so nothing was applied"))
            .hint(format!("`pxctl apply {}` applies it", session.id()))
    };
    let _one_at_a_time =
        options.cancel.run_until_cancelled(lock_checkout(workspace.repo().root())).await.ok_or_else(interrupted)?;
    for _ in 0..MAX_TRIES {
        match try_once(hub, session, workspace.repo(), &change, options).await {
            Ok(None) => {}
            Ok(Some(outcome)) => return Ok(outcome),
            Err(_) if options.cancel.is_cancelled() && !Switch::is_stored(&session.folder()) => {
                return Err(interrupted());
            }
            Err(error) => return Err(error),
        }
    }
    Err(Error::new(ErrorKind::Conflict, "your branch kept moving while px was at work, so nothing was applied")
        .hint("apply again"))
}

/// None if the user's branch moved before the switch.
async fn try_once(
    hub: &Hub,
    session: &Locked,
    repo: &Repo,
    change: &Changeset,
    options: &ApplyOptions<'_>,
) -> Result<Option<ApplyOutcome>> {
    let needs_rebase = |message: String, detail: String| {
        let hint = format!("`pxctl rebase {}` hands that back to the session", session.id());
        Ok(Some(ApplyOutcome::NeedsRebase(Error::new(ErrorKind::Conflict, message).detail(detail).hint(hint))))
    };
    let prepare = {
        let repo = repo.clone();
        let change = change.clone();
        let folder = session.folder();
        move || Apply::prepare(&repo, &change, &folder)
    };
    let apply = match blocking(prepare).await? {
        Fit::Fits(apply) => apply,
        Fit::AlreadyThere => {
            session.note_applied(repo, change.result.clone()).await?;
            return Ok(Some(ApplyOutcome::AlreadyThere));
        }
        Fit::Conflicts(paths) => {
            return needs_rebase(
                "the change conflicts with your branch, so nothing was applied".into(),
                name_some(paths),
            );
        }
    };
    let record = session.journal.record();
    let unjudged = apply.unjudged().filter(|_| !options.force);
    if let Some((theirs, merged)) = &unjudged {
        let Judgement { verdict, feedback, .. } = judge_merge(hub, session, repo, theirs, merged, options).await?;
        if verdict != Verdict::Passed && Some(verdict) != record.verdict() {
            hub.services.store.attach(session.id(), attachment::RED_MERGE, &(&change.result, theirs))?;
            return needs_rebase(format!("merged with your branch, the change's verdict is {verdict}"), feedback);
        }
    }

    let message = options.message.map_or_else(|| commit_message(&record, record.ending()), Into::into);
    let message = with_trailers(&message, &record, record.ending());
    let Some(applied) = make(hub, session, *apply, message, options.cancel).await? else { return Ok(None) };
    // The commit is on the user's branch, whatever happens now. The intent stays until the record says so too.
    if let Err(error) = session.note_applied(repo, change.result.clone()).await {
        tracing::warn!(%error, "an apply was made but not recorded");
        session.writer.change_unsaved(|record| record.note_applied(change.result.clone()));
    }
    Ok(Some(ApplyOutcome::Applied(Applied { reverified: unjudged.is_some(), ..applied })))
}

/// A cancel ends the user's hooks. A stop leaves them to finish, as one that is cut short may leave a stash behind.
async fn make(
    hub: &Hub,
    session: &Locked,
    apply: Apply,
    message: String,
    cancel: &CancellationToken,
) -> Result<Option<Applied>> {
    if cancel.is_cancelled() {
        return Err(Error::new(ErrorKind::Busy, "the apply was interrupted"));
    }
    let cancelled = async {
        cancel.cancelled().await;
        if hub.shutdown.is_cancelled() {
            session.journal.until(Record::cancelling).await;
        }
    };
    let folder = session.folder();
    let end_hooks = CancellationToken::new();
    let token = end_hooks.clone();
    cancelling_on(cancelled, &end_hooks, blocking(move || apply.make(&message, &folder, &token))).await
}

impl Locked {
    /// Finishes or undoes an apply that was cut short.
    pub async fn recover_apply(&self) -> Result<()> {
        let folder = self.folder();
        let Some(intent) = Switch::load(&folder)? else { return Ok(()) };
        let _one_at_a_time = lock_checkout(self.journal.record().repo()).await;
        let applied = blocking(move || Ok(Switch::recover(&folder)?.zip(intent.repo()?))).await?;
        match applied {
            Some((result, repo)) => self.note_applied(&repo, result).await,
            None => Switch::clear(&self.folder()),
        }
    }

    async fn note_applied(&self, repo: &Repo, result: CommitId) -> Result<()> {
        self.writer.commit(|record| record.note_applied(result.clone()))?;
        Switch::clear(&self.folder())?;
        // If the session goes on, its next apply takes only what is new since this result.
        let repo = repo.clone();
        let id = self.id().clone();
        if let Err(error) = blocking(move || repo.keep(&id, "applied", &result)).await {
            tracing::warn!(%error, "an applied result is not kept from pruning");
        }
        Ok(())
    }

    /// Markers that px's own rebase wrote are nobody's work, so not even force applies them.
    async fn refuse_markers(&self, workspace: &Workspace) -> Result<()> {
        let worktree = self.journal.read(|record| record.files().worktree().cloned());
        let Some(Worktree { plan, start_tree, committed: Some((_, tree)), .. }) = worktree else { return Ok(()) };
        let workspace = workspace.clone();
        let paths = blocking(move || workspace.unresolved(&start_tree, &tree)).await?;
        if paths.is_empty() {
            return Ok(());
        }
        let hint = format!("resolve them in {}, or with `pxctl send {} '…'`", plan.path.display(), self.id());
        Err(Error::new(ErrorKind::Conflict, "the change still has conflict markers, so nothing was applied")
            .detail(name_some(paths))
            .hint(hint))
    }

    /// The files of a session that has a worktree.
    pub async fn own_workspace(&self, env: &Env) -> Result<Workspace> {
        if self.journal.read(|record| record.files().in_place()) {
            return Err(Error::usage(format!("session {} works in place", self.id()))
                .hint("its changes are in your checkout already"));
        }
        self.recovered_workspace(env).await
    }

    /// What was judged. With no verdict, it is all that there is now: edits by hand, and commits on the branch.
    /// The verdict must be current.
    pub async fn changeset(&self, workspace: &Workspace) -> Result<Changeset> {
        let record = self.journal.record();
        if let Some(worktree) =
            record.files().worktree().filter(|_| record.judged().is_none() && workspace.root().is_dir())
        {
            let files = workspace.clone();
            let branch = worktree.plan.branch.clone();
            blocking(move || if files.is_behind(&branch)? { files.reattach(&branch) } else { Ok(()) }).await?;
            self.commit_work(workspace, record.ending()).await?;
        }
        self.journal.read(|record| record.files().changeset()).ok_or_else(|| {
            Error::usage(format!("session {} has nothing to apply", self.id()))
                .hint("`pxctl show` says why it made no change")
        })
    }
}

/// `otherwise` is the command that takes the result as it is.
pub fn require_pass(id: &SessionId, verdict: Option<Verdict>, otherwise: &str) -> Result<()> {
    let why = match verdict {
        Some(Verdict::Passed | Verdict::Review) => return Ok(()),
        Some(verdict) => format!("its verdict is {verdict}"),
        None => "it has no verdict: its files have not been judged as they are now".into(),
    };
    Err(Error::usage(format!("session {id} did not pass"))
        .detail(why)
        .hint(format!("go on with `pxctl send {id} '…'`, or take it as it is with `{otherwise}`")))
}

/// Keeps two applies from racing for one checkout's branch. It is taken after the session's lock.
async fn lock_checkout(root: &Path) -> OwnedMutexGuard<()> {
    static LOCKS: Mutex<BTreeMap<PathBuf, Arc<tokio::sync::Mutex<()>>>> = Mutex::new(BTreeMap::new());
    let lock = LOCKS.lock().entry(root.into()).or_default().clone();
    lock.lock_owned().await
}

/// Judges the merge against the user's branch as it is now, in a worktree of its own.
async fn judge_merge(
    hub: &Hub,
    session: &Locked,
    repo: &Repo,
    theirs: &CommitId,
    merged: &CommitId,
    ApplyOptions { env, cancel, .. }: &ApplyOptions<'_>,
) -> Result<Judgement> {
    let settings = Settings::load(&hub.services.home)?;
    let recipe = session.required_recipe()?;
    let options = Options { detached: false, ..session.journal.read(|record| record.options().clone()) };
    let mut scratch = ScratchWorktree::new(hub, &settings, env, repo, theirs).await?;
    scratch.workdir.cancel = CancellationToken::clone(cancel);
    let judged = async {
        scratch.prepare(env, &recipe).await?;
        let gate = hub.services.gate(&settings, &scratch.workdir, &options);
        let baseline = gate.baseline(&recipe, None).await?;
        let merged = merged.clone();
        scratch.workdir.git(move |workspace| workspace.switch(&merged)).await?;
        gate.judge(&recipe, &baseline).await
    };
    let judged = judged.await;
    scratch.remove().await;
    judged
}
