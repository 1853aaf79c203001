//! Gets a usable reply out of the model, through outages and bad replies.

use std::time::Duration;

use parking_lot::Mutex;
use px_proto::{Error, ErrorKind, Event, ExcessMiss, Purpose, Result, Tokens, Usage};

use super::{Stop, StopReason, Work};
use crate::base::clock;
use crate::deepseek::{self, Delta, Failure, FailureKind, Flaw, Reply};
use crate::model::meter::{Order, Payer, Receipt};
use crate::pricing;
use crate::prompt::{self, Prefix, Sampling, Sent, Transcript};

/// A watched session gives up after this many retries. A detached one waits the outage out.
const RETRIES: u32 = 5;
const FLAW_RETRIES: u32 = 3;
/// Streamed text is logged in pieces this far apart, and not a row for each token.
const FLUSH_EVERY: Duration = Duration::from_millis(40);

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

/// The reply has no flaw, except that the output cap may have cut its last call short:
/// asking again would only cut it again. A summary comes as it is: compaction counts its own attempts.
pub async fn ask(work: &Work, request: Request<'_>) -> Result<Answered, Stop> {
    let Request { purpose, prefix, transcript, prompt_bound, sampling } = request;
    let (settings, endpoint) = (&work.settings, &work.endpoint);
    let mut order = Order { settings, endpoint, payer: None, purpose, prefix, transcript, prompt_bound, sampling };
    let (mut failures, mut flaws) = (0, 0);
    loop {
        order.payer = Some(work.journal.read(|record| Payer {
            session: record.id.clone(),
            account: record.account().clone(),
            repo: record.repo.clone(),
            turn: record.cursor.turns + u32::from(purpose != Purpose::Consult),
            budget: record.budget,
        }));
        let receipt = Stop::unless_cancelled(&work.cancel, stream(work, &order)).await??;
        let excess = account_for(work, &order, &receipt)?;
        let (cause, delay) = match receipt.attempt.reply {
            Ok(reply) => match reply.flaw().filter(|flaw| !(*flaw == Flaw::CutArguments && reply.truncated)) {
                None => {
                    let unexplained = excess.is_some_and(|excess| excess.cause == px_proto::MissCause::Server);
                    let full_miss = unexplained && receipt.tokens.is_some_and(|tokens| tokens.hit == 0);
                    return Ok(Answered { reply, full_miss });
                }
                Some(_) if purpose == Purpose::Compact => return Ok(Answered { reply, full_miss: false }),
                Some(flaw) if flaws == FLAW_RETRIES => return Err(unusable(&flaw)),
                Some(flaw) => {
                    flaws += 1;
                    // At temperature 0 the same request would get the same reply.
                    order.sampling.temperature = 1.0;
                    (flaw.to_string(), Duration::ZERO)
                }
            },
            Err(failure) => {
                failures += 1;
                (failure.error.message.clone(), retry_delay(work, failure, failures)?)
            }
        };
        tracing::warn!(session = %work.journal.id, cause, "asking again");
        work.journal.emit(Event::Retry { attempt: failures + flaws, cause, delay_ms: delay.as_millis() as u64 })?;
        Stop::unless_cancelled(&work.cancel, tokio::time::sleep(delay)).await?;
        if purpose == Purpose::Turn {
            work.keep_off_peak()?;
        }
    }
}

/// Makes one attempt, logging a turn's text as it arrives.
async fn stream(work: &Work, order: &Order<'_>) -> Result<Receipt, Stop> {
    let unlogged = Mutex::new((String::new(), String::new()));
    let flush = || -> Result<()> {
        let (thought, text) = std::mem::take(&mut *unlogged.lock());
        if !thought.is_empty() {
            work.journal.emit(Event::Thought { text: thought })?;
        }
        if !text.is_empty() {
            work.journal.emit(Event::Text { text })?;
        }
        Ok(())
    };
    let mut sending = std::pin::pin!(work.services.meter.send(order, |delta| match delta {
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
fn account_for(work: &Work, order: &Order<'_>, receipt: &Receipt) -> Result<Option<ExcessMiss>> {
    let (store, attempt) = (&work.services.store, &receipt.attempt);
    if attempt.reply.as_ref().is_err_and(|failure| !failure.maybe_billed) {
        return Ok(None);
    }
    let (before, epoch) = work.journal.read(|record| (record.sent.clone(), record.epoch));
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
    let totals = work.journal.read(|record| store.totals(record.bill()))?;
    work.journal.commit(|change| {
        change.sent = sent.or(change.sent.take());
        if change.waiting.is_some() {
            change.set_state(px_proto::State::Running, None);
        }
        let turn = change.cursor.turns + u32::from(order.purpose != Purpose::Consult);
        change.emit(Event::Usage(Usage {
            turn,
            purpose: order.purpose,
            tokens: receipt.tokens,
            usd: receipt.cost,
            band: receipt.band,
            excess_miss,
            session_tokens: totals.tokens,
            session_usd: totals.usd,
        }));
    })?;
    Ok(excess_miss)
}

/// How long to wait before trying again, if that is worth doing.
fn retry_delay(work: &Work, failure: Failure, failures: u32) -> Result<Duration, Stop> {
    let delay = deepseek::backoff(failures, failure.retry_after);
    match failure.kind {
        FailureKind::Key | FailureKind::Balance => Err(StopReason::Account.because(failure.error)),
        FailureKind::Overflow => Err(StopReason::Context.because(failure.error)),
        FailureKind::Rejected => {
            let (id, turns) = (&work.journal.id, work.journal.read(|record| record.cursor.turns));
            let hint = format!(
                "`pxctl rewind {id} {turns}` drops the last reply and its tool output; with {}, only what you said since",
                turns + 1
            );
            Err(StopReason::Provider.because(if turns > 0 { failure.error.hint(hint) } else { failure.error }))
        }
        _ if failures <= RETRIES => Ok(delay),
        _ if work.journal.read(|record| record.job.detached) => {
            let until = clock::millis() + delay.as_millis() as i64;
            let message = format!("waiting out an outage: {}", failure.error.message);
            work.journal.set_waiting("outage", message, Some(until))?;
            Ok(delay)
        }
        _ => Err(StopReason::Provider.because(failure.error)),
    }
}

fn unusable(flaw: &Flaw) -> Stop {
    let error =
        Error::new(ErrorKind::Provider, format!("the model gave {} unusable replies in a row", FLAW_RETRIES + 1));
    StopReason::Provider
        .because(error.detail(flaw).hint("go on with `pxctl send`, in other words or with a smaller step"))
}
