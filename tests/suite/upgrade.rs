//! What a released px stored, and what was written against it, goes on working.

use std::fs;

use px_proto::{Kind, Session};
use rusqlite::Connection;

use crate::harness::*;

const DATABASE: &str = include_str!("../fixtures/released/format-1.sql");
/// What the release answered about that database, and the last request of its chat.
const ANSWERS: &str = include_str!("../fixtures/released/format-1.json");
const API: &str = include_str!("../fixtures/released/openrpc-1.json");

/// Replaces px's database with the format 1 fixture, and gives the release's answers about it.
fn install_format_1(px: &Px) -> Value {
    px.ctl(&["daemon", "start"]).ok();
    until("the canary has run", || px.ledger().len() > 1);
    px.ctl(&["daemon", "stop"]).ok();
    let path = px.paths.state.join("private/px.db");
    let key: String =
        Connection::open(&path).unwrap().query_row("SELECT endpoint FROM ledger", [], |row| row.get(0)).unwrap();
    let localise = |fixture: &str| {
        let fixture = fixture.replace("/fixture/", text(&px.path(""))).replace("KEY_FINGERPRINT", &key);
        fixture.replace("START_COMMIT", &px.repo.git(&["rev-parse", "HEAD"]))
    };
    fs::remove_file(&path).unwrap();
    Connection::open(&path).unwrap().execute_batch(&localise(DATABASE)).unwrap();
    serde_json::from_str(&localise(ANSWERS)).unwrap()
}

/// Fails unless `new` has all that `old` has, with the same values. Objects may have gained fields.
#[track_caller]
fn assert_keeps(old: &Value, new: &Value, place: &str) {
    match old {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, value)| assert_keeps(value, &new[name], &format!("{place}.{name}")))
        }
        _ => assert_eq!(old, new, "{place}"),
    }
}

#[test]
fn format_1_sessions_and_their_ledger_read_as_they_did() {
    let px = Px::unscripted();
    px.set_clock(PEAK);
    let answers = install_format_1(&px);
    let ask = |args: &[&str]| px.command(args).without("DEEPSEEK_API_KEY").json();
    let listed = ask(&["ls"]);
    let at_rest = answers["sessions"].as_array().unwrap().iter().filter(|session| session["waiting"].is_null());
    for old in at_rest {
        let new = listed.as_array().unwrap().iter().find(|new| new["id"] == old["id"]).unwrap();
        assert_keeps(old, new, old["title"].as_str().unwrap());
    }
    assert_keeps(&answers["cost"], &ask(&["cost"]), "cost");
}

#[test]
fn a_format_1_job_finishes_and_a_chat_goes_on_with_its_prefix_unbroken() {
    let px = Px::new([fix(), Reply::finish(), Reply::text("Hello again.")]);
    let answers = install_format_1(&px);
    let sessions: Vec<Session> = serde_json::from_value(answers["sessions"].clone()).unwrap();
    let queued = sessions.iter().find(|session| !session.state.at_rest()).unwrap();
    px.session(&["wait", queued.id.as_str()]).ended(Verdict::Passed);

    let chat = sessions.iter().find(|session| session.kind == Kind::Chat).unwrap();
    assert_eq!(px.session(&["send", chat.id.as_str(), "Once more."]).summary, "Hello again.");
    assert!(px.api.turns()[2].body.starts_with(answers["chat_request"].as_str().unwrap()));
}

#[test]
fn the_api_only_adds_to_the_released_one() {
    assert_only_adds(&serde_json::from_str(API).unwrap(), &px_proto::openrpc(), "api");
}

/// Lists may gain entries and objects fields, but nothing new may be required. Descriptions and defaults may change.
fn assert_only_adds(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            assert_eq!(old.get("required"), new.get("required"), "{place}");
            let prose = ["description", "summary", "version", "default"];
            for (name, value) in
                old.iter().filter(|(name, _)| place.ends_with(".properties") || !prose.contains(&name.as_str()))
            {
                assert_only_adds(value, new.get(name).unwrap_or(&Value::Null), &format!("{place}.{name}"));
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            for entry in old {
                let found = new.iter().find(|other| identity(other) == identity(entry));
                assert_only_adds(entry, found.unwrap_or(&Value::Null), &format!("{place}[{}]", identity(entry)));
            }
            let mut added = new.iter().filter(|entry| old.iter().all(|other| identity(other) != identity(entry)));
            assert!(added.all(|entry| entry["required"] != true), "{place} has a new required entry");
        }
        _ => assert_eq!(old, new, "{place}"),
    }
}

/// What tells an entry of a list from the others: the name of a method or parameter, an event's type, or a word.
fn identity(entry: &Value) -> &Value {
    let marks = ["/name", "/properties/type/const", "/const", "/$ref", "/type"];
    marks.into_iter().find_map(|mark| entry.pointer(mark)).unwrap_or(entry)
}
