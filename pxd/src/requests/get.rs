//! `session.get`.

use px_proto::{IdParams, Result, Session};

use super::caller::Caller;
use crate::session;
use px_workspace::task::blocking;

pub async fn get(Caller { hub, client, .. }: Caller, IdParams { id }: IdParams) -> Result<Session> {
    hub.worker(&id)?.drop_stale_verdict(&client.env).await;
    let mut job = session::view(&hub, &*hub.session(&id)?)?;
    blocking(move || {
        session::add_merges(&hub, &client.env, std::slice::from_mut(&mut job));
        Ok(job)
    })
    .await
}
