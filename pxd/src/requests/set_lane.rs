//! `session.set_lane`.

use px_proto::{LaneQuote, Money, Result, SetLaneParams, Tokens};

use super::caller::Caller;
use crate::agent::Conversation;
use crate::pricing;
use px_base::clock;

pub async fn set_lane(caller: Caller, params: SetLaneParams) -> Result<LaneQuote> {
    let session = caller.hub.worker(&params.id)?.lock_at_rest().await?;
    let store = &session.services.store;
    let settings = caller.settings()?;
    let prefix = settings.prefix(params.lane);
    let mut conversation = Conversation::load_at_rest(store, &session.writer)?;
    if conversation.prefix.model.lane == params.lane {
        return Ok(LaneQuote { lost_tokens: 0, usd: Some(Money::ZERO) });
    }
    let lost_tokens =
        if conversation.transcript.is_empty() { 0 } else { conversation.size(&session.journal.record()).likely };
    let endpoint = session.journal.read(|record| record.key().map(|key| key.endpoint.clone())).unwrap_or_default();
    let price = settings.prices().at_endpoint(&endpoint).price(&prefix.model.id, clock::now());
    let usd = price.map(|price| pricing::cost(price, Tokens { miss: lost_tokens, ..Tokens::default() }));
    if !params.dry_run {
        store.save_prefix(&prefix, clock::millis())?;
        conversation.change_prefix(&session.writer, prefix)?;
    }
    Ok(LaneQuote { lost_tokens, usd })
}
