//! Sessions that last: whatever happens in one, the next request extends the last.

mod compaction;
mod images;
mod instructions;
mod mcp;
mod memory;
mod planning;
mod rewind;
mod steering;

use std::collections::HashSet;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, mpsc};

use px_proto::{MissCause, Purpose};

use crate::harness::*;

/// Passes once `fix` has been made, and takes no time.
const VERIFY: &str = "--verify=grep -q 'a + b' calc.py";

/// `use NAME INPUT`.
pub fn action(name: &str, input: &str) -> Reply {
    Reply::call("use", json!({"name": name, "input": input}))
}

/// `pxctl chat`, with these lines on stdin.
pub fn chat(px: &Px, lines: &[&str]) -> Done {
    px.command(&["chat"]).stdin(lines.join("\n")).done()
}

/// A daemon and an endpoint that agree on a small window.
fn set_window(px: &Px, tokens: u32) {
    px.configure(format!("context_window = {tokens}\n"));
    px.api.configure(|api| api.context_window = tokens);
}

fn refused(px: &Px) -> usize {
    px.api.requests().iter().filter(|request| request.answer().is_some_and(|answer| answer.status != 200)).count()
}

fn summaries(px: &Px) -> Vec<Arc<Request>> {
    px.api.requests().into_iter().filter(|request| request.is_compaction()).collect()
}

/// Waits for the turn with this number, from 1, to be asked for.
fn until_turn(px: &Px, number: usize) {
    until("the turn is asked for", || px.api.turns().len() >= number);
}

#[test]
fn three_hundred_turns_with_compactions_a_rewind_and_a_restart_have_no_refusal_and_no_unexplained_miss() {
    let asked = AtomicU32::new(0);
    let (reached, restart) = mpsc::channel();
    let px = Px::new(Script::new().otherwise(move |_| match asked.fetch_add(1, Ordering::Relaxed) {
        100 => {
            reached.send(()).unwrap();
            Reply::hang()
        }
        320 => fix(),
        321.. => Reply::finish(),
        n if n % 40 == 0 => Reply::write(&format!("notes/{n}.txt"), "kept\n"),
        n if n % 25 == 0 => Reply::call("todo", json!({"items": format!("[>] step {n}")})),
        n => Reply::call("read_file", json!({"path": "long.txt", "offset": n * 20, "limit": 20})).saying("I go on."),
    }));
    let lines: String = (0..7_000).map(|n| format!("line {n} of a long and rather dull file\n")).collect();
    px.repo.commit(&[("long.txt", &lines)]);
    set_window(&px, 20_000);

    let id = px.run("Fix add. Never rename PELICAN.", &[VERIFY, "--detach", "--max-turns", "200"]).id().to_owned();
    restart.recv().unwrap();
    px.kill_daemon();
    px.session(&["wait", &id]).stopped("turns");
    px.ctl(&["rewind", &id, "190"]).ok();
    let run = px.session(&["send", &id, "Go on, and mind the HERON."]).ended(Verdict::Passed);

    assert_eq!((run.turns, refused(&px)), (310, 0));
    let turns = px.api.turns();
    assert_eq!(turns[100].body, turns[101].body, "the request that the restart lost is sent again as it was");
    assert!(["PELICAN", "HERON", "notes/280.txt"].iter().all(|kept| turns.last().unwrap().prompt.contains(kept)));
    let compactions = px.ctl(&["attach", &id]).stderr.matches("compacted from").count();
    assert!((3..30).contains(&compactions) && !summaries(&px).is_empty(), "{compactions}");
    assert_eq!(px.api.prefix_breaks().len(), compactions + 1);
    let calls = px.ledger().into_iter().filter(|call| call.purpose == Purpose::Turn);
    let causes: HashSet<_> = calls.filter_map(|call| Some(call.excess_miss?.cause)).collect();
    assert_eq!(causes, [MissCause::Epoch].into());
    assert_contains(&px.ctl(&["cache", &id]).ok(), "a compaction or rewind began a new epoch");
}
