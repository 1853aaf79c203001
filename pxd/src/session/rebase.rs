//! Moves a session's work onto another commit, and judges it there. Only trouble goes back to the model.

use px_proto::{Error, FindingKind, Result, Verdict};

use super::handle::{Locked, Owner};
use crate::agent::Work;
use crate::state::{Ending, NewStart, Outcome, Prompt, Rebased};
use px_base::env::Env;
use px_workspace::git::{Plan, Rebase, Workspace, name_some};
use px_workspace::task::blocking;

impl Locked {
    /// Moves the files and the branch of a session at rest. Its next task judges them, in [`judge_rebased`].
    pub async fn rebase(&self, env: &Env, onto: Option<String>) -> Result<()> {
        let workspace = self.own_workspace(env).await?;
        self.end_processes().await;
        self.current_verdict(&workspace).await?;
        let change = self.changeset(&workspace).await?;
        let branch = self.branch()?;
        let id = self.id().clone();
        let folder = self.folder();
        let files = workspace.clone();
        let rebase = blocking(move || files.plan_rebase(&id, &branch, &change, onto.as_deref(), &folder)).await?;
        self.carry_out(workspace, rebase).await
    }

    /// Finishes a rebase that was cut short.
    pub async fn recover_rebase(&self) -> Result<()> {
        let Some(intent) = Rebase::load(&self.folder())? else { return Ok(()) };
        self.carry_out(self.workspace(&intent.env).await?, intent.plan).await
    }

    async fn carry_out(&self, workspace: Workspace, rebase: Rebase) -> Result<()> {
        let branch = self.branch()?;
        let (trees, rebase) = blocking(move || Ok((workspace.rebase(&branch, &rebase)?, rebase))).await?;
        let (start_tree, result_tree) = trees;
        let start = NewStart {
            commit: rebase.onto,
            dirty: rebase.uncommitted,
            tree: start_tree,
            result: (rebase.merged, result_tree),
            conflicts: rebase.conflicts,
            earlier: rebase.earlier,
        };
        self.writer.commit(|record| record.rebase(start))?;
        Rebase::clear(&self.folder())
    }

    fn branch(&self) -> Result<String> {
        let branch = self.journal.read(|record| record.files().plan().map(|plan| plan.branch.clone()));
        branch.ok_or_else(|| Error::usage(format!("session {} has no worktree", self.id())))
    }
}

/// Returns the ending of a session that has just been rebased, unless the model has to work on it.
pub async fn judge_rebased(session: &Owner, work: &Work) -> Result<Option<Ending>> {
    let Some(Rebased { conflicts, before, earlier }) = session.journal.read(|record| record.rebased().cloned()) else {
        return Ok(None);
    };
    let kept = format!("The result from before the rebase is at {earlier}.");
    session.journal.notice(&kept, None)?;
    let hand_back = |trouble: String| {
        let text = format!(
            "Your change has been rebased onto newer commits, so read a file again before you edit it. {trouble}"
        );
        session.writer.commit(|record| {
            record.finish_rebase();
            record.deliver(Prompt::by_px(text))
        })
    };
    if !conflicts.is_empty() {
        hand_back(format!(
            "These files conflict:\n{}\n\nEach has git's markers around both versions, unless one side deleted it or it is \
             binary. Keep what both sides meant, remove every marker, and finish again.",
            name_some(conflicts)
        ))?;
        return Ok(None);
    }

    let was = before.as_ref().and_then(Ending::verdict);
    let mut ending = before.unwrap_or_else(|| Ending::new(Outcome::Unjudged, ""));
    // Work that was stopped or blocked is not done, whatever the tests say of it.
    if let Some(recipe) = session.recipe()?.filter(|_| was != Some(Verdict::Stopped)) {
        let baseline = session.baseline(&work.workdir, &work.settings).await?;
        session.journal.phase("verify", &recipe)?;
        let judgement = work.gate(&session.journal.record()).judge(&recipe, &baseline).await?;
        if matches!(judgement.verdict, Verdict::Failed | Verdict::Partial) && was != Some(judgement.verdict) {
            hand_back(format!("It no longer passes there. Mend it, and finish again.\n\n{}", judgement.feedback))?;
            return Ok(None);
        }
        let mut judged = Ending::of_judgement(judgement, String::new());
        // The change is the same, so an objection to it still holds.
        let findings = ending.proof().into_iter().flat_map(|proof| proof.findings.clone());
        findings
            .filter(|finding| finding.kind == FindingKind::SecondOpinion)
            .for_each(|objection| judged.add_finding(objection));
        ending = Ending { outcome: judged.outcome, notes: judged.notes, ..ending };
    }
    ending.notes.push(kept);
    session.writer.commit(|record| {
        record.finish_rebase();
        record.tell_model("Your change has been rebased onto newer commits, so read a file again before you edit it.");
        record.end_with(ending.clone());
    })?;
    Ok(Some(ending))
}
