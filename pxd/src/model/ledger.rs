//! Reports on what was spent, and on how the cache did.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use px_proto::{
    Audit, CacheReport, Call, CallsParams, CostGroup, CostSummary, Error, ErrorKind, Grouping, Money, Purpose, Result,
    SummaryParams, Tokens, Totals, UnixMillis,
};
use serde::{Deserialize, Serialize};

use crate::deepseek::{self, Endpoint};
use crate::pricing::Prices;
use crate::state::Record;
use crate::store::{Scope, Store};
use px_base::clock;

pub fn summary(store: &Store, params: &SummaryParams) -> Result<CostSummary> {
    let since = params.since.unwrap_or(UnixMillis::MIN);
    let groups = match params.by {
        None => Vec::new(),
        Some(Grouping::Day) => by_day(store.grouped_totals(since, Grouping::Day)?, &TimeZone::system()),
        Some(by) => store.grouped_totals(since, by)?,
    };
    Ok(CostSummary { totals: store.totals(Scope::Since(since))?, groups })
}

fn by_day(quarter_hours: Vec<CostGroup>, zone: &TimeZone) -> Vec<CostGroup> {
    let mut days = BTreeMap::<String, Totals>::new();
    for CostGroup { key, totals } in quarter_hours {
        let start = key.parse().ok().and_then(|millis| Timestamp::from_millisecond(millis).ok()).unwrap_or_default();
        let day = days.entry(zone.to_datetime(start).date().to_string()).or_default();
        day.calls += totals.calls;
        day.unpriced_calls += totals.unpriced_calls;
        day.usd += totals.usd;
        day.tokens += totals.tokens;
        day.saved_usd += totals.saved_usd;
    }
    days.into_iter().map(|(key, totals)| CostGroup { key, totals }).collect()
}

pub fn cache_report(store: &Store, record: &Record) -> Result<CacheReport> {
    let totals = store.totals(Scope::bill(record))?;
    let mut turns = store.calls(&CallsParams { id: Some(record.id().clone()), ..CallsParams::default() })?;
    let whose = record.role().winner().unwrap_or(record.id());
    turns.retain(|call| {
        matches!(call.purpose, Purpose::Turn | Purpose::Compact)
            && call.outcome == "ok"
            && call.session.as_ref() == Some(whose)
    });
    Ok(CacheReport { id: record.id().clone(), hit_rate: totals.tokens.hit_rate(), totals, turns })
}

/// The account's balance at a point in the ledger.
#[derive(Serialize, Deserialize)]
struct Reading {
    at: UnixMillis,
    row: u64,
    balances: Vec<(String, f64)>,
}

fn reading_name(endpoint: &Endpoint) -> String {
    format!("balance {}", endpoint.fingerprint())
}

async fn read_balance(store: &Store, endpoint: &Endpoint) -> Result<Reading> {
    let row = store.last_settled_row()?;
    let balances = deepseek::balance(endpoint).await.map_err(|failure| failure.error)?;
    Ok(Reading {
        at: clock::millis(),
        row,
        balances: balances.into_iter().map(|one| (one.currency, one.total)).collect(),
    })
}

/// Gives a key's first audit something to compare with. Many endpoints have no balance, which is fine.
pub async fn note_first_balance(store: &Store, endpoint: &Endpoint) {
    let name = reading_name(endpoint);
    if matches!(store.fact::<Reading>(&name), Ok(None))
        && let Ok(reading) = read_balance(store, endpoint).await
        && let Err(error) = store.set_fact(&name, &reading)
    {
        tracing::warn!(%error, "the balance was not noted");
    }
}

pub async fn audit(store: &Store, endpoint: &Endpoint, prices: &Prices) -> Result<Audit> {
    let before: Option<Reading> = store.fact(&reading_name(endpoint))?;
    let now = read_balance(store, endpoint).await?;
    let fall = |(currency, total): &(String, f64)| {
        let (_, earlier) = before.as_ref()?.balances.iter().find(|(known, _)| known == currency)?;
        Some(((earlier - total) * 100.0).round() / 100.0)
    };
    // An account can hold both currencies. The one in use is the one that moved, or else the one with money in it.
    let in_use = now.balances.iter().rev().max_by_key(|one| (fall(one).is_some_and(|fall| fall != 0.0), one.1 > 0.0));
    let balance = in_use.ok_or_else(|| Error::new(ErrorKind::Provider, "the endpoint reports no balance"))?;
    let mut audit =
        Audit { currency: balance.0.clone(), balance: balance.1, balance_spent: fall(balance), ..Audit::default() };
    audit.notes.push("The balance covers the whole account, with every key and program, and only to the cent.".into());
    if let Some(before) = &before {
        let mut calls = store.calls_with_key(&endpoint.fingerprint(), before.row)?;
        calls.retain(|call| call.row <= now.row);
        let costs: Vec<_> = calls.iter().filter_map(|call| cost_in(&audit.currency, call, prices)).collect();
        audit.unpriced_calls = (calls.len() - costs.len()) as u64;
        audit.since = Some(before.at);
        // `sum` gives -0.0 for no calls.
        audit.ledger_spent = Some(costs.iter().fold(0.0, |sum, cost| sum + cost));
    }
    if audit.balance_spent.is_some_and(|spent| spent < 0.0) {
        audit.notes.push("The balance rose: the account was topped up, so the two cannot be compared.".into());
    }
    store.set_fact(&reading_name(endpoint), &now)?;
    Ok(audit)
}

fn cost_in(currency: &str, call: &Call, prices: &Prices) -> Option<f64> {
    match currency {
        "USD" => call.usd.map(f64::from),
        _ if call.usd == Some(Money::ZERO) => Some(0.0),
        "CNY" => {
            let tokens = Tokens { hit: call.hit?, miss: call.miss?, output: call.output? };
            let model = call.served_model.as_ref().unwrap_or(&call.model);
            prices.cny(model, Timestamp::from_millisecond(call.at).ok()?, tokens)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_are_local_even_at_an_odd_offset() {
        let group = |at: &str| CostGroup {
            key: at.parse::<Timestamp>().unwrap().as_millisecond().to_string(),
            totals: Totals { calls: 1, ..Totals::default() },
        };
        let nepal = TimeZone::fixed(jiff::tz::Offset::from_seconds(5 * 3600 + 45 * 60).unwrap());
        let days = by_day(["2027-01-04T18:00Z", "2027-01-04T18:15Z", "2027-01-05T03:00Z"].map(group).into(), &nepal);
        let calls: Vec<_> = days.iter().map(|day| (day.key.as_str(), day.totals.calls)).collect();
        assert_eq!(calls, [("2027-01-04", 1), ("2027-01-05", 2)]);
    }
}
