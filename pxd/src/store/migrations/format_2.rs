//! Format 1 has a session's role, phase and files in loose fields. Format 2 has an enum for each.

use rusqlite::{Connection, params};
use serde_json::{Value, json};

pub fn migrate(db: &Connection) -> rusqlite::Result<()> {
    let mut select = db.prepare("SELECT id, record FROM sessions")?;
    let rows: Vec<(String, String)> = select.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    for (id, text) in rows {
        let old = serde_json::from_str(&text).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        db.execute("UPDATE sessions SET record = ? WHERE id = ?", params![record(&old).to_string(), id])?;
    }
    Ok(())
}

fn record(old: &Value) -> Value {
    let (job, undo) = (&old["job"], &old["undo"]);
    let kept = "id title created_at updated_at repo mode goal cursor epoch sent inbox exchange baseline_stale pruned";
    let mut new = pick(old, kept);
    new["role"] = role(old, job);
    new["options"] = pick(job, "detached off_peak apply allow_test_changes after");
    new["limits"] = json!({"budget": old["budget"], "turns": old["turn_limit"]});
    new["phase"] = phase(old);
    new["files"] = files(old, &old["worktree"]);
    if old["key"] != "" {
        new["key"] = json!({"endpoint": old["endpoint"], "fingerprint": old["key"]});
    }
    if !undo.is_null() {
        let position = json!({"cursor": undo["cursor"], "inbox": undo["inbox"], "ending": ending(&undo["outcome"])});
        new["undo"] = json!({"position": position, "trees": undo["trees"]});
    }
    new
}

fn role(old: &Value, job: &Value) -> Value {
    match old["kind"].as_str() {
        Some("chat") => json!("chat"),
        Some("plan") => json!({"planner": pick(job, "parent")}),
        _ if !job["parent"].is_null() => json!({"attempt": {"parent": job["parent"], "number": job["attempt"]}}),
        _ if job["attempts"] != json!([]) => json!({"lead": pick(job, "attempts winner")}),
        _ => json!({"run": pick(job, "planner")}),
    }
}

/// What a session was waiting for is not kept, because its task finds that out again when it starts.
fn phase(old: &Value) -> Value {
    let (ending, cancelling) = (ending(&old["outcome"]), &old["job"]["cancelled"]);
    match old["state"].as_str() {
        Some("idle" | "ended") => json!({"at_rest": ending}),
        _ if !ending.is_null() => json!({"concluding": {"ending": ending, "cancelling": cancelling}}),
        state => json!({"active": {"wait": (state == Some("queued")).then_some("start"), "cancelling": cancelling}}),
    }
}

fn files(old: &Value, worktree: &Value) -> Value {
    let plan = pick(worktree, "path branch start dirty");
    if worktree.is_null() {
        json!({"in_place": pick(old, "start_tree")})
    } else if worktree["discarded"] == true {
        let mut discarded = pick(worktree, "saved_as applied");
        discarded["result"] = worktree["committed"][0].clone();
        json!({"discarded": discarded})
    } else if old["start_tree"].is_null() {
        json!({"planned": plan})
    } else {
        let mut made = pick(worktree, "committed applied");
        made["plan"] = plan;
        made["start_tree"] = old["start_tree"].clone();
        made["last_applied"] = worktree["landed"].clone();
        json!({if old["kind"] == "plan" { "borrowed" } else { "ready" }: made})
    }
}

fn ending(old: &Value) -> Value {
    if old.is_null() {
        return Value::Null;
    }
    let mut new = pick(old, "summary notes diffstat");
    new["outcome"] = match old["verdict"].as_str() {
        Some("stopped") => json!({"stopped": pick(old, "reason error")}),
        Some(_) => {
            let mut judged = pick(old, "tree verdict tests");
            judged["rule"] = old["reason"].clone();
            judged["apply_error"] = old["error"].clone();
            json!({"judged": judged})
        }
        None if !old["error"].is_null() => json!({"refused": old["error"]}),
        None if old["reason"] == "blocked" => json!("goal_blocked"),
        None => json!("unjudged"),
    };
    new
}

/// An object with only the fields that `names` lists.
fn pick(object: &Value, names: &str) -> Value {
    names.split(' ').map(|name| (name, object[name].clone())).collect()
}
