//! Finds out whether an endpoint caches prompts before a run counts on it, and warms Zone A in passing.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use px_proto::{Canary, Error, Purpose};
use tokio::sync::watch;

use crate::config::settings::Settings;
use crate::deepseek::{self, Endpoint, FailureKind};
use crate::model::ledger;
use crate::model::meter::{Meter, Order};
use crate::pricing::Usage;
use crate::prompt::{Message, Sampling, Transcript};
use crate::state::{Stop, StopReason};
use crate::store::Store;
use px_base::clock;

/// The pauses before each further try, as the cache takes seconds to build.
const PAUSES_MS: [u64; 6] = [0, 500, 1_000, 2_000, 3_000, 3_500];
const RETRIES: u32 = 2;
/// A service that is this slow is not worth holding a run for.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Canaries {
    store: Store,
    meter: Arc<Meter>,
    by_endpoint: Mutex<HashMap<String, watch::Receiver<Finding>>>,
    latest: Mutex<Option<String>>,
}

#[derive(Clone, Default)]
pub struct Finding {
    pub status: Canary,
    /// Why the endpoint was unreachable.
    pub cause: Option<Stop>,
    ended: Option<Instant>,
}

impl Canaries {
    pub fn new(store: Store, meter: Arc<Meter>) -> Self {
        Self { store, meter, by_endpoint: Mutex::default(), latest: Mutex::default() }
    }

    pub fn status(&self, endpoint: Option<&Endpoint>) -> Canary {
        let fingerprint = endpoint.map(Endpoint::fingerprint).or_else(|| self.latest.lock().clone());
        let finding = fingerprint.and_then(|fingerprint| self.by_endpoint.lock().get(&fingerprint).cloned());
        finding.map(|finding| finding.borrow().status).unwrap_or_default()
    }

    /// Probes an endpoint that has not been probed, or that was found wanting before `stale`.
    pub fn start(&self, settings: &Settings, endpoint: &Endpoint, stale: Option<Instant>) -> watch::Receiver<Finding> {
        let mut all = self.by_endpoint.lock();
        let holds = |finding: &Finding| {
            !matches!(finding.status, Canary::Dead | Canary::Unreachable) || stale.is_none() || finding.ended > stale
        };
        if let Some(known) = all.get(&endpoint.fingerprint()).filter(|known| holds(&known.borrow())) {
            return known.clone();
        }
        let (sender, receiver) = watch::channel(Finding::default());
        all.insert(endpoint.fingerprint(), receiver.clone());
        *self.latest.lock() = Some(endpoint.fingerprint());
        let store = self.store.clone();
        let meter = self.meter.clone();
        let settings = settings.clone();
        let endpoint = endpoint.clone();
        tokio::spawn(async move {
            let slow =
                || Stop::new(StopReason::Provider, "the endpoint did not answer within a minute", "try again later");
            let probed = tokio::time::timeout(PATIENCE, probe(&store, &meter, &settings, &endpoint)).await;
            let (status, cause) = match probed.unwrap_or_else(|_| Err(slow())) {
                Ok(status) => (status, None),
                Err(stop) => (Canary::Unreachable, Some(stop)),
            };
            tracing::info!(endpoint = endpoint.url(), %status, "canary");
            sender.send_replace(Finding { status, cause, ended: Some(Instant::now()) });
            if status == Canary::Ok {
                ledger::note_first_balance(&store, &endpoint).await;
            }
        });
        receiver
    }

    /// What is known of the endpoint. A bad finding from before `stale` is checked again.
    pub async fn finding(&self, settings: &Settings, endpoint: &Endpoint, stale: Instant) -> Finding {
        let mut finding = self.start(settings, endpoint, Some(stale));
        finding.wait_for(|finding| finding.ended.is_some()).await.map(|finding| finding.clone()).unwrap_or_default()
    }
}

pub fn dead_cache(endpoint: &Endpoint) -> Error {
    Error::new(px_proto::ErrorKind::Cache, format!("the prefix cache at {} is dead", endpoint.url()))
        .detail("the same prompt was sent for ten seconds and never hit, so a run would cost many times the usual")
        .hint("try again later, or set `canary = \"warn\"` in config.toml to run anyway")
}

async fn probe(store: &Store, meter: &Meter, settings: &Settings, endpoint: &Endpoint) -> Result<Canary, Stop> {
    let prefix = settings.prefix(settings.lane());
    store.save_prefix(&prefix, clock::millis())?;
    let transcript = Transcript::of([Message::user("Hi")])?;
    let sampling = Sampling { max_tokens: 1, temperature: 0.0 };
    let order = Order::own(settings, endpoint, Purpose::Canary, &prefix, &transcript, sampling);
    usage(meter, &order).await?;
    for pause in PAUSES_MS {
        tokio::time::sleep(Duration::from_millis(pause)).await;
        match usage(meter, &order).await?.and_then(|usage| usage.hit) {
            None => return Ok(Canary::Unknown),
            Some(0) => {}
            Some(_) => return Ok(Canary::Ok),
        }
    }
    Ok(Canary::Dead)
}

async fn usage(meter: &Meter, order: &Order<'_>) -> Result<Option<Usage>, Stop> {
    let mut failures = 0;
    loop {
        let attempt = meter.send(order, |_| {}).await?.attempt;
        let Err(failure) = attempt.reply else { return Ok(attempt.usage) };
        failures += 1;
        match failure.kind {
            FailureKind::Key | FailureKind::Balance => return Err(StopReason::Account.because(failure.error)),
            FailureKind::RateLimited | FailureKind::Unavailable if failures <= RETRIES => {
                tokio::time::sleep(deepseek::backoff(failures, failure.retry_after)).await;
            }
            _ => return Err(StopReason::Provider.because(failure.error)),
        }
    }
}
