//! Message bytes, and the steps that a conversation can be taken back to.

use px_base::ids::TreeId;
use px_proto::{Result, SessionId, ToolUse};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::database::{Json, Store};
use crate::anchors::Showing;
use crate::state::{Cursor, Prompt, Record};

/// What px knows about a message that the model is not sent.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Aside {
    /// The user's own words in it, which compaction keeps verbatim.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub words: Vec<String>,
    /// What it shows of files. The stored name is that of format 1.
    #[serde(rename = "sights", skip_serializing_if = "Vec::is_empty")]
    pub showings: Vec<Showing>,
}

/// One request and what came of it. A turn has several steps only if requests went unanswered.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    /// Where the conversation stood before the request was put together.
    pub before: Cursor,
    pub prompts: Vec<Prompt>,
    pub calls: Vec<ToolUse>,
    pub tree_before: Option<TreeId>,
    #[serde(skip)]
    pub tree_after: Option<TreeId>,
}

impl Step {
    pub fn turn(&self) -> u32 {
        self.before.turns + 1
    }

    pub fn prompt(&self) -> Option<String> {
        let texts: Vec<_> = self.prompts.iter().map(|prompt| prompt.text.as_str()).collect();
        (!texts.is_empty()).then(|| texts.join("\n\n"))
    }
}

impl Store {
    /// The messages that lead to the cursor, oldest first.
    pub fn messages(&self, id: &SessionId, cursor: &Cursor) -> Result<Vec<(String, Aside)>> {
        let sql = "WITH RECURSIVE path (number) AS (
                       SELECT ?2 UNION ALL
                       SELECT parent FROM messages JOIN path USING (number) WHERE session = ?1)
                   SELECT bytes, aside FROM path JOIN messages USING (number) WHERE session = ?1 ORDER BY number";
        let message = |row: &rusqlite::Row<'_>| Ok((row.get(0)?, row.get::<_, Json<_>>(1)?.0));
        self.with(|db| db.prepare_cached(sql)?.query_map(params![id.as_str(), cursor.head], message)?.collect())
    }

    /// The steps that lead to the cursor, oldest first.
    pub fn steps(&self, id: &SessionId, cursor: &Cursor) -> Result<Vec<Step>> {
        let sql = "SELECT step, tree_after FROM steps WHERE session = ? AND number <= ? ORDER BY number";
        let step = |row: &rusqlite::Row<'_>| {
            let (Json(step), after): (_, Option<Json<_>>) = row.try_into()?;
            Ok(Step { tree_after: after.map(|Json(tree)| tree), ..step })
        };
        self.with(|db| db.prepare_cached(sql)?.query_map(params![id.as_str(), cursor.steps], step)?.collect())
    }

    pub fn set_tree_after(&self, id: &SessionId, step: u32, tree: &TreeId) -> Result<()> {
        let sql = "UPDATE steps SET tree_after = ? WHERE session = ? AND number = ?";
        self.with(|db| db.prepare_cached(sql)?.execute(params![Json(tree), id.as_str(), step]).map(drop))
    }

    /// Gives a fork the messages, steps and attachments of the session that it comes from.
    pub fn copy_history(&self, from: &SessionId, to: &SessionId) -> Result<()> {
        self.with(|db| {
            let transaction = db.transaction()?;
            for (table, columns) in [
                ("messages", "number, parent, bytes, aside"),
                ("steps", "number, step, tree_after"),
                ("attachments", "name, value"),
            ] {
                let sql = format!("INSERT INTO {table} SELECT ?2, {columns} FROM {table} WHERE session = ?1");
                transaction.execute(&sql, [from.as_str(), to.as_str()])?;
            }
            transaction.commit()
        })
    }
}

pub(super) fn insert_message(db: &Connection, record: &Record, bytes: &str, aside: &Aside) -> rusqlite::Result<u32> {
    let sql =
        "INSERT INTO messages SELECT ?1, coalesce(max(number), 0) + 1, ?2, ?3, ?4 FROM messages WHERE session = ?1
               RETURNING number";
    db.prepare_cached(sql)?
        .query_row(params![record.id().as_str(), record.cursor().head, bytes, Json(aside)], |row| row.get(0))
}

pub(super) fn insert_step(db: &Connection, record: &Record, step: &Step) -> rusqlite::Result<()> {
    let mut insert = db.prepare_cached("REPLACE INTO steps VALUES (?, ?, ?, NULL)")?;
    insert.execute(params![record.id().as_str(), record.cursor().steps, Json(step)]).map(drop)
}
