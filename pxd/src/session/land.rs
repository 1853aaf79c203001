//! Brings a result onto the user's branch, verifying it again if that has moved.

use px_proto::{Applied, Error, ErrorKind, Result, Verdict};

use super::conclude::{commit_message, commit_work};
use super::{Hub, Live, Trial, current_verdict};
use crate::env::Env;
use crate::settings::Settings;
use crate::verify::{self, Judgement};
use crate::work::blocking;
use crate::workspace::{CommitId, Landing, Repo};

/// The caller holds the session's gate.
pub async fn apply(hub: &Hub, live: &Live, env: &Env, force: bool) -> Result<Applied> {
    let id = &live.journal.id;
    if live.journal.read(|record| record.worktree.is_none()) {
        return Err(
            Error::usage(format!("session {id} works in place")).hint("its changes are in your checkout already")
        );
    }
    let workspace = live.workspace(hub, env).await?;
    let verdict = current_verdict(live, &workspace).await?;
    if !force && !matches!(verdict, Some(Verdict::Passed | Verdict::Review)) {
        let why = verdict.map_or("its files have not been judged as they are now".into(), |verdict| {
            format!("its verdict is {verdict}")
        });
        return Err(Error::usage(format!("session {id} did not pass"))
            .detail(why)
            .hint(format!("go on with `pxctl send {id} '…'`, or take it as it is with `pxctl apply {id} --force`")));
    }
    let outcome = live.journal.read(|record| record.outcome.clone()).unwrap_or_default();
    if outcome.tree.is_none() {
        commit_work(live, &workspace, &outcome).await?;
    }
    let record = live.journal.record();
    let result =
        record.worktree.clone().and_then(|worktree| Some((worktree.committed?.0, worktree.start, worktree.dirty)));
    let (result, start, dirty) = result.ok_or_else(|| Error::usage(format!("session {id} has nothing to apply")))?;

    let _one_at_a_time = hub.landing.lock().await;
    let repo = workspace.repo().clone();
    let landing = blocking(move || Landing::prepare(&repo, &start, &result, dirty)).await?;
    let moved = landing.moved().filter(|_| !force);
    if let Some((theirs, merged)) = &moved {
        let judgement = reverify(hub, live, env, workspace.repo(), theirs, merged).await?;
        if judgement.verdict != Verdict::Passed && Some(judgement.verdict) != verdict {
            let message = format!("your branch has moved, and merged with it the change is {}", judgement.verdict);
            let hint = format!("nothing was changed; start a new run from here, or `pxctl apply {id} --force`");
            return Err(Error::new(ErrorKind::Conflict, message).detail(judgement.feedback).hint(hint));
        }
    }
    let message = commit_message(&record, &outcome);
    let applied = blocking(move || landing.land(&message)).await?;
    live.journal.commit(|change| change.worktree.iter_mut().for_each(|worktree| worktree.applied = true))?;
    Ok(Applied { reverified: moved.is_some(), ..applied })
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
        trial.prepare(env, &recipe, cancel).await?;
        let baseline = verify::baseline(&trial.bench.site(cancel), &recipe).await?;
        let merged = merged.clone();
        trial.bench.git(move |workspace| workspace.switch(&merged)).await?;
        verify::judge(&trial.bench.site(cancel), &recipe, &baseline, allow_test_changes).await
    };
    let judged = judged.await;
    trial.remove().await;
    judged
}
