//! In format 3, the text of a message is only what was typed, and a message that px wrote says so.

use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::store::database::Json;

/// How a file began, when clients put files into the text of a message.
const FILE_START: &str = "<file path=\"";
/// How the only message that px used to write began.
const REBASED: &str = "Your change has been rebased onto newer commits, so read a file again before you edit it.";

pub fn migrate(db: &Connection) -> rusqlite::Result<()> {
    rewrite(db, "sessions", "record", |record| {
        items(record, "/inbox").for_each(update_prompt);
        items(record, "/undo/position/inbox").for_each(update_prompt);
    })?;
    rewrite(db, "steps", "step", |step| items(step, "/prompts").for_each(update_prompt))?;
    // These two only repeat a step's prompts, so the files are not lost.
    rewrite(db, "messages", "aside", |aside| items(aside, "/words").for_each(|words| _ = take_files(words)))?;
    rewrite(db, "events", "json", |event| {
        if event["type"] == "prompt" {
            take_files(&mut event["text"]);
            mark_author(event);
        }
    })
}

fn update_prompt(prompt: &mut Value) {
    if let Some(files) = take_files(&mut prompt["text"]) {
        let later: Vec<Value> = items(prompt, "/attachments").map(Value::take).collect();
        prompt["attachments"] = [json!(files)].into_iter().chain(later).collect();
    }
    mark_author(prompt);
}

/// Cuts the files off the end of a message's text, and returns them.
fn take_files(text: &mut Value) -> Option<String> {
    let whole = text.as_str().filter(|whole| whole.ends_with("</file>"))?;
    let (words, files) = whole.split_once(&format!("\n\n{FILE_START}"))?;
    let files = format!("{FILE_START}{files}");
    *text = json!(words);
    Some(files)
}

fn mark_author(prompt: &mut Value) {
    if prompt["text"].as_str().is_some_and(|text| text.starts_with(REBASED)) {
        prompt["by_px"] = json!(true);
    }
}

fn items<'a>(value: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    value.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}

/// Passes the rows of a JSON column that may hold such a message through `change`, one at a time.
fn rewrite(db: &Connection, table: &str, column: &str, change: impl Fn(&mut Value)) -> rusqlite::Result<()> {
    let find = format!("SELECT rowid FROM {table} WHERE instr({column}, '</file>') OR instr({column}, ?)");
    let rows: Vec<i64> = db.prepare(&find)?.query_map([REBASED], |row| row.get(0))?.collect::<Result<_, _>>()?;
    let read = format!("SELECT {column} FROM {table} WHERE rowid = ?");
    let write = format!("UPDATE {table} SET {column} = ? WHERE rowid = ?");
    for row in rows {
        let Json(mut value) = db.query_row(&read, [row], |found| found.get::<_, Json<Value>>(0))?;
        change(&mut value);
        db.execute(&write, params![Json(&value), row])?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILES: &str = "<file path=\"a\">\na\n</file>\n\n<file path=\"b\">\nb\n</file>";

    fn read(db: &Connection, sql: &str) -> Value {
        db.query_row(sql, [], |row| row.get::<_, Json<Value>>(0)).unwrap().0
    }

    #[test]
    fn files_leave_the_text_of_a_message_and_the_request_keeps_its_bytes() {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch(include_str!("format_1.sql")).unwrap();
        let text = format!("See @a and @b.\n\n{FILES}");
        let insert = |sql: &str, value: Value| db.execute(sql, [value.to_string()]).unwrap();
        let record = json!({"inbox": [{"text": text}, {"text": "Drop </file>"}, {"text": REBASED}], "undo": null});
        insert("INSERT INTO sessions VALUES ('s', NULL, '', '', '', '', ?)", record);
        insert("INSERT INTO steps VALUES ('s', 1, ?, NULL)", json!({"prompts": [{"text": text}]}));
        insert("INSERT INTO messages VALUES ('s', 1, NULL, ?1, ?1)", json!({"words": [text]}));
        insert("INSERT INTO events VALUES ('s', 1, ?)", json!({"type": "prompt", "text": text}));
        insert("INSERT INTO events VALUES ('s', 2, ?)", json!({"type": "text", "text": text}));

        migrate(&db).unwrap();

        let prompt = json!({"text": "See @a and @b.", "attachments": [FILES]});
        let inbox = json!([prompt, {"text": "Drop </file>"}, {"text": REBASED, "by_px": true}]);
        assert_eq!(read(&db, "SELECT record FROM sessions"), json!({"inbox": inbox, "undo": null}));
        assert_eq!(read(&db, "SELECT step FROM steps"), json!({"prompts": [prompt]}));
        assert_eq!(read(&db, "SELECT aside FROM messages"), json!({"words": ["See @a and @b."]}));
        assert_eq!(read(&db, "SELECT bytes FROM messages"), json!({"words": [text]}));
        assert_eq!(read(&db, "SELECT json FROM events WHERE seq = 1")["text"], "See @a and @b.");
        assert_eq!(read(&db, "SELECT json FROM events WHERE seq = 2")["text"], text);
    }
}
