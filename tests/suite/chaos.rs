//! Jobs under fire: the daemon is killed at random moments while the service misbehaves.
//!
//! The full size is opt-in, and `PX_CHAOS_SEED` picks another run of either:
//! `cargo test --workspace --test suite chaos -- --ignored --nocapture`.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fastrand::Rng;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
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
    let seed = seed();
    let mut random = Rng::with_seed(seed);
    let px = Px::with_defaults(unreliable_model(random.fork()));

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
        let turns: Vec<_> = asked.iter().filter(|request| !request.is_opinion()).collect();
        assert!(turns.windows(2).all(|pair| pair[1].extends(pair[0])), "{} lost its prefix", run.id);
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

#[test]
fn applies_discards_and_rewinds_survive_kills() {
    writes_under_fire(6);
}

#[test]
#[ignore = "takes a few minutes"]
fn three_hundred_applies_discards_and_rewinds_survive_kills() {
    writes_under_fire(300);
}

/// Kills the daemon at a random moment of each write. Each is finished or undone afterwards, and the session says which.
fn writes_under_fire(rounds: usize) {
    const FILES: usize = 150;
    let mut random = Rng::with_seed(seed());
    let write_files = format!("d=$(basename $PWD); mkdir $d; for n in $(seq {FILES}); do echo $n > $d/$n; done");
    let px = Px::with_defaults(Script::per_session([Reply::bash(&write_files)]));
    px.repo.write("calc.py", "the user's own edit");
    let mut took = [Duration::ZERO; 3];
    let mut finished = 0;
    for round in 0..rounds + took.len() {
        let run = px.run("Write files.", &["--verify", "true"]).ended(Verdict::Passed);
        let kind = round % took.len();
        let commands = [vec!["apply", run.id()], vec!["discard", run.id()], vec!["rewind", run.id(), "1"]];
        let command = &commands[kind];
        // The first of each kind runs to its end, and gives the span in which to kill the others.
        let daemon = Pid::from_raw(px.status().pid.cast_signed());
        let began = Instant::now();
        let writing = px.command(command).spawn();
        if round >= took.len() {
            std::thread::sleep(took[kind].mul_f64(random.f64()));
            kill(daemon, Signal::SIGKILL).unwrap();
        }
        writing.wait();
        if round < took.len() {
            took[kind] = began.elapsed();
        }

        let job = px.show(run.id());
        let on_disk = |root: &Path| std::fs::read_dir(root.join(run.id())).map_or(0, Iterator::count);
        let committed =
            |revision: &str| px.repo.files(revision).iter().filter(|path| path.starts_with(run.id())).count();
        finished += usize::from(job.applied || job.worktree.is_none() || job.turns == 0);
        if command[0] == "discard" {
            px.ctl(command).ok();
            assert_eq!((committed(&format!("refs/px/saved/{}", run.id)), run.worktree().exists()), (FILES, false));
        } else {
            let kept = if job.turns == 0 { 0 } else { FILES };
            assert_eq!([on_disk(run.worktree()), committed(run.branch())], [kept; 2], "round {round}");
            px.ctl(&["discard", run.id()]).ok();
        }
        let applied = if job.applied { FILES } else { 0 };
        assert_eq!([on_disk(&px.repo.root), committed("HEAD")], [applied; 2], "round {round}");
        assert_eq!(px.repo.status(), " M calc.py", "round {round}");
    }
    println!(
        "seed {}: {} of {rounds} interrupted writes were finished, and the rest undone",
        seed(),
        finished - took.len()
    );
}

#[test]
fn a_night_lands_once_under_kills_and_racing_clients() {
    landings_under_fire(3, 4);
}

#[test]
#[ignore = "takes a few minutes"]
fn twelve_jobs_and_a_goal_land_once_under_forty_kills() {
    landings_under_fire(12, 40);
}

/// Every job and both steps of a goal add a line to one file, so all but the first conflict. Two clients repair,
/// rebase, apply and collect at random while the daemon is killed.
fn landings_under_fire(jobs: usize, kills: usize) {
    let mut random = Rng::with_seed(seed());
    let px = Px::with_defaults(Script::new().otherwise(add_own_line));
    px.repo.commit(&[("list", "start\n")]);
    let mut lines: Vec<_> = (0..jobs).map(|number| format!("job{number}")).collect();
    let mut ids: Vec<_> =
        lines.iter().map(|line| submit(&px, &format!("Add {line}!"), &["--verify", "true"])).collect();
    let plan = "Grow the list.\n## a\nAdd stepa!\n## b\nafter: none\nAdd stepb!\n";
    let goal = px.command(&["run", "--plan", "-", "--detach", "--verify", "true"]).stdin(plan);
    ids.push(goal.done().ok().trim().into());
    lines.extend(["stepa", "stepb", "start"].map(String::from));

    for _ in 0..kills {
        px.ctl(&["daemon", "start"]).ok();
        let clients = [(); 2].map(|()| {
            let id = ids[random.usize(..ids.len())].as_str();
            let commands = [&["apply", "--all", "--repair"][..], &["rebase", id], &["apply", id], &["gc"]];
            px.command(commands[random.usize(..6) % commands.len()]).spawn()
        });
        std::thread::sleep(Duration::from_millis(random.u64(200..3_000)));
        px.kill_daemon();
        clients.into_iter().for_each(|client| drop(client.wait()));
    }
    for id in &ids {
        wait(&px, id).ended(Verdict::Passed);
    }
    px.ctl(&["apply", "--all", "--repair"]).ok();
    px.ctl(&["gc"]).ok();

    let mut landed: Vec<_> = px.repo.read("list").lines().map(String::from).collect();
    landed.sort();
    lines.sort();
    assert_eq!(landed, lines, "seed {}", seed());
    assert_eq!([px.repo.status(), px.repo.git(&["branch", "--list", "px/*"])], ["", ""]);
}

/// Keeps no state, so that it does not matter which of its commands a kill has swallowed.
fn add_own_line(request: &Request) -> Reply {
    let is_done = request.new_results.join("").contains("DONE-1") && !request.new_words.join("").contains("rebased");
    if is_done {
        return Reply::call("finish", json!({"summary": "Done.", "title": "Grow the list"}));
    }
    let task = request.prompt.rsplit("Add ").find_map(|rest| rest.lines().next()?.split_once('!'));
    let line = task.unwrap().0;
    Reply::bash(&format!("sed -i '/^[<=>]/d' list; grep -qx {line} list || echo {line} >> list; echo DONE-$((0+1))"))
}

fn seed() -> u64 {
    std::env::var("PX_CHAOS_SEED").map_or(1, |seed| seed.parse().unwrap())
}
