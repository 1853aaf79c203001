//! Brings a database of any released format up to date.
//!
//! A migration works on plain JSON and SQL, so that it stays the same when px's own types change.

mod format_2;
mod format_3;

use rusqlite::Connection;

/// Entry `n` takes a database from format n to n + 1. A released entry never changes.
const MIGRATIONS: &[fn(&Connection) -> rusqlite::Result<()>] =
    &[|db| db.execute_batch(include_str!("format_1.sql")), format_2::migrate, format_3::migrate];
pub const LATEST_FORMAT: usize = MIGRATIONS.len();

pub fn format(db: &Connection) -> rusqlite::Result<usize> {
    db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)).map(|version| version as usize)
}

pub fn migrate(db: &mut Connection) -> rusqlite::Result<()> {
    for (migration, version) in MIGRATIONS.iter().zip(1u32..).skip(format(db)?) {
        let transaction = db.transaction()?;
        migration(&transaction)?;
        transaction.pragma_update(None, "user_version", version)?;
        transaction.commit()?;
    }
    Ok(())
}
