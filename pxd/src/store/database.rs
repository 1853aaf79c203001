//! Opens the database, and converts its columns and errors.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use px_proto::{Error, ErrorKind, Result};
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, ToSql, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::migrations::{self, LATEST_FORMAT};

#[derive(Clone)]
pub struct Store {
    main: Arc<Mutex<Connection>>,
    /// Reports have a connection of their own, so that a long one holds up no session.
    reports: Arc<Mutex<Connection>>,
    path: Arc<Path>,
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        if path.exists() {
            refuse_if_newer(path)?;
        }
        let connect =
            || Connection::open(path).map(|db| Arc::new(Mutex::new(db))).map_err(|error| failure(error, path));
        let store = Self { main: connect()?, reports: connect()?, path: path.into() };
        store.with(|db| configure(db).and_then(|()| migrations::migrate(db)))?;
        Ok(store)
    }

    pub(super) fn with<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&mut self.main.lock()).map_err(|error| failure(error, &self.path))
    }

    pub(super) fn report<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&self.reports.lock()).map_err(|error| failure(error, &self.path))
    }

    pub fn fact<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let sql = "SELECT value FROM facts WHERE name = ?";
        self.with(|db| db.query_row(sql, [name], |row| row.get(0).map(|Json(value)| value)).optional())
    }

    pub fn set_fact(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.with(|db| db.execute("REPLACE INTO facts VALUES (?, ?)", params![name, Json(value)]).map(drop))
    }

    /// Gives the space of deleted rows back to the disk.
    pub fn shrink(&self) -> Result<()> {
        self.with(|db| {
            db.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
            db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        })
    }
}

/// Looks through a read-only connection, which cannot so much as fold in the write-ahead log.
fn refuse_if_newer(path: &Path) -> Result<()> {
    let version = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
        .and_then(|db| migrations::format(&db))
        .map_err(|error| failure(error, path))?;
    if version <= LATEST_FORMAT {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Storage, format!("{} was written by a newer px", path.display()))
        .detail(format!("it has format {version}, and this px knows up to {LATEST_FORMAT}; it was left untouched"))
        .hint("upgrade px, or point PX_HOME at another folder"))
}

fn configure(db: &Connection) -> rusqlite::Result<()> {
    // Setting this is a write, which would keep the daemon from starting on a full disk.
    if migrations::format(db)? == 0 {
        db.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
    }
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
         PRAGMA journal_size_limit = 8388608; PRAGMA secure_delete = FAST;",
    )?;
    db.set_prepared_statement_cache_capacity(32);
    Ok(())
}

fn failure(error: rusqlite::Error, path: &Path) -> Error {
    let failure = match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => disk_full(),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            Error::new(ErrorKind::Storage, format!("{} is damaged", path.display())).hint(
                "run `pxctl daemon stop`, then move that file away to start afresh, or rebuild it with sqlite3's \
                 `.recover`; each job's work is safe on its px/ branch",
            )
        }
        _ => Error::new(ErrorKind::Storage, format!("px cannot use {}", path.display()))
            .hint("`pxctl doctor` checks the disk; what was committed is kept"),
    };
    failure.detail(error)
}

pub fn disk_full() -> Error {
    Error::new(ErrorKind::Storage, "the disk is full")
        .hint("free some space and try again; `pxctl send` continues a session that stopped")
}

/// A column of JSON.
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, column: Assign<'_>) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        column.assign_transient_text(text.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

/// A column that holds one of an enum's words.
pub struct Word<T>(pub T);

impl<T: std::str::FromStr<Err = String>> FromSql for Word<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map(Self).map_err(|error: String| FromSqlError::Other(error.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_database_from_a_newer_px_is_refused_untouched() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("px.db");
        Store::open(&path).unwrap().with(|db| db.pragma_update(None, "user_version", 99)).unwrap();
        let before = std::fs::read(&path).unwrap();
        assert!(Store::open(&path).err().unwrap().message.contains("newer px"));
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }

    #[test]
    fn damage_anywhere_is_named_with_a_way_out() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("px.db");
        Store::open(&path).unwrap().set_fact("kept", &1).unwrap();
        let sound = std::fs::read(&path).unwrap();
        for intact in [0, 4096] {
            std::fs::write(&path, [&sound[..intact], &vec![0xff; sound.len() - intact]].concat()).unwrap();
            let error = Store::open(&path).and_then(|store| store.fact::<u32>("kept")).unwrap_err().to_string();
            assert!(error.contains("px.db is damaged") && error.contains("move that file away"), "{error}");
        }
    }

    #[test]
    fn a_full_disk_is_named_and_loses_nothing_committed() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("px.db")).unwrap();
        store.set_fact("kept", &1).unwrap();
        store.with(|db| db.pragma_update(None, "max_page_count", 1)).unwrap();
        assert_eq!(store.set_fact("kept", &"x".repeat(1 << 20)).unwrap_err().message, "the disk is full");
        assert_eq!(store.fact("kept"), Ok(Some(1)));
    }
}
