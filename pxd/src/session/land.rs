//! Brings a result onto the user's branch, verifying it again if that has moved.

use px_proto::{Applied, Error, ErrorKind, Result, SessionId, Verdict};

use super::conclude::{commit_message, commit_work};
use super::{Hub, Live, Trial, current_verdict};
use crate::base::env::Env;
use crate::base::task::blocking;
use crate::config::settings::Settings;
use crate::store::{Outcome, Worktree};
use crate::verify::{self, Judgement};
use crate::workspace::{CommitId, Landing, Offer, Repo, Workspace};

/// The caller holds the session's gate.
pub async fn apply(hub: &Hub, live: &Live, env: &Env, force: bool) -> Result<Applied> {
    let id = &live.journal.id;
    if live.journal.read(|record| record.worktree.is_none()) {
        return Err(
            Error::usage(format!("session {id} works in place")).hint("its changes are in your checkout already")
        );
    }
    let workspace = live.recovered_workspace(hub, env).await?;
    let verdict = current_verdict(live, &workspace).await?;
    if !force {
        require_pass(id, verdict)?;
    }
    let outcome = live.journal.read(|record| record.outcome.clone()).unwrap_or_default();
    let offer = offer(live, &workspace, &outcome).await?;
    let result = offer.result.clone();

    let _one_at_a_time = hub.landing.lock().await;
    let repo = workspace.repo().clone();
    let landing = blocking(move || Landing::prepare(&repo, &offer)).await?;
    let moved = if force { None } else { landing.moved() };
    if let Some((theirs, merged)) = &moved {
        let judgement = reverify(hub, live, env, workspace.repo(), theirs, merged).await?;
        if judgement.verdict != Verdict::Passed && Some(judgement.verdict) != verdict {
            let message =
                format!("your branch has moved, and merged with it the change's verdict is {}", judgement.verdict);
            let hint = format!("nothing was changed; start a new run from here, or `pxctl apply {id} --force`");
            return Err(Error::new(ErrorKind::Conflict, message).detail(judgement.feedback).hint(hint));
        }
    }
    let message = commit_message(&live.journal.record(), &outcome);
    let applied = blocking(move || landing.land(&message)).await?;
    live.journal.commit(|change| {
        if let Some(worktree) = &mut change.worktree {
            worktree.applied = true;
            worktree.landed = Some(result);
        }
    })?;
    Ok(Applied { reverified: moved.is_some(), ..applied })
}

fn require_pass(id: &SessionId, verdict: Option<Verdict>) -> Result<()> {
    let why = match verdict {
        Some(Verdict::Passed | Verdict::Review) => return Ok(()),
        Some(verdict) => format!("its verdict is {verdict}"),
        None => "it has no verdict: its files have not been judged as they are now".into(),
    };
    Err(Error::usage(format!("session {id} did not pass"))
        .detail(why)
        .hint(format!("go on with `pxctl send {id} '…'`, or take it as it is with `pxctl apply {id} --force`")))
}

/// What was judged. With no verdict, it is all that there is now: edits by hand, and commits on the branch.
async fn offer(live: &Live, workspace: &Workspace, outcome: &Outcome) -> Result<Offer> {
    let nothing = || {
        Error::usage(format!("session {} has nothing to apply", live.journal.id))
            .hint("`pxctl show` says why it made no change")
    };
    let worktree = || live.journal.read(|record| record.own_worktree().cloned()).ok_or_else(nothing);
    if outcome.tree.is_none() && workspace.root().is_dir() {
        let (files, branch) = (workspace.clone(), worktree()?.branch);
        blocking(move || if files.is_behind(&branch)? { files.reattach(&branch) } else { Ok(()) }).await?;
        commit_work(live, workspace, outcome).await?;
    }
    let Worktree { start, committed, landed, dirty, .. } = worktree()?;
    let (result, _) = committed.ok_or_else(nothing)?;
    Ok(Offer { start, result, landed, uncommitted: dirty })
}

/// Judges the merge against the user's branch as it is now, in a worktree of its own.
async fn reverify(
    hub: &Hub,
    live: &Live,
    env: &Env,
    repo: &Repo,
    theirs: &CommitId,
    merged: &CommitId,
) -> Result<Judgement> {
    let (settings, recipe, cancel) = (Settings::load(&hub.services.home)?, live.recipe(hub)?, &hub.shutdown);
    let allow_test_changes = live.journal.read(|record| record.job.allow_test_changes);
    let _slot = hub.services.verify_slot(&settings, true, cancel).await?;
    let mut trial = Trial::new(hub, &settings, env, repo, theirs).await?;
    let judged = async {
        trial.prepare(env, &recipe).await?;
        let baseline = verify::baseline(&trial.workdir, &recipe).await?;
        let merged = merged.clone();
        trial.workdir.git(move |workspace| workspace.switch(&merged)).await?;
        verify::judge(&trial.workdir, &recipe, &baseline, allow_test_changes).await
    };
    let judged = judged.await;
    trial.remove().await;
    judged
}
