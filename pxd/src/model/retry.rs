//! Gets a reply out of the model, through outages.

use std::time::Duration;

use parking_lot::Mutex;
use px_proto::{Band, Error, ErrorKind, Event, ExcessMiss, Purpose, Result, Tokens, Usage};
use tokio_util::sync::CancellationToken;

use super::meter::{Meter, Order, Payer, Receipt};
use crate::config::settings::Settings;
use crate::deepseek::{self, Delta, Endpoint, Failure, FailureKind, Reply};
use crate::pricing;
use crate::prompt::{self, Prefix, Sampling, Sent, Transcript};
use crate::state::{Record, Stop, StopReason, Wait};
use crate::store::{Scope, Store, Writer};
use px_base::clock;

/// A watched session gives up after this many retries. A detached one waits the outage out.
const RETRIES: u32 = 5;
/// Streamed text is logged in pieces this far apart, and not a row for each token.
const FLUSH_EVERY: Duration = Duration::from_millis(40);

/// A session's way to the model. Each request is paid from its budget and shows in its log.
pub struct ModelClient<'a> {
    pub meter: &'a Meter,
    pub store: &'a Store,
    pub journal: &'a Writer,
    pub settings: &'a Settings,
    pub endpoint: &'a Endpoint,
    pub cancel: &'a CancellationToken,
}

pub struct Request<'a> {
    pub purpose: Purpose,
    pub prefix: &'a Prefix,
    pub transcript: &'a Transcript,
    pub prompt_bound: u64,
    pub sampling: Sampling,
}

pub struct Answered {
    pub reply: Reply,
    /// The whole prompt missed, and nothing on px's side explains it.
    pub full_miss: bool,
}

/// The context window of the session's model, in tokens.
pub fn window(settings: &Settings, record: &Record) -> u64 {
    settings.window(record.cursor().model.lane).min(record.cursor().window.unwrap_or(u64::MAX))
}

impl ModelClient<'_> {
    /// The reply may have a flaw. That is for the caller to answer, as the same request would bring it again.
    pub async fn ask(&self, request: Request<'_>) -> Result<Answered, Stop> {
        let Request { purpose, prefix, transcript, prompt_bound, sampling } = request;
        let (settings, endpoint) = (self.settings, self.endpoint);
        let mut order = Order { settings, endpoint, payer: None, purpose, prefix, transcript, prompt_bound, sampling };
        let mut failures = 0;
        loop {
            order.payer = Some(self.journal.read(|record| Payer {
                session: record.id().clone(),
                account: record.account().clone(),
                repo: record.shown_repo().into(),
                turn: record.cursor().turns + u32::from(!is_aside(purpose)),
                budget: record.limits().budget,
            }));
            let receipt = Stop::unless_cancelled(self.cancel, self.stream(&order)).await??;
            let excess = self.account_for(&order, &receipt)?;
            let failure = match receipt.attempt.reply {
                Ok(reply) => {
                    let unexplained = excess.is_some_and(|excess| excess.cause == px_proto::MissCause::Server);
                    let full_miss = unexplained && receipt.tokens.is_some_and(|tokens| tokens.hit == 0);
                    return Ok(Answered { reply, full_miss });
                }
                // A pass does not wait out an outage for an opinion.
                Err(failure) if purpose == Purpose::Opinion && failures > 0 => {
                    return Err(StopReason::Provider.because(failure.error));
                }
                Err(failure) => failure,
            };
            failures += 1;
            let cause = failure.error.message.clone();
            let delay = self.retry_delay(failure, failures)?;
            tracing::warn!(session = %self.journal.id, cause, "asking again");
            self.journal.emit(Event::Retry { attempt: failures, cause, delay_ms: delay.as_millis() as u64 })?;
            Stop::unless_cancelled(self.cancel, tokio::time::sleep(delay)).await?;
            if purpose == Purpose::Turn {
                self.keep_off_peak()?;
            }
        }
    }

    /// Makes one attempt, logging a turn's text as it arrives.
    async fn stream(&self, order: &Order<'_>) -> Result<Receipt, Stop> {
        let unlogged = Mutex::new((String::new(), String::new()));
        let flush = || -> Result<()> {
            let (thought, text) = std::mem::take(&mut *unlogged.lock());
            if !thought.is_empty() {
                self.journal.emit(Event::Thought { text: thought })?;
            }
            if !text.is_empty() {
                self.journal.emit(Event::Text { text })?;
            }
            Ok(())
        };
        let mut sending = std::pin::pin!(self.meter.send(order, |delta| match delta {
            _ if order.purpose != Purpose::Turn => {}
            Delta::Thought(text) => unlogged.lock().0 += text,
            Delta::Text(text) => unlogged.lock().1 += text,
        }));
        loop {
            let receipt = tokio::time::timeout(FLUSH_EVERY, &mut sending).await;
            flush()?;
            if let Ok(receipt) = receipt {
                return receipt;
            }
        }
    }

    /// Publishes what an attempt cost. For a turn, it also checks the miss against the request before.
    fn account_for(&self, order: &Order<'_>, receipt: &Receipt) -> Result<Option<ExcessMiss>> {
        let (store, attempt) = (self.store, &receipt.attempt);
        if attempt.reply.as_ref().is_err_and(|failure| !failure.maybe_billed) {
            return Ok(None);
        }
        let (before, epoch) = self.journal.read(|record| (record.sent().cloned(), record.epoch()));
        let sent = attempt.usage.filter(|_| order.purpose == Purpose::Turn).map(|usage| {
            let mut sent = Sent::new(order.prefix, epoch, order.transcript.len(), clock::millis());
            (sent.prompt_tokens, sent.served_by) = (usage.prompt, (attempt.model.clone(), attempt.fingerprint.clone()));
            sent
        });
        let excess_miss = sent.as_ref().zip(before).zip(receipt.tokens).and_then(|((sent, before), counted)| {
            let (tokens, cause) = prompt::excess_miss(&before, sent, counted.hit)?;
            let cost = |price, hit, miss| pricing::cost(price, Tokens { hit, miss, output: 0 });
            let usd = receipt.price.map(|price| cost(price, 0, tokens).saturating_sub(cost(price, tokens, 0)));
            Some(ExcessMiss { tokens, cause, usd })
        });
        if let Some(excess) = &excess_miss {
            store.note_excess(receipt.row, excess)?;
        }
        let totals = self.journal.read(|record| store.totals(Scope::bill(record)))?;
        self.journal.commit(|record| {
            if let Some(sent) = sent {
                record.note_sent(sent);
            }
            let turn = record.cursor().turns + u32::from(!is_aside(order.purpose));
            record.set_wait(None).and(Event::Usage(Usage {
                turn,
                purpose: order.purpose,
                tokens: receipt.tokens,
                usd: receipt.cost,
                band: receipt.band,
                excess_miss,
                session_tokens: totals.tokens,
                session_usd: totals.usd,
                window: window(self.settings, record),
            }))
        })?;
        Ok(excess_miss)
    }

    /// How long to wait before trying again, if that is worth doing.
    fn retry_delay(&self, failure: Failure, failures: u32) -> Result<Duration, Stop> {
        let delay = deepseek::backoff(failures, failure.retry_after);
        match failure.kind {
            FailureKind::Key | FailureKind::Balance => Err(StopReason::Account.because(failure.error)),
            FailureKind::Overflow => Err(StopReason::Context.because(failure.error)),
            FailureKind::Rejected => {
                let (id, turns) = (&self.journal.id, self.journal.read(|record| record.cursor().turns));
                let advice = failure.error.hint.as_deref().unwrap_or_default();
                let hint = format!(
                    "{advice}. `pxctl rewind {id} {turns}` drops the last reply and its tool output; with {}, only what you said since",
                    turns + 1
                );
                Err(StopReason::Provider.because(if turns > 0 { failure.error.hint(hint) } else { failure.error }))
            }
            _ if failures <= RETRIES => Ok(delay),
            _ if self.journal.read(|record| record.options().detached) => {
                let until = clock::millis() + delay.as_millis() as i64;
                self.journal.set_wait(Some(Wait::Outage { cause: failure.error.message, until }))?;
                Ok(delay)
            }
            _ => Err(StopReason::Provider.because(failure.error)),
        }
    }

    /// Pauses an off-peak job that is about to pay peak prices.
    pub fn keep_off_peak(&self) -> Result<(), Stop> {
        if self.journal.read(|record| record.options().off_peak)
            && self.settings.prices().band(clock::now()) == Band::Peak
        {
            return Err(StopReason::Peak.because(Error::new(ErrorKind::Other, "peak hours have begun")));
        }
        Ok(())
    }
}

/// Whether the call is made during a turn's tools, and so belongs to that turn and not to the next.
fn is_aside(purpose: Purpose) -> bool {
    matches!(purpose, Purpose::Consult | Purpose::Opinion)
}
