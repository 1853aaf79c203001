//! The daemon's memory, and the programs' size on disk.

use std::path::Path;
use std::time::Duration;

use crate::Options;
use crate::harness::reference::{self, STEPS, TASK};
use crate::harness::*;
use crate::rig::Rig;

const SESSIONS: usize = 50;
/// What floods of output look like: the shortest lines, a log, no line end at all, and bytes that are not text.
const FLOODS: [&str; 4] = ["yes", "seq 1e12", "tr '\\0' x < /dev/zero", "cat /dev/urandom"];
const FLOOD_MB: usize = 200;
const FLOODING: usize = 8;

pub fn report(options: &Options) {
    // Each session does the reference session's work on files, and then waits for a reply that never comes.
    let actions: Vec<_> = STEPS.iter().map(|&(action, _)| action).filter(|action| action.is_file_tool()).collect();
    let last = actions.len();
    let model = move |request: &Request| match actions.get(request.replies) {
        Some(&action) => reference::in_px(action, request),
        None => Reply::hang(),
    };
    let rig = Rig::new(options, Script::new().otherwise(model));
    rig.configure(&format!("max_jobs = {SESSIONS}\n"));
    rig.warm_up();
    let idle = rig.resident_mb();
    for _ in 0..SESSIONS {
        rig.ctl(&["run", TASK, "--verify", "true", "--detach"], 0);
    }
    until("all are running", || rig.px.api.turns().iter().filter(|turn| turn.replies == last).count() == SESSIONS);

    println!("| | MB |\n|---|--:|");
    println!("| pxd, resident when idle | {idle:.1} |");
    println!("| pxd, peak with {SESSIONS} sessions running | {:.1} |", rig.peak_mb());
    drop(rig);
    let (peak, after) = floods(options);
    println!("| pxd, peak while {FLOODING} commands print {FLOOD_MB} MB each | {peak:.1} |");
    println!("| pxd, resident a minute later | {after:.1} |");
    for name in ["pxctl", "pxd"] {
        println!("| {name} on disk | {:.1} |", file_mb(&options.pxctl().with_file_name(name)));
    }
}

/// The peak, and what is resident a minute after the jobs have ended.
fn floods(options: &Options) -> (f64, f64) {
    let rig = Rig::new(options, Script::new());
    // Each command says that it has started, and waits for the others.
    let started = rig.px.home.join(".cache/started");
    std::fs::create_dir_all(&started).unwrap();
    let gate = format!("cd {}; mktemp -p .; until [ $(ls | wc -l) = {FLOODING} ]; do sleep 0.05; done", text(&started));
    let model = move |request: &Request| match request.replies {
        0 => {
            let flood = FLOODS.iter().find(|flood| request.prompt.contains(&format!("Run `{flood}`"))).unwrap();
            Reply::bash(&format!("{gate}; {flood} | head -c {FLOOD_MB}000000"))
        }
        1 => {
            assert_contains(request.result(), "bytes left out");
            Reply::write("done.txt", "")
        }
        _ => Reply::finish(),
    };
    rig.px.api.play(Script::new().otherwise(model));
    rig.warm_up();
    std::thread::scope(|scope| {
        for flood in FLOODS.iter().cycle().take(FLOODING) {
            scope.spawn(|| rig.ctl(&["run", &format!("Run `{}`.", *flood), "--verify", "true"], 0));
        }
    });
    std::thread::sleep(Duration::from_secs(60));
    (rig.peak_mb(), rig.resident_mb())
}

fn file_mb(file: &Path) -> f64 {
    file.metadata().unwrap().len() as f64 / 1e6
}
