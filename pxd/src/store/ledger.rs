//! The cost ledger: one row for each attempt at a request.

use std::path::Path;

use px_proto::{
    Band, Call, CallsParams, CostGroup, ExcessMiss, Grouping, Lane, Money, Price, Purpose, Result, SessionId, Tokens,
    Totals, UnixMillis,
};
use rusqlite::{Row, params};

use super::database::{Json, Store, Word};
use crate::state::Record;

/// A request that is about to be sent.
pub struct NewCall<'a> {
    pub at: UnixMillis,
    pub session: Option<&'a SessionId>,
    pub account: Option<&'a SessionId>,
    pub repo: Option<&'a Path>,
    pub turn: Option<u32>,
    pub purpose: Purpose,
    pub lane: Lane,
    pub endpoint: &'a str,
    pub model: &'a str,
    pub band: Band,
    pub reserved: Money,
}

/// How a request ended.
#[derive(Debug, Clone, Default)]
pub struct Settlement {
    pub outcome: &'static str,
    pub served_model: Option<String>,
    pub fingerprint: Option<String>,
    pub hit: Option<u64>,
    pub miss: Option<u64>,
    pub output: Option<u64>,
    pub reasoning: Option<u64>,
    pub price: Option<Price>,
    pub cost: Option<Money>,
    /// What counts against budgets from now on. None keeps the reservation.
    pub held: Option<Money>,
}

/// Which rows to add up.
#[derive(Debug, Clone, Copy)]
pub enum Scope<'a> {
    Session(&'a SessionId),
    Account(&'a SessionId),
    Since(UnixMillis),
}

impl<'a> Scope<'a> {
    /// The rows that a session shows as its own. A job's include those of its planner and attempts.
    pub fn bill(record: &'a Record) -> Self {
        if record.parent().is_some() { Self::Session(record.id()) } else { Self::Account(record.id()) }
    }
}

/// What counts against a budget.
#[derive(Debug, Clone, Copy)]
pub struct Spending {
    pub spent: Money,
    /// Reserved for requests in flight.
    pub pending: Money,
}

const TOTALS: &str = "count(*), count(*) - count(cost), coalesce(sum(cost), 0),
                      coalesce(sum(hit), 0), coalesce(sum(miss), 0), coalesce(sum(output), 0),
                      max(0, cast(total(hit * 1e-6 * (price_miss - price_hit)) AS INTEGER))";

impl Store {
    pub fn open_call(&self, call: &NewCall<'_>) -> Result<u64> {
        let sql =
            "INSERT INTO ledger (at, session, account, repo, turn, purpose, lane, endpoint, model, band, held, outcome)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'pending') RETURNING row";
        let values = params![
            call.at,
            call.session.map(SessionId::as_str),
            call.account.map(SessionId::as_str),
            call.repo.map(Path::to_string_lossy),
            call.turn,
            call.purpose.as_str(),
            call.lane.as_str(),
            call.endpoint,
            call.model,
            call.band.as_str(),
            call.reserved.nanos(),
        ];
        // In a transaction, because a statement that returns rows would hide a failure to commit.
        self.with(|db| {
            let transaction = db.transaction()?;
            let row = transaction.prepare_cached(sql)?.query_row(values, |row| row.get(0))?;
            transaction.commit().map(|()| row)
        })
    }

    pub fn settle_call(&self, row: u64, end: &Settlement) -> Result<()> {
        let sql = "UPDATE ledger SET outcome = ?, served_model = ?, fingerprint = ?, hit = ?, miss = ?, output = ?,
                       reasoning = ?, price_hit = ?, price_miss = ?, price_output = ?, cost = ?, held = coalesce(?, held)
                   WHERE row = ?";
        let values = params![
            end.outcome,
            end.served_model,
            end.fingerprint,
            end.hit,
            end.miss,
            end.output,
            end.reasoning,
            end.price.map(|price| price.hit.nanos()),
            end.price.map(|price| price.miss.nanos()),
            end.price.map(|price| price.output.nanos()),
            end.cost.map(Money::nanos),
            end.held.map(Money::nanos),
            row,
        ];
        self.with(|db| db.prepare_cached(sql)?.execute(values).map(drop))
    }

    pub fn note_excess(&self, row: u64, excess: &ExcessMiss) -> Result<()> {
        self.with(|db| db.execute("UPDATE ledger SET excess = ? WHERE row = ?", params![Json(excess), row]).map(drop))
    }

    pub fn pending_rows(&self) -> Result<Vec<u64>> {
        let sql = "SELECT row FROM ledger WHERE outcome = 'pending'";
        self.report(|db| db.prepare(sql)?.query_map([], |row| row.get(0))?.collect())
    }

    /// The row up to which no request is still in flight.
    pub fn last_settled_row(&self) -> Result<u64> {
        let sql = "SELECT coalesce(min(row) FILTER (WHERE outcome = 'pending') - 1, max(row), 0) FROM ledger";
        self.report(|db| db.query_row(sql, [], |row| row.get(0)))
    }

    pub fn held(&self, scope: Scope<'_>) -> Result<Spending> {
        let (condition, value) = scope.condition();
        let sql = format!(
            "SELECT coalesce(sum(held * (outcome != 'pending')), 0), coalesce(sum(held * (outcome = 'pending')), 0)
             FROM ledger WHERE {condition}"
        );
        let (spent, pending) = self.with(|db| db.prepare_cached(&sql)?.query_row([value], |row| row.try_into()))?;
        Ok(Spending { spent: Money::from_nanos(spent), pending: Money::from_nanos(pending) })
    }

    /// A request in flight is not counted yet: it would show as unpriced.
    pub fn totals(&self, scope: Scope<'_>) -> Result<Totals> {
        let (condition, value) = scope.condition();
        let sql = format!("SELECT {TOTALS} FROM ledger WHERE {condition} AND outcome != 'pending'");
        let query = |db: &rusqlite::Connection| db.prepare_cached(&sql)?.query_row([value], totals);
        if matches!(scope, Scope::Since(_)) { self.report(query) } else { self.with(|db| query(db)) }
    }

    /// Days come as the starts of quarter hours, in milliseconds: each lies within one day in any time zone.
    pub fn grouped_totals(&self, since: UnixMillis, by: Grouping) -> Result<Vec<CostGroup>> {
        let key = match by {
            Grouping::Day => "cast(at / 900000 * 900000 AS TEXT)",
            Grouping::Repo => "coalesce(repo, '')",
            Grouping::Session => "coalesce(account, '')",
            Grouping::Lane => "lane",
        };
        let sql = format!(
            "SELECT {TOTALS}, {key} AS key FROM ledger WHERE at >= ? AND outcome != 'pending' GROUP BY key ORDER BY min(at)"
        );
        let group = |row: &Row<'_>| Ok(CostGroup { key: row.get("key")?, totals: totals(row)? });
        self.report(|db| db.prepare(&sql)?.query_map([since], group)?.collect())
    }

    pub fn calls(&self, filter: &CallsParams) -> Result<Vec<Call>> {
        let whose = if filter.id.is_some() { "(session = ?1 OR account = ?1)" } else { "?1 IS NULL" };
        let sql = format!("SELECT * FROM ledger WHERE {whose} AND at >= ?2 AND row > ?3 ORDER BY row LIMIT ?4");
        let id = filter.id.as_ref().map(SessionId::as_str);
        let limit = filter.limit.map_or(-1, i64::from);
        let values = params![id, filter.since.unwrap_or(i64::MIN), filter.after_row, limit];
        self.report(|db| db.prepare(&sql)?.query_map(values, call)?.collect())
    }

    /// The calls made with one key after a row, oldest first.
    pub fn calls_with_key(&self, endpoint: &str, after_row: u64) -> Result<Vec<Call>> {
        let sql = "SELECT * FROM ledger WHERE endpoint = ? AND row > ? ORDER BY row";
        self.report(|db| db.prepare(sql)?.query_map(params![endpoint, after_row], call)?.collect())
    }
}

impl Scope<'_> {
    fn condition(self) -> (&'static str, rusqlite::types::Value) {
        match self {
            Self::Session(id) => ("session = ?", id.to_string().into()),
            Self::Account(id) => ("account = ?", id.to_string().into()),
            Self::Since(at) => ("at >= ?", at.into()),
        }
    }
}

fn totals(row: &Row<'_>) -> rusqlite::Result<Totals> {
    let (calls, unpriced_calls, usd, hit, miss, output, saved) = row.try_into()?;
    let usd = Money::from_nanos(usd);
    let saved_usd = Money::from_nanos(saved);
    Ok(Totals { calls, unpriced_calls, usd, tokens: Tokens { hit, miss, output }, saved_usd })
}

fn call(row: &Row<'_>) -> rusqlite::Result<Call> {
    let money = |column| row.get::<_, Option<u64>>(column).map(|nanos| nanos.map(Money::from_nanos));
    let price = match (money("price_hit")?, money("price_miss")?, money("price_output")?) {
        (Some(hit), Some(miss), Some(output)) => Some(Price { hit, miss, output }),
        _ => None,
    };
    Ok(Call {
        row: row.get("row")?,
        at: row.get("at")?,
        session: row.get::<_, Option<String>>("session")?.map(Into::into),
        repo: row.get::<_, Option<String>>("repo")?.map(Into::into),
        turn: row.get("turn")?,
        purpose: row.get::<_, Word<_>>("purpose")?.0,
        lane: row.get::<_, Word<_>>("lane")?.0,
        model: row.get("model")?,
        served_model: row.get("served_model")?,
        fingerprint: row.get("fingerprint")?,
        outcome: row.get("outcome")?,
        hit: row.get("hit")?,
        miss: row.get("miss")?,
        output: row.get("output")?,
        reasoning: row.get("reasoning")?,
        band: row.get::<_, Word<_>>("band")?.0,
        price,
        usd: money("cost")?,
        excess_miss: row.get::<_, Option<Json<_>>>("excess")?.map(|Json(excess)| excess),
    })
}
