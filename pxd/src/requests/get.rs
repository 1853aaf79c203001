//! `session.get`.

use px_proto::{IdParams, Result, Session};

use super::caller::Caller;
use crate::session;

pub async fn get(Caller { hub, client, .. }: Caller, IdParams { id }: IdParams) -> Result<Session> {
    hub.worker(&id)?.drop_stale_verdict(&client.env).await;
    session::view(&hub, &*hub.session(&id)?)
}
