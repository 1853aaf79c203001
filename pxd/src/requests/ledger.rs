//! `ledger.summary`, `ledger.calls` and `ledger.audit`.

use px_proto::{Audit, Calls, CallsParams, CostSummary, Nothing, Result, SummaryParams};

use super::caller::Caller;
use crate::model::ledger;

pub fn summary(caller: Caller, params: SummaryParams) -> Result<CostSummary> {
    ledger::summary(&caller.hub.services.store, &params)
}

pub fn calls(caller: Caller, params: CallsParams) -> Result<Calls> {
    let store = &caller.hub.services.store;
    let id = params.id.as_ref().map(|id| store.resolve(id)).transpose()?;
    let limit = Some(params.limit.unwrap_or(1_000).min(10_000));
    Ok(Calls { calls: store.calls(&CallsParams { id, limit, ..params })? })
}

pub async fn audit(caller: Caller, _: Nothing) -> Result<Audit> {
    let settings = caller.settings()?;
    ledger::audit(&caller.hub.services.store, &caller.credentials(&settings)?.endpoint, &settings.prices()).await
}
