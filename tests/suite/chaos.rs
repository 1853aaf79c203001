//! Jobs under fire: the daemon is killed at random moments while the service misbehaves.
//!
//! The full size is opt-in, and `PX_CHAOS_SEED` picks another run of either:
//! `cargo test --workspace --test suite chaos -- --ignored --nocapture`.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use px_proto::Call;

use crate::harness::*;
use crate::jobs::{processes_in, submit, wait};

/// The turns at the start of each job that run a command.
const COMMANDS: usize = 3;

#[test]
fn a_few_jobs_survive_a_few_kills() {
    chaos(6, 3);
}

#[test]
#[ignore = "takes a minute or so"]
fn fifty_jobs_survive_twenty_kills() {
    chaos(50, 20);
}

fn chaos(jobs: usize, kills: usize) {
    let seed = std::env::var("PX_CHAOS_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = Rng::with_seed(seed);
    let px = Px::new(unreliable_model(random.fork()));

    let mut ids = Vec::new();
    for kill in 1..=kills {
        // Work is added between kills, so that each finds jobs at every stage.
        while ids.len() < jobs * kill / kills {
            ids.push(submit(&px, &task(ids.len()), &[]));
        }
        px.ctl(&["daemon", "start"]).ok();
        std::thread::sleep(Duration::from_millis(random.u64(..2_000)));
        px.kill_daemon();
    }
    let runs: Vec<_> = ids.iter().map(|id| wait(&px, id).ended(Verdict::Passed)).collect();

    until("the canary has ended", || px.ledger().iter().all(|call| call.outcome != "pending"));
    let (requests, ledger) = (px.api.requests(), px.ledger());
    for (number, run) in runs.iter().enumerate() {
        let ran = px.repo.show(run.branch(), "ran.txt");
        assert_eq!(ran.lines().count(), ran.lines().collect::<HashSet<_>>().len(), "a command ran twice: {ran}");
        let asked: Vec<_> = requests.iter().filter(|request| request.prompt.contains(&task(number))).cloned().collect();
        assert!(asked.windows(2).all(|pair| pair[1].extends(&pair[0])), "{} lost its prefix", run.id);
        assert_accounted(&asked, ledger.iter().filter(|call| call.session.as_ref() == Some(&run.id)));
    }
    assert_accounted(&requests, &ledger);
    assert_eq!(processes_in(&px.paths.state), [""; 0]);
    assert_eq!(px.api.problems(), [""; 0]);
    assert_eq!(px.repo.status(), "");

    let count = |outcome| ledger.iter().filter(|call| call.outcome == outcome).count();
    let [ok, rejected, cut, interrupted] = ["ok", "rejected", "cut", "interrupted"].map(count);
    let seen = requests.len();
    println!("seed {seed}: {seen} requests; rows: {ok} ok, {rejected} rejected, {cut} cut, {interrupted} interrupted");
}

fn task(number: usize) -> String {
    format!("Fix add, for job {number}.")
}

fn unreliable_model(random: Rng) -> Script {
    let random = Arc::new(Mutex::new(random));
    let spoil = move |reply: Reply| {
        let mut random = random.lock().unwrap();
        match random.u32(..100) {
            0..6 => Reply::status(429, "Too many requests"),
            6..12 => Reply::status(503, "Overloaded"),
            12..20 => reply.cut_after(random.usize(..6)),
            _ => reply.delayed(Duration::from_millis(random.u64(..200))),
        }
    };
    let aside = spoil.clone();
    Script::new().otherwise(move |request| spoil(next_step(request.replies))).aside(move |_| aside(Reply::text("Hi")))
}

/// Each command leaves a mark and a stray process. The edit is repeated, in case a kill swallowed it.
fn next_step(turn: usize) -> Reply {
    match turn {
        ..COMMANDS => Reply::bash(&format!("echo {turn} >> ran.txt; (setsid sleep 600 >/dev/null 2>&1 &); sleep 0.1")),
        _ if (turn - COMMANDS).is_multiple_of(2) => fix(),
        _ => Reply::finish(),
    }
}

/// Every request has a row. A row has no request only if a kill fell between writing it and sending.
#[track_caller]
fn assert_accounted<'a>(requests: &[Arc<Request>], rows: impl IntoIterator<Item = &'a Call>) {
    let rows: Vec<_> = rows.into_iter().collect();
    let settled = rows.iter().filter(|row| row.outcome != "interrupted").count();
    assert!((settled..=rows.len()).contains(&requests.len()), "{} requests for {rows:#?}", requests.len());

    let answers = requests.iter().filter_map(|request| request.answer());
    let mut counted: Vec<_> = answers.map(|answer| [answer.hit, answer.miss, answer.output].map(Some)).collect();
    for row in rows.iter().filter(|row| row.outcome == "ok") {
        let answer = counted.iter().position(|counts| *counts == [row.hit, row.miss, row.output]);
        counted.swap_remove(answer.unwrap_or_else(|| panic!("no answer had the counts of {row:#?}")));
    }
}
