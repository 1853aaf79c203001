//! Every request goes through here: its worst case is reserved first, and its cost recorded after.

use std::path::PathBuf;

use jiff::Timestamp;
use parking_lot::Mutex;
use px_proto::{Band, Error, ErrorKind, Money, Price, Purpose, Result, SessionId, Tokens};
use tokio::sync::watch;

use crate::config::settings::Settings;
use crate::deepseek::{self, Attempt, Delta, Endpoint, FailureKind, Throttle};
use crate::pricing::{self, Prices};
use crate::prompt::{self, Prefix, Sampling, Transcript};
use crate::state::{Stop, StopReason};
use crate::store::{NewCall, Scope, Settlement, Store};
use px_base::clock;

/// A reply may be capped this low to fit a budget, and no lower.
const MIN_OUTPUT: u64 = 2_048;

pub struct Meter {
    store: Store,
    throttle: Throttle,
    /// Held from reading the budgets to writing the reservation.
    reserving: Mutex<()>,
    /// Outcomes that the disk would not take yet. No request is sent until it has.
    unwritten: Mutex<Vec<(u64, Settlement)>>,
    settled: watch::Sender<()>,
}

/// A request to be paid for.
pub struct Order<'a> {
    pub settings: &'a Settings,
    pub endpoint: &'a Endpoint,
    /// None for the daemon's own requests, which only the daily budget limits.
    pub payer: Option<Payer>,
    pub purpose: Purpose,
    pub prefix: &'a Prefix,
    pub transcript: &'a Transcript,
    /// The most tokens that the prompt can be.
    pub prompt_bound: u64,
    pub sampling: Sampling,
}

/// The session that a request is charged to.
pub struct Payer {
    pub session: SessionId,
    /// The session whose budget pays: the parent, for a child.
    pub account: SessionId,
    pub repo: PathBuf,
    pub turn: u32,
    pub budget: Money,
}

/// An attempt, and what it was charged.
pub struct Receipt {
    pub row: u64,
    pub attempt: Attempt,
    pub band: Band,
    pub price: Option<Price>,
    pub tokens: Option<Tokens>,
    pub cost: Option<Money>,
}

/// A ledger row that awaits its outcome. If the request is dropped, it keeps its reservation.
struct Reservation<'a> {
    meter: &'a Meter,
    row: u64,
    at: Timestamp,
    max_tokens: u64,
    open: bool,
}

impl Meter {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            throttle: Throttle::default(),
            reserving: Mutex::default(),
            unwritten: Mutex::default(),
            settled: watch::Sender::new(()),
        }
    }

    /// Closes the rows of requests that an earlier daemon had in flight. They keep their reservations.
    pub fn close_interrupted(&self) -> Result<()> {
        for row in self.store.pending_rows()? {
            // On a full disk the daemon must still start, to say so.
            if let Err(error) = self.record(row, Settlement { outcome: "interrupted", ..Settlement::default() }) {
                tracing::warn!(row, %error, "a ledger row stays pending for now");
            }
        }
        Ok(())
    }

    /// Makes one attempt. Drop the future to cancel it.
    pub async fn send(&self, order: &Order<'_>, on_delta: impl FnMut(Delta<'_>) + Send) -> Result<Receipt, Stop> {
        let prices = order.settings.prices().at_endpoint(order.endpoint.url());
        let mut settled = self.settled.subscribe();
        let (_permit, reservation) = loop {
            let permit = self.throttle.admit().await;
            if let Some(reservation) = self.reserve(order, &prices)? {
                break (permit, reservation);
            }
            drop(permit);
            // The sender is ours, so the channel cannot close.
            let _ = settled.changed().await;
        };
        let sampling = Sampling { max_tokens: reservation.max_tokens, ..order.sampling };
        let body = match prompt::request(order.prefix, order.transcript, sampling) {
            Ok(body) => body,
            Err(error) => {
                reservation.settle(unbilled())?;
                return Err(error.into());
            }
        };
        let attempt =
            deepseek::complete(order.endpoint, body, order.settings.deadlines(order.endpoint), on_delta).await;
        match &attempt.reply {
            Ok(_) => self.throttle.succeeded(),
            Err(failure) if failure.kind == FailureKind::RateLimited => {
                self.throttle.rate_limited(deepseek::backoff(1, failure.retry_after));
            }
            Err(_) => {}
        }
        let (row, at) = (reservation.row, reservation.at);
        let end = settlement(&attempt, &order.prefix.model.id, &prices, at);
        let (price, cost) = (end.price, end.cost);
        reservation.settle(end)?;
        let tokens = attempt.usage.and_then(tokens);
        Ok(Receipt { row, attempt, band: prices.band(at), price, tokens, cost })
    }

    /// None when the request would fit but for the reservations of others.
    fn reserve(&self, order: &Order<'_>, prices: &Prices) -> Result<Option<Reservation<'_>>, Stop> {
        let (at, model) = (clock::now(), &order.prefix.model);
        let price = prices.price(&model.id, at).unwrap_or_else(|| prices.dearest(at));
        let worst = |output| pricing::cost(price, Tokens { hit: 0, miss: order.prompt_bound, output });
        let mut max_tokens = order.sampling.max_tokens;
        let least = max_tokens.min(MIN_OUTPUT);

        let payer = order.payer.as_ref();
        let own = payer.map(|payer| (Scope::Account(&payer.account), payer.budget));
        let daily = order.settings.daily_budget.map(|limit| (Scope::Since(start_of_day(at)), limit));
        let _reserving = self.reserving.lock();
        self.write_outcomes()?;
        let mut blocked = false;
        for (scope, limit) in own.into_iter().chain(daily) {
            let held = self.store.held(scope)?;
            if held.spent + worst(least) > limit {
                return Err(over_budget(scope, limit, held.spent, worst(least)));
            }
            let free = limit.saturating_sub(held.spent + held.pending);
            blocked |= worst(least) > free;
            max_tokens = max_tokens.min(affordable_output(free.saturating_sub(worst(0)), price)).max(least);
        }
        if blocked {
            return Ok(None);
        }
        let row = self.store.open_call(&NewCall {
            at: at.as_millisecond(),
            session: payer.map(|payer| &payer.session),
            account: payer.map(|payer| &payer.account),
            repo: payer.map(|payer| payer.repo.as_path()),
            turn: payer.map(|payer| payer.turn),
            purpose: order.purpose,
            lane: model.lane,
            endpoint: &order.endpoint.fingerprint(),
            model: &model.id,
            band: prices.band(at),
            reserved: worst(max_tokens),
        })?;
        Ok(Some(Reservation { meter: self, row, at, max_tokens, open: true }))
    }

    fn record(&self, row: u64, end: Settlement) -> Result<()> {
        self.unwritten.lock().push((row, end));
        let written = self.write_outcomes();
        self.settled.send_replace(());
        written
    }

    fn write_outcomes(&self) -> Result<()> {
        let mut unwritten = self.unwritten.lock();
        while let Some((row, end)) = unwritten.last() {
            self.store.settle_call(*row, end)?;
            unwritten.pop();
        }
        Ok(())
    }
}

impl<'a> Order<'a> {
    /// A request of the daemon's own.
    pub fn own(
        settings: &'a Settings,
        endpoint: &'a Endpoint,
        purpose: Purpose,
        prefix: &'a Prefix,
        transcript: &'a Transcript,
        sampling: Sampling,
    ) -> Self {
        let prompt_bound = prefix.text().len() as u64 + transcript.size_from(0).at_most;
        Self { settings, endpoint, payer: None, purpose, prefix, transcript, prompt_bound, sampling }
    }
}

impl Reservation<'_> {
    fn settle(mut self, end: Settlement) -> Result<()> {
        self.open = false;
        self.meter.record(self.row, end)
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let cancelled = Settlement { outcome: "cancelled", ..Settlement::default() };
        if self.open
            && let Err(error) = self.meter.record(self.row, cancelled)
        {
            tracing::warn!(row = self.row, %error, "a ledger row stays pending for now");
        }
    }
}

fn affordable_output(money: Money, price: Price) -> u64 {
    let tokens = (u128::from(money.nanos()) * 1_000_000).checked_div(price.output.nanos().into());
    tokens.and_then(|tokens| tokens.try_into().ok()).unwrap_or(u64::MAX)
}

fn tokens(usage: pricing::Usage) -> Option<Tokens> {
    usage.hit.map(|_| usage.tokens())
}

fn unbilled() -> Settlement {
    Settlement { outcome: "rejected", cost: Some(Money::ZERO), held: Some(Money::ZERO), ..Settlement::default() }
}

fn settlement(attempt: &Attempt, asked_for: &str, prices: &Prices, at: Timestamp) -> Settlement {
    if attempt.usage.is_none() && attempt.reply.as_ref().is_err_and(|failure| !failure.maybe_billed) {
        return unbilled();
    }
    let price = prices.charged(asked_for, attempt.model.as_deref(), at);
    let counted = attempt.usage.and_then(tokens);
    // What cannot be priced still counts against budgets: as all miss, or at the dearest price known.
    let worst = attempt.usage.map(pricing::Usage::tokens);
    let charge = attempt.usage.and_then(|usage| usage.charge);
    Settlement {
        outcome: if attempt.reply.is_ok() { "ok" } else { "cut" },
        served_model: attempt.model.clone(),
        fingerprint: attempt.fingerprint.clone(),
        hit: counted.map(|tokens| tokens.hit),
        miss: counted.map(|tokens| tokens.miss),
        output: attempt.usage.map(|usage| usage.output),
        reasoning: attempt.usage.and_then(|usage| usage.reasoning),
        price,
        cost: charge.or(price.zip(counted).map(|(price, tokens)| pricing::cost(price, tokens))),
        held: charge.or(worst.map(|tokens| pricing::cost(price.unwrap_or_else(|| prices.dearest(at)), tokens))),
    }
}

fn start_of_day(at: Timestamp) -> i64 {
    let midnight = at.to_zoned_datetime(jiff::tz::TimeZone::system()).start_of_day();
    midnight.map_or(at, |midnight| midnight.timestamp()).as_millisecond()
}

fn over_budget(scope: Scope<'_>, limit: Money, spent: Money, needed: Money) -> Stop {
    let (whose, hint) = match scope {
        Scope::Since(_) => {
            ("today's", "raise `daily_budget` in config.toml, or go on tomorrow with `pxctl send`".into())
        }
        Scope::Session(id) | Scope::Account(id) => ("the", format!("pxctl send {id} 'Go on.' --budget USD")),
    };
    let error = Error::new(ErrorKind::Other, format!("{whose} budget of {limit} does not cover another request"));
    StopReason::Budget.because(error.detail(format!("{spent} is used, and the next could cost {needed}")).hint(hint))
}
