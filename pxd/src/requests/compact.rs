//! `session.compact`.

use px_proto::{CompactParams, Compacted, Error, Result};

use super::caller::Caller;
use crate::agent;

pub async fn compact(caller: Caller, params: CompactParams) -> Result<Compacted> {
    let session = caller.hub.worker(&params.id)?.lock_at_rest().await?;
    if session.journal.read(|record| record.cursor().turns == 0) {
        return Err(Error::usage("there is nothing to compact yet").hint("it is for long conversations"));
    }
    let settings = caller.settings()?;
    let credentials = caller.credentials(&settings)?;
    let compacted = async {
        let work = session.open_work(settings, &credentials, &session.new_cancel_token()).await?;
        agent::compact_now(&work, params.focus.as_deref().filter(|focus| !focus.trim().is_empty())).await
    };
    let compacted = compacted.await;
    session.close_workdir(&caller.client.env).await?;
    Ok(compacted?)
}
