//! Sessions, their attachments and their event logs.

use std::path::PathBuf;

use px_proto::{Error, ErrorKind, Event, Kind, Logged, Result, SessionId};
use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::database::{Json, Store};
use super::transcripts::{self, Aside, Step};
use crate::state::{Events, Prompt, Record};

/// The names of the large values that are stored beside a session's record.
pub mod attachment {
    pub const RECIPE: &str = "recipe";
    pub const BASELINE: &str = "baseline";
    /// What a test writer leaves for its job: the baseline of a tree whose new tests fail.
    pub const FAILING_TESTS: &str = "failing tests";
    /// A result, and the commit of the user's with which it failed the tests.
    pub const RED_MERGE: &str = "red merge";
    pub const PROJECT: &str = "project";
    pub const ENVIRONMENT: &str = "environment";
}

/// What is written in one transaction with a record.
#[derive(Default)]
pub struct Batch {
    /// These are appended after the record's head, which moves to the last of them.
    pub messages: Vec<(String, Aside)>,
    /// This is stored as the record's latest step.
    pub step: Option<Step>,
    /// A new session that the record comes to name.
    pub child: Option<Record>,
    /// Whether to wait until the commit would survive a power cut, and not only a crash.
    pub durable: bool,
}

#[derive(Default)]
pub struct Filter {
    pub repo: Option<PathBuf>,
    pub kind: Option<Kind>,
    /// Also the sessions that work for a job or for an eval.
    pub children: bool,
    pub only_active: bool,
    pub limit: Option<u32>,
}

impl Store {
    /// Numbers the events from `seq + 1`, and returns the number of the last.
    pub(super) fn commit(&self, record: &mut Record, batch: &Batch, events: Events, seq: u64) -> Result<u64> {
        let last = seq + events.0.len() as u64;
        self.transact(batch.durable, |db| write(db, record, batch, events, seq)).map(|()| last)
    }

    /// Stores new sessions, all or none. Each log opens with the session's messages.
    pub fn insert(&self, records: Vec<Record>) -> Result<()> {
        self.transact(true, |db| records.into_iter().try_for_each(|record| insert(db, record)))
    }

    fn transact(&self, durable: bool, writes: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> Result<()> {
        let commit = |db: &mut Connection| {
            let transaction = db.transaction()?;
            writes(&transaction)?;
            transaction.commit()
        };
        self.with(|db| {
            if !durable {
                return commit(db);
            }
            db.pragma_update(None, "synchronous", "FULL")?;
            commit(db).and(db.pragma_update(None, "synchronous", "NORMAL"))
        })
    }

    pub(super) fn log(&self, event: &Logged) -> Result<()> {
        self.with(|db| insert_event(db, event))
    }

    /// The session whose id starts with `start`.
    pub fn resolve(&self, start: &SessionId) -> Result<SessionId> {
        let sql = "SELECT id FROM sessions WHERE id >= ?1 AND id < ?1 || '~' AND ?1 != '' ORDER BY id LIMIT 5";
        let found: Vec<String> =
            self.with(|db| db.prepare_cached(sql)?.query_map([start.as_str()], |row| row.get(0))?.collect())?;
        match found.as_slice() {
            [id] => Ok(id.into()),
            [] => Err(Error::new(ErrorKind::NotFound, format!("no session `{start}`")).hint("`pxctl ls` lists them")),
            _ => Err(Error::usage(format!("`{start}` could be {}", found.join(" or "))).hint("give more of the id")),
        }
    }

    pub fn record(&self, id: &SessionId) -> Result<Record> {
        let sql = "SELECT record FROM sessions WHERE id = ?";
        self.with(|db| db.prepare_cached(sql)?.query_row([id.as_str()], |row| row.get(0).map(|Json(record)| record)))
    }

    /// Newest first.
    pub fn records(&self, filter: &Filter) -> Result<Vec<Record>> {
        let sql = "SELECT record FROM sessions
                   WHERE (?1 IS NULL OR repo = ?1) AND (?2 IS NULL OR kind = ?2)
                     AND (?3 OR (parent IS NULL AND json_extract(CAST(record AS TEXT), '$.options.seal') IS NULL))
                     AND NOT (?4 AND state IN ('idle', 'ended'))
                   ORDER BY rowid DESC LIMIT ?5";
        let repo = filter.repo.as_ref().map(|repo| repo.to_string_lossy());
        let limit = filter.limit.map_or(-1, i64::from);
        let values = params![repo, filter.kind.map(Kind::as_str), filter.children, filter.only_active, limit];
        self.report(|db| {
            db.prepare_cached(sql)?.query_map(values, |row| row.get(0).map(|Json(record)| record))?.collect()
        })
    }

    pub fn last_seq(&self, id: &SessionId) -> Result<u64> {
        let sql = "SELECT coalesce(max(seq), 0) FROM events WHERE session = ?";
        self.with(|db| db.prepare_cached(sql)?.query_row([id.as_str()], |row| row.get(0)))
    }

    /// The next few events after `seq`, each with its number, as they go on the wire.
    pub fn events(&self, id: &SessionId, seq: u64) -> Result<Vec<(u64, String)>> {
        let sql = "SELECT seq, json FROM events WHERE session = ? AND seq > ? ORDER BY seq LIMIT 64";
        self.with(|db| db.prepare_cached(sql)?.query_map(params![id.as_str(), seq], |row| row.try_into())?.collect())
    }

    pub fn attachment<T: DeserializeOwned>(&self, id: &SessionId, name: &str) -> Result<Option<T>> {
        let sql = "SELECT value FROM attachments WHERE session = ? AND name = ?";
        self.with(|db| db.query_row(sql, [id.as_str(), name], |row| row.get(0).map(|Json(value)| value)).optional())
    }

    pub fn attach(&self, id: &SessionId, name: &str, value: &impl Serialize) -> Result<()> {
        let sql = "REPLACE INTO attachments VALUES (?, ?, ?)";
        self.with(|db| db.execute(sql, params![id.as_str(), name, Json(value)]).map(drop))
    }

    pub fn detach(&self, id: &SessionId, name: &str) -> Result<()> {
        let sql = "DELETE FROM attachments WHERE session = ? AND name = ?";
        self.with(|db| db.execute(sql, [id.as_str(), name]).map(drop))
    }

    /// Deletes all of a session but its record, its last event and its ledger rows.
    pub fn prune(&self, id: &SessionId) -> Result<()> {
        self.with(|db| {
            let transaction = db.transaction()?;
            for table in ["messages", "steps", "attachments"] {
                transaction.execute(&format!("DELETE FROM {table} WHERE session = ?"), [id.as_str()])?;
            }
            let sql =
                "DELETE FROM events WHERE session = ?1 AND seq < (SELECT max(seq) FROM events WHERE session = ?1)";
            transaction.execute(sql, [id.as_str()])?;
            transaction.commit()
        })
    }
}

fn insert(db: &Connection, mut record: Record) -> rusqlite::Result<()> {
    let prompts = record.inbox().iter().map(Prompt::event).collect();
    write(db, &mut record, &Batch::default(), Events(prompts), 0)
}

fn write(db: &Connection, record: &mut Record, batch: &Batch, events: Events, seq: u64) -> rusqlite::Result<()> {
    if let Some(child) = &batch.child {
        insert(db, child.clone())?;
    }
    for (bytes, aside) in &batch.messages {
        record.set_head(transcripts::insert_message(db, record, bytes, aside)?);
    }
    if let Some(step) = &batch.step {
        transcripts::insert_step(db, record, step)?;
    }
    for (mut event, seq) in events.0.into_iter().zip(seq + 1..) {
        if let Event::Rested { session } = &mut event {
            session.last_seq = seq;
        }
        insert_event(db, &Logged { id: record.id().clone(), seq, at: record.updated_at(), event })?;
    }
    let sql = "INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
               ON CONFLICT DO UPDATE SET repo = ?3, state = ?5, prefix = ?6, record = ?7";
    db.prepare_cached(sql)?.execute(params![
        record.id().as_str(),
        record.parent().map(SessionId::as_str),
        record.repo().to_string_lossy(),
        record.kind().as_str(),
        record.state().as_str(),
        record.cursor().prefix,
        Json(&*record),
    ])?;
    Ok(())
}

fn insert_event(db: &Connection, event: &Logged) -> rusqlite::Result<()> {
    let mut insert = db.prepare_cached("INSERT INTO events VALUES (?, ?, ?)")?;
    insert.execute(params![event.id.as_str(), event.seq, Json(event)]).map(drop)
}
