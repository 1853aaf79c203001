//! Prefix snapshots, under their SHA-256.

use px_proto::{Result, UnixMillis};
use rusqlite::params;

use super::database::{Store, Word};
use crate::prompt::Prefix;
use crate::state::Cursor;

impl Store {
    /// Storing a snapshot again mends one that was damaged.
    pub fn save_prefix(&self, prefix: &Prefix, now: UnixMillis) -> Result<()> {
        let sql = "INSERT INTO prefixes VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET text = ?3 WHERE text != ?3";
        self.with(|db| db.execute(sql, params![prefix.hash, prefix.model.lane.as_str(), prefix.text(), now]).map(drop))
    }

    pub fn prefix(&self, cursor: &Cursor) -> Result<Prefix> {
        let sql = "SELECT text FROM prefixes WHERE hash = ?";
        let text = self.with(|db| db.query_row(sql, [&cursor.prefix], |row| row.get(0)))?;
        Ok(Prefix::stored(cursor.model.clone(), cursor.prefix.clone(), text))
    }

    /// Every snapshot with its text, newest first.
    pub fn prefixes(&self) -> Result<Vec<px_proto::Prefix>> {
        let sql = "SELECT hash, lane, text, created_at, (SELECT count(*) FROM sessions WHERE prefix = hash)
                   FROM prefixes ORDER BY rowid DESC";
        let prefix = |row: &rusqlite::Row<'_>| {
            let (hash, Word(lane), text, created_at, sessions): (_, _, String, _, _) = row.try_into()?;
            Ok(px_proto::Prefix { hash, lane, bytes: text.len() as u64, sessions, created_at, text: Some(text) })
        };
        self.report(|db| db.prepare(sql)?.query_map([], prefix)?.collect())
    }
}
