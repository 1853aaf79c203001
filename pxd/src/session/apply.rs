//! Brings a result onto the user's branch, verifying it again if that has moved.

use px_proto::{Applied, Error, ErrorKind, Result, SessionId, Verdict};

use super::commit::commit_message;
use super::handle::Locked;
use super::registry::Hub;
use super::scratch::ScratchWorktree;
use crate::base::env::Env;
use crate::base::task::blocking;
use crate::config::settings::Settings;
use crate::state::{Options, Worktree};
use crate::verify::Judgement;
use crate::workspace::{CommitId, Landing, Offer, Repo, Workspace};

pub async fn apply(hub: &Hub, session: &Locked, env: &Env, force: bool) -> Result<Applied> {
    let id = session.id();
    if session.journal.read(|record| record.files().in_place()) {
        return Err(
            Error::usage(format!("session {id} works in place")).hint("its changes are in your checkout already")
        );
    }
    let workspace = session.recovered_workspace(env).await?;
    let verdict = session.current_verdict(&workspace).await?;
    if !force {
        require_pass(id, verdict)?;
    }
    let offer = offer(session, &workspace).await?;
    let result = offer.result.clone();

    let _one_at_a_time = hub.landing.lock().await;
    let repo = workspace.repo().clone();
    let landing = blocking(move || Landing::prepare(&repo, &offer)).await?;
    let moved = if force { None } else { landing.moved() };
    if let Some((theirs, merged)) = &moved {
        let judgement = judge_merge(hub, session, env, workspace.repo(), theirs, merged).await?;
        if judgement.verdict != Verdict::Passed && Some(judgement.verdict) != verdict {
            let message =
                format!("your branch has moved, and merged with it the change's verdict is {}", judgement.verdict);
            let hint = format!("nothing was changed; start a new run from here, or `pxctl apply {id} --force`");
            return Err(Error::new(ErrorKind::Conflict, message).detail(judgement.feedback).hint(hint));
        }
    }
    let message = session.journal.read(|record| commit_message(record, record.ending()));
    let applied = blocking(move || landing.land(&message)).await?;
    session.writer.commit(|record| record.note_applied(result))?;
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
async fn offer(session: &Locked, workspace: &Workspace) -> Result<Offer> {
    let nothing = || {
        Error::usage(format!("session {} has nothing to apply", session.id()))
            .hint("`pxctl show` says why it made no change")
    };
    let worktree = || session.journal.read(|record| record.files().worktree().cloned()).ok_or_else(nothing);
    let record = session.journal.record();
    if record.judged().is_none() && workspace.root().is_dir() {
        let files = workspace.clone();
        let branch = worktree()?.plan.branch;
        blocking(move || if files.is_behind(&branch)? { files.reattach(&branch) } else { Ok(()) }).await?;
        session.commit_work(workspace, record.ending()).await?;
    }
    let Worktree { plan, committed, last_applied, .. } = worktree()?;
    let (result, _) = committed.ok_or_else(nothing)?;
    Ok(Offer { start: plan.start, result, landed: last_applied, uncommitted: plan.dirty })
}

/// Judges the merge against the user's branch as it is now, in a worktree of its own.
async fn judge_merge(
    hub: &Hub,
    session: &Locked,
    env: &Env,
    repo: &Repo,
    theirs: &CommitId,
    merged: &CommitId,
) -> Result<Judgement> {
    let settings = Settings::load(&hub.services.home)?;
    let recipe = session.required_recipe()?;
    let options = Options { detached: false, ..session.journal.read(|record| record.options().clone()) };
    let mut scratch = ScratchWorktree::new(hub, &settings, env, repo, theirs).await?;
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
