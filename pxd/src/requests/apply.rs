//! `worktree.apply` and `worktree.message`.

use px_proto::{Applied, ApplyParams, CommitMessage, Error, IdParams, Result};

use super::caller::Caller;
use crate::session::{self, ApplyOptions, ApplyOutcome, Locked};
use px_workspace::git::{Destination, Repo};
use px_workspace::task::cancelling_on;

const MAX_MESSAGE_BYTES: usize = 64 << 10;

pub async fn apply(caller: Caller, ApplyParams { id, force, message }: ApplyParams) -> Result<Applied> {
    if message.as_ref().is_some_and(|message| message.trim().is_empty() || message.len() > MAX_MESSAGE_BYTES) {
        return Err(
            Error::usage("the commit message is empty or over 64 KB, so nothing was applied").hint("give another")
        );
    }
    let session = caller.hub.worker(&id)?;
    // The lock can take a while, and the branch that was meant is the one of this moment.
    let destination = session.current_destination(&caller.client.env).await?;
    let session = session.lock_at_rest().await?;
    apply_for(&caller, &session, &destination, force, message.as_deref()).await?.into_result()
}

/// Applies a session at rest. A cancel or the caller's hanging up ends it, and a daemon that stops waits for its answer.
pub async fn apply_for(
    caller: &Caller,
    session: &Locked,
    destination: &Destination,
    force: bool,
    message: Option<&str>,
) -> Result<ApplyOutcome> {
    session.journal.record().require_job()?;
    let _running = caller.hub.tasks.token();
    let cancel = session.new_cancel_token();
    session.recover().await?;
    let options = ApplyOptions { env: &caller.client.env, destination, force, message, cancel: &cancel };
    cancelling_on(caller.connection.lines.closed(), &cancel, session::apply(&caller.hub, session, &options)).await
}

pub fn message(caller: Caller, IdParams { id }: IdParams) -> Result<CommitMessage> {
    let record = caller.hub.worker(&id)?.journal.record();
    let message = session::commit_message(&record, record.ending());
    let editor = Repo::discover(record.repo(), &caller.client.env)?.editor()?;
    Ok(CommitMessage { message, editor })
}
