//! Brings a result onto the user's branch. The commit that lands has a judged tree, unless the user forces it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use px_proto::{Applied, Error, ErrorKind, Result};
use px_verdict::Refusal;
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;

use super::commit::{commit_message, with_trailers};
use super::handle::Locked;
use super::leader::{Leader, Position};
use super::moved::{Earlier, migration_clashes};
use super::registry::Hub;
use super::result::require_pass;
use super::trial::Trial;
use crate::state::Record;
use crate::store::attachment;
use px_base::env::Env;
use px_workspace::git::{
    Apply, Candidate, Changeset, CommitId, Destination, Fit, Landing, Plan, Repo, Switch, name_some,
};
use px_workspace::task::{blocking, cancelling_on};

/// How often an apply starts over because the user has committed meanwhile.
const MAX_TRIES: usize = 3;

pub struct ApplyOptions<'a> {
    pub env: &'a Env,
    pub destination: &'a Destination,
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
    /// The change does not fit the branch, in a way that a rebase may mend.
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
    let id = session.id();
    session.recover_apply().await?;
    let workspace = session.own_workspace(options.env).await?;
    let verdict = session.current_verdict(&workspace).await?;
    if !options.force {
        if session.journal.read(|record| record.rebased().is_some()) {
            return Ok(needs_rebase(session, "its rebase was cut short, so nothing was applied".into(), None));
        }
        require_pass(id, verdict, &format!("pxctl apply {id} --force"))?;
        session.refuse_red_review()?;
    }
    let change = session.changeset(&workspace).await?;
    session.refuse_markers(&workspace).await?;

    let interrupted = || {
        let cause = if hub.shutdown.is_cancelled() { "pxd was stopped" } else { "the apply was cancelled" };
        Error::new(ErrorKind::Busy, format!("{cause}, so nothing was applied"))
            .hint(format!("`pxctl apply {id}` applies it"))
    };
    let repo = workspace.repo();
    let _one_at_a_time =
        options.cancel.run_until_cancelled(lock_checkout(repo.root())).await.ok_or_else(interrupted)?;
    let applying = Applying { hub, session, repo, change, options };
    if let Some(outcome) = applying.check_leader().await? {
        return Ok(outcome);
    }
    for _ in 0..MAX_TRIES {
        match applying.try_once().await {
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

/// An apply that holds its checkout's lock.
struct Applying<'a> {
    hub: &'a Hub,
    session: &'a Locked,
    repo: &'a Repo,
    change: Changeset,
    options: &'a ApplyOptions<'a>,
}

impl Applying<'_> {
    /// A job that ran `--after` another never lands without it, not even by force.
    async fn check_leader(&self) -> Result<Option<ApplyOutcome>> {
        let Some(leader) = Leader::of(self.hub, &self.session.journal.record()) else { return Ok(None) };
        let position = leader.position(self.session, self.repo, &self.change, self.options.destination).await?;
        match position {
            Position::Missing => Err(leader.not_applied(self.session.id())),
            Position::Changed if !self.options.force && !self.session.journal.read(|job| job.files().applied()) => {
                let message = format!("it is stale: job {} has changed since this one started from it", leader.id);
                Ok(Some(needs_rebase(self.session, message, None)))
            }
            _ => Ok(None),
        }
    }

    /// None if the user's branch moved before the switch.
    async fn try_once(&self) -> Result<Option<ApplyOutcome>> {
        let apply = match self.prepare().await? {
            Fit::Fits(apply) => *apply,
            Fit::AlreadyThere => {
                self.session.note_applied(self.repo, Landing::of(self.change.result.clone())).await?;
                return Ok(Some(ApplyOutcome::AlreadyThere));
            }
            Fit::Conflicts(paths) => {
                let message = "the change conflicts with your branch, so nothing was applied".into();
                return Ok(Some(needs_rebase(self.session, message, Some(name_some(paths)))));
            }
        };
        if let Some(outcome) = self.check_merge(&apply).await? {
            return Ok(Some(outcome));
        }
        let Some(candidate) = self.commit(&apply).await? else { return Ok(None) };
        self.check_hooks(&apply, &candidate).await?;
        Ok(self.land(apply, candidate).await?.map(ApplyOutcome::Applied))
    }

    async fn prepare(&self) -> Result<Fit> {
        let repo = self.repo.clone();
        let change = self.change.clone();
        let destination = self.options.destination.clone();
        let folder = self.session.folder();
        blocking(move || Apply::prepare(&repo, &change, &destination, &folder)).await
    }

    /// The outcome of a merge that will not do.
    async fn check_merge(&self, apply: &Apply) -> Result<Option<ApplyOutcome>> {
        if self.options.force {
            return Ok(None);
        }
        let clashes = migration_clashes(self.repo, apply.current(), apply.merged()).await?;
        let (why, detail) = if !clashes.is_empty() {
            ("two migrations have one number".to_owned(), name_some(clashes))
        } else if apply.has_moved() {
            match self.refusal(apply, apply.merged()).await? {
                None => return Ok(None),
                Some((refusal @ Refusal::RedBase, feedback)) => {
                    let hint = format!("mend your branch first, or use `pxctl apply {} --force`", self.session.id());
                    let message = format!("merged with your branch, {refusal}");
                    return Err(Error::new(ErrorKind::Verify, message).detail(feedback).hint(hint));
                }
                Some((refusal, feedback)) => (refusal.to_string(), feedback),
            }
        } else {
            return Ok(None);
        };
        let red_merge = (&self.change.result, apply.current());
        self.hub.services.store.attach(self.session.id(), attachment::RED_MERGE, &red_merge)?;
        Ok(Some(needs_rebase(self.session, format!("merged with your branch, {why}"), Some(detail))))
    }

    /// Fails if the user's hooks have changed the files for the worse.
    async fn check_hooks(&self, apply: &Apply, candidate: &Candidate) -> Result<()> {
        if self.options.force || candidate.changed_by_hooks.is_empty() {
            return Ok(());
        }
        let Some((refusal, feedback)) = self.refusal(apply, &candidate.commit).await? else { return Ok(()) };
        let message = format!("with what your commit hooks changed, {refusal}, so nothing was applied");
        let detail = format!("they changed:\n{}\n{feedback}", name_some(&candidate.changed_by_hooks));
        let hint = format!("mend the hook, or tell the job of it with `pxctl send {} '…'`", self.session.id());
        Err(Error::new(ErrorKind::Verify, message).detail(detail).hint(hint))
    }

    /// Judges `commit`. If it is not as good as the session's result, this says why, with the tests' own words.
    async fn refusal(&self, apply: &Apply, commit: &CommitId) -> Result<Option<(Refusal, String)>> {
        let Self { hub, session, repo, options, .. } = *self;
        let earlier = Earlier::of(session);
        let trial = Trial { hub, session, repo, env: options.env, cancel: options.cancel };
        let judgement = trial.judge(apply.current(), commit, &earlier).await?;
        Ok(earlier.accepts(&judgement).err().map(|refusal| (refusal, judgement.feedback)))
    }

    /// None if the branch has moved, which may be all that a hook objected to.
    async fn commit(&self, apply: &Apply) -> Result<Option<Candidate>> {
        let record = self.session.journal.record();
        let message = match self.options.message {
            Some(given) => Some(given.to_owned()),
            // Each step has its own.
            None if record.role().goal().is_some() => None,
            None => Some(commit_message(&record, record.ending())),
        };
        let message = message.map(|message| with_trailers(&message, &record, record.ending()));
        let apply = apply.clone();
        self.with_hooks(move |folder, cancel| {
            let committed = apply.commit(message.as_deref(), folder, cancel);
            if apply.is_current()? { committed.map(Some) } else { Ok(None) }
        })
        .await
    }

    async fn land(&self, apply: Apply, candidate: Candidate) -> Result<Option<Applied>> {
        let commit = candidate.commit.clone();
        let Some(applied) = self.with_hooks(move |folder, cancel| apply.land(candidate, folder, cancel)).await? else {
            return Ok(None);
        };
        let commit = applied.commit.is_some().then_some(commit);
        let landing = Landing { result: self.change.result.clone(), commit, branch: applied.branch.clone() };
        // The commit is on the user's branch, whatever happens now. The intent stays until the record says so too.
        if let Err(error) = self.session.note_applied(self.repo, landing.clone()).await {
            tracing::warn!(%error, "an apply was made but not recorded");
            self.session.writer.change_unsaved(|record| record.note_applied(landing));
        }
        Ok(Some(applied))
    }

    /// Does a step that runs the user's hooks. A cancel ends them. A stop of the daemon leaves them to finish, as one
    /// that is cut short may leave a stash behind.
    async fn with_hooks<T: Send + 'static>(
        &self,
        step: impl FnOnce(&Path, &CancellationToken) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let cancel = self.options.cancel;
        if cancel.is_cancelled() {
            return Err(Error::new(ErrorKind::Busy, "the apply was interrupted"));
        }
        let cancelled = async {
            cancel.cancelled().await;
            if self.hub.shutdown.is_cancelled() {
                self.session.journal.until(Record::cancelling).await;
            }
        };
        let folder = self.session.folder();
        let end_hooks = CancellationToken::new();
        let token = end_hooks.clone();
        cancelling_on(cancelled, &end_hooks, blocking(move || step(&folder, &token))).await
    }
}

fn needs_rebase(session: &Locked, message: String, detail: Option<String>) -> ApplyOutcome {
    let hint = format!("`pxctl rebase {}` hands that back to the session", session.id());
    ApplyOutcome::NeedsRebase(Error { detail, ..Error::new(ErrorKind::Conflict, message) }.hint(hint))
}

impl Locked {
    /// Finishes or undoes an apply that was cut short.
    pub async fn recover_apply(&self) -> Result<()> {
        let folder = self.folder();
        let Some(intent) = Switch::load(&folder)? else { return Ok(()) };
        let _one_at_a_time = lock_checkout(self.journal.record().repo()).await;
        let applied = blocking(move || Ok(Switch::recover(&folder)?.zip(intent.repo()?))).await?;
        match applied {
            Some((landing, repo)) => self.note_applied(&repo, landing).await,
            None => Switch::clear(&self.folder()),
        }
    }

    async fn note_applied(&self, repo: &Repo, landing: Landing) -> Result<()> {
        let result = landing.result.clone();
        self.writer.commit(|record| record.note_applied(landing))?;
        Switch::clear(&self.folder())?;
        // If the session goes on, its next apply takes only what is new since this result.
        let repo = repo.clone();
        let id = self.id().clone();
        if let Err(error) = blocking(move || repo.keep(&id, "applied", &result)).await {
            tracing::warn!(%error, "an applied result is not kept from pruning");
        }
        Ok(())
    }
}

/// Keeps two applies from racing for one checkout's branch. It is taken after the session's lock.
async fn lock_checkout(root: &Path) -> OwnedMutexGuard<()> {
    static LOCKS: Mutex<BTreeMap<PathBuf, Arc<tokio::sync::Mutex<()>>>> = Mutex::new(BTreeMap::new());
    let lock = LOCKS.lock().entry(root.into()).or_default().clone();
    lock.lock_owned().await
}
