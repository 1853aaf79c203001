//! `session.rebase`.

use px_proto::{Error, RebaseParams, Result, Sent};

use super::caller::Caller;
use super::send::continue_at_rest;
use crate::session::{self, Locked};
use crate::state::Events;

pub async fn rebase(caller: Caller, RebaseParams { id, onto, detach }: RebaseParams) -> Result<Sent> {
    let session = caller.hub.worker(&id)?.lock_at_rest().await?;
    let after_seq = rebase_for(&caller, &session, onto, detach).await?;
    Ok(Sent { session: session::view(&caller.hub, &session)?, after_seq })
}

/// Moves a session at rest, and sets it to work. Returns the number of the last event before that.
pub async fn rebase_for(caller: &Caller, session: &Locked, onto: Option<String>, detach: bool) -> Result<u64> {
    let hub = &caller.hub;
    let record = session.journal.record();
    record.require_job()?;
    if record.is_unfinished_goal() {
        return Err(Error::usage(format!("goal {} has steps that are not done", record.id()))
            .hint(format!("finish it with `pxctl send {} '…'`, and rebase it then", record.id())));
    }
    let blame_disk = |error| hub.services.home.blame_disk(error);
    session.recover().await.map_err(blame_disk)?;
    // The model may be needed, so a missing key is named before any file moves.
    let credentials = caller.credentials_for(session, &caller.settings()?)?;
    if !session.begin_rebase(hub, &credentials, onto).await.map_err(blame_disk)? {
        return Err(Error::usage("there is nothing to rebase: that commit has all of the change already")
            .hint(format!("`pxctl discard {}` removes its worktree", session.id())));
    }
    let after_seq = continue_at_rest(caller, session, detach, |_| Events::default()).map_err(blame_disk)?;
    session.end_rebase().map(|()| after_seq)
}
