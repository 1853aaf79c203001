//! `session.rebase`.

use px_proto::{RebaseParams, Result, Sent};

use super::caller::Caller;
use super::send::continue_at_rest;
use crate::session;
use crate::state::Events;

pub async fn rebase(caller: Caller, RebaseParams { id, onto, detach }: RebaseParams) -> Result<Sent> {
    let session = caller.hub.worker(&id)?.lock_at_rest().await?;
    session.recover().await?;
    // The model may be needed, so a missing key is named before any file moves.
    caller.credentials(&caller.settings()?)?;
    session.rebase(&caller.client.env, onto).await?;
    let after_seq = continue_at_rest(&caller, &session, detach, |_| Events::default())?;
    Ok(Sent { session: session::view(&caller.hub, &session)?, after_seq })
}
