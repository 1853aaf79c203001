//! The spend and cache views. The numbers are pxd's, and the words those of `pxctl cost` and `pxctl cache`.

use std::collections::BTreeMap;

use jiff::{Span, ZonedDateTime};
use px_client::Client;
use px_proto::method::{LedgerSummary, PrefixReport};
use px_proto::{
    Call, Context, CostGroup, ErrorKind, Grouping, IdParams, Purpose, Result, SummaryParams, Tokens, Totals,
};
use px_ui::render::{cache, count, hit_rate, plural, price, spend};
use serde::Serialize;

const DAYS: i64 = 30;

#[derive(Serialize)]
pub struct Spending {
    total: Figures,
    days: Vec<Bar>,
    /// Each repository's path with its figures, the dearest first.
    repos: Vec<(String, Figures)>,
}

#[derive(Serialize)]
pub struct CacheUse {
    total: Figures,
    turns: Vec<Bar>,
    /// For each request that paid again for what was sent before: its label, and the price and the cause.
    misses: Vec<(String, String)>,
}

#[derive(Serialize)]
struct Figures {
    spent: String,
    saved: String,
    hit_rate: String,
    calls: u64,
}

#[derive(Serialize)]
struct Bar {
    label: String,
    /// The heights of its parts, from the bottom up.
    parts: Vec<f64>,
    text: String,
}

/// What `pxctl cost --since 30d` counts. The browser's clock and time zone have no say.
pub async fn spending(client: &Client) -> Result<Spending> {
    let now = ZonedDateTime::now();
    let start = now.checked_sub(Span::new().days(DAYS)).context(ErrorKind::Other, "the clock is wrong")?;
    let since = Some(start.timestamp().as_millisecond());
    let summary = |by| client.call::<LedgerSummary>(SummaryParams { since, by: Some(by) });
    let by_day = summary(Grouping::Day).await?;
    let mut repos = summary(Grouping::Repo).await?.groups;
    repos.sort_by_key(|repo| std::cmp::Reverse(repo.totals.usd));

    let dates = start.date().series(Span::new().days(1)).take_while(|date| *date <= now.date());
    let mut days: BTreeMap<String, Totals> = dates.map(|date| (date.to_string(), Totals::default())).collect();
    days.extend(by_day.groups.into_iter().map(|CostGroup { key, totals }| (key, totals)));
    Ok(Spending {
        total: figures(&by_day.totals),
        days: days.into_iter().map(|(date, totals)| day_bar(date, &totals)).collect(),
        repos: repos.into_iter().map(|repo| (repo.key, figures(&repo.totals))).collect(),
    })
}

pub async fn cache_use(client: &Client, params: IdParams) -> Result<CacheUse> {
    let report = client.call::<PrefixReport>(params).await?;
    let miss = |call: &Call| Some((label(call), cache::excess(call.excess_miss?)));
    Ok(CacheUse {
        total: figures(&report.totals),
        turns: report.turns.iter().map(turn_bar).collect(),
        misses: report.turns.iter().filter_map(miss).collect(),
    })
}

fn figures(totals: &Totals) -> Figures {
    Figures {
        spent: spend(totals.usd, totals.unpriced_calls),
        saved: totals.saved_usd.to_string(),
        hit_rate: hit_rate(totals.tokens),
        calls: totals.calls,
    }
}

fn day_bar(date: String, totals: &Totals) -> Bar {
    let Figures { spent, hit_rate, calls, .. } = figures(totals);
    let text = match calls {
        0 => "nothing".into(),
        _ => format!("{spent} for {}, {hit_rate} cached", plural(calls, "request")),
    };
    Bar { label: date, parts: vec![totals.usd.into()], text }
}

fn turn_bar(call: &Call) -> Bar {
    let (Some(hit), Some(miss)) = (call.hit, call.miss) else {
        return Bar { label: label(call), parts: Vec::new(), text: "The endpoint gave no counts".into() };
    };
    let rate = hit_rate(Tokens { hit, miss, output: 0 });
    let text = format!("{} hit, {} missed, {rate} cached, {}", count(hit), count(miss), price(call.usd));
    Bar { label: label(call), parts: vec![hit as f64, miss as f64], text }
}

fn label(call: &Call) -> String {
    match call.turn {
        Some(turn) if call.purpose == Purpose::Turn => format!("Turn {turn}"),
        _ => "Compaction".into(),
    }
}
