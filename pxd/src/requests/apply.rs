//! `worktree.apply`.

use px_proto::{Applied, ApplyParams, Result};

use super::caller::Caller;
use crate::session;

pub async fn apply(Caller { hub, client, .. }: Caller, params: ApplyParams) -> Result<Applied> {
    let session = hub.worker(&params.id)?.lock_at_rest().await?;
    session::apply(&hub, &session, &client.env, params.force).await
}
