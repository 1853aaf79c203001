//! Moves a session's work onto another commit, and judges it there. Only trouble goes back to the model.

use px_proto::{Error, Kind, Result};
use px_verdict::Refusal;

use super::create::keep_environment;
use super::handle::{Locked, Owner};
use super::leader::{Leader, Position};
use super::moved::{Earlier, migration_clashes};
use super::registry::Hub;
use crate::agent::Work;
use crate::model::credentials::Credentials;
use crate::state::{Ending, NewStart, Rebased, Record};
use crate::store::attachment;
use px_workspace::git::{Changeset, Commits, Plan, Rebase, Repo, Workspace, name_some};
use px_workspace::task::blocking;

const REBASED: &str = "Your change has been rebased onto newer commits, so read a file again before you edit it.";

impl Locked {
    /// Moves the files and the branch of a session at rest onto `onto`, or else onto its leader or the checkout.
    /// False if that has all of the change already. Otherwise the caller wakes the session, whose task judges the
    /// files in [`judge_rebased`], and then calls [`Self::end_rebase`].
    pub async fn begin_rebase(&self, hub: &Hub, credentials: &Credentials, onto: Option<String>) -> Result<bool> {
        let env = &credentials.env;
        let workspace = self.own_workspace(env).await?;
        let repo = workspace.repo().clone();
        self.end_processes().await;
        self.current_verdict(&workspace).await?;
        let change = self.changeset(&workspace).await?;
        let leader = if onto.is_none() { self.unapplied_leader(hub, &repo, &change).await? } else { None };
        let onto_leader = leader.is_some();
        let Some(rebase) = self.plan_rebase(&workspace, change, onto.or(leader)).await? else { return Ok(false) };
        let rebase = Rebase { onto_leader, ..rebase };

        // All that it takes to go on after a crash is stored before any file moves.
        if let Some(recipe) = self.recipe_at(&repo, &rebase.onto, env).await? {
            self.services.store.attach(self.id(), attachment::RECIPE, &recipe)?;
        }
        keep_environment(hub, self.id(), self.journal.read(Record::kind), credentials)?;
        let folder = self.folder();
        let rebase = blocking(move || rebase.store(&folder, &repo).map(|()| rebase)).await?;
        self.carry_out(workspace, rebase).await?;
        Ok(true)
    }

    pub fn end_rebase(&self) -> Result<()> {
        Rebase::clear(&self.folder())
    }

    /// Finishes moving the files of a rebase that was cut short.
    pub async fn recover_rebase(&self) -> Result<()> {
        let Some(intent) = Rebase::load(&self.folder())? else { return Ok(()) };
        if self.at_rest() {
            self.carry_out(self.workspace(&intent.env).await?, intent.plan).await?;
        }
        self.end_rebase()
    }

    /// Wakes a job whose files were moved but not judged. The daemon does this before it starts the jobs' tasks.
    pub fn resume_rebase(&self) -> Result<()> {
        let record = self.journal.record();
        match record.key() {
            Some(key) if record.at_rest() && record.rebased().is_some() && record.kind() == Kind::Run => {
                self.writer.commit(|record| record.wake(key.clone(), true))
            }
            _ => Ok(()),
        }
    }

    /// The latest result of the job that this one follows, unless the checkout has that job's work.
    async fn unapplied_leader(&self, hub: &Hub, repo: &Repo, change: &Changeset) -> Result<Option<String>> {
        let Some(leader) = Leader::of(hub, &self.journal.record()) else { return Ok(None) };
        let checkout = repo.clone();
        let destination = blocking(move || checkout.destination()).await?;
        match (leader.position(self, repo, change, &destination).await?, leader.result()) {
            (Position::Missing, Some(result)) => Ok(Some(result.to_string())),
            (Position::Missing, None) => Err(leader.not_applied(self.id())),
            _ => Ok(None),
        }
    }

    async fn plan_rebase(
        &self,
        workspace: &Workspace,
        change: Changeset,
        onto: Option<String>,
    ) -> Result<Option<Rebase>> {
        let workspace = workspace.clone();
        let id = self.id().clone();
        let branch = self.branch()?;
        let folder = self.folder();
        let commits =
            if self.journal.read(|record| record.role().goal().is_some()) { Commits::Keep } else { Commits::Squash };
        blocking(move || workspace.plan_rebase(&id, &branch, &change, onto.as_deref(), commits, &folder)).await
    }

    async fn carry_out(&self, workspace: Workspace, rebase: Rebase) -> Result<()> {
        let branch = self.branch()?;
        let planned = rebase.clone();
        let (start_tree, tree) = blocking(move || workspace.rebase(&branch, &planned)).await?;
        let start = NewStart {
            commit: rebase.onto,
            dirty: rebase.uncommitted,
            tree: start_tree,
            result: (rebase.merged, tree),
            conflicts: rebase.conflicts,
            earlier: rebase.earlier,
            is_leaders: rebase.onto_leader,
        };
        self.writer.commit(|record| record.rebase(start))
    }
}

impl Owner {
    pub(super) fn branch(&self) -> Result<String> {
        let branch = self.journal.read(|record| record.files().plan().map(|plan| plan.branch.clone()));
        branch.ok_or_else(|| Error::usage(format!("session {} has no worktree", self.id())))
    }
}

/// Returns the ending of a session that has just been rebased, unless the model has to work on it.
pub async fn judge_rebased(session: &Owner, work: &Work) -> Result<Option<Ending>> {
    let record = session.journal.record();
    let Some(Rebased { conflicts, before, earlier: kept_at, .. }) = record.rebased().cloned() else { return Ok(None) };
    let kept = format!("The result from before the rebase is at {kept_at}.");
    session.journal.notice(&kept, None)?;
    let earlier = Earlier::new(session, before);
    let mut ending = earlier.ending();
    let mut trouble = describe_conflicts(conflicts, clashes(work, &record).await?);

    if let Some(mut recipe) = session.recipe()?.filter(|_| !earlier.is_unfinished()) {
        let baseline = session.baseline(&work.workdir, &work.settings).await?;
        earlier.excuse_failures(&mut recipe, &baseline);
        session.services.store.attach(session.id(), attachment::RECIPE, &recipe)?;
        if trouble.is_none() {
            session.journal.phase("verify", &recipe)?;
            let judgement = work.gate(&record).judge(&recipe, &baseline).await?;
            if let Err(Refusal::Broken(_)) = earlier.accepts(&judgement) {
                trouble =
                    Some(format!("It no longer passes there. Mend it, and finish again.\n\n{}", judgement.feedback));
            }
            ending = earlier.rejudged(judgement);
        }
    }
    if let Some(trouble) = trouble {
        let merged = work.workdir.git(Workspace::checkpoint).await?.tree;
        session.writer.commit(|record| record.begin_repair(merged, format!("{REBASED} {trouble}")))?;
        return Ok(None);
    }
    ending.notes.push(kept);
    session.writer.commit(|record| {
        record.tell_model(REBASED);
        record.finish_rebase(ending.clone());
    })?;
    Ok(Some(ending))
}

async fn clashes(work: &Work, record: &Record) -> Result<Vec<String>> {
    let Some(change) = record.files().changeset() else { return Ok(Vec::new()) };
    migration_clashes(work.workdir.workspace.repo(), &change.start, &change.result).await
}

/// What to tell the model of the conflicts and of the migrations that clash. None if there are none.
fn describe_conflicts(conflicts: Vec<String>, clashes: Vec<String>) -> Option<String> {
    let mut parts = Vec::new();
    if !conflicts.is_empty() {
        parts.push(format!(
            "These files conflict:\n{}\n\nEach has git's markers around both versions, unless one side deleted it or it is \
             binary. Keep what both sides meant, remove every marker, and finish again.",
            name_some(conflicts)
        ));
    }
    if !clashes.is_empty() {
        parts.push(format!(
            "{}\n\nRenumber your migrations so that they follow those that are there, and finish again.",
            name_some(clashes)
        ));
    }
    (!parts.is_empty()).then(|| parts.join("\n\n"))
}
