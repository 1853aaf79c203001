//! The daemon's memory, and the programs' size on disk.

use std::path::Path;

use crate::Options;
use crate::harness::reference::{self, STEPS, TASK};
use crate::harness::*;
use crate::rig::Rig;

const SESSIONS: usize = 50;

pub fn report(options: &Options) {
    // Each session does the reference session's work on files, and then waits for a reply that never comes.
    let actions: Vec<_> = STEPS.iter().map(|&(action, _)| action).filter(|action| action.is_file_tool()).collect();
    let last = actions.len();
    let model = move |request: &Request| match actions.get(request.replies) {
        Some(&action) => reference::in_px(action, request),
        None => Reply::hang(),
    };
    let rig = Rig::new(options, Script::new().otherwise(model));
    rig.px.configure(format!("max_jobs = {SESSIONS}\n"));
    rig.warm_up();
    let idle = rig.resident_mb();
    for _ in 0..SESSIONS {
        rig.ctl(&["run", TASK, "--verify", "true", "--detach"], 0);
    }
    until("all are running", || rig.px.api.turns().iter().filter(|turn| turn.replies == last).count() == SESSIONS);

    println!("| | MB |\n|---|--:|");
    println!("| pxd, resident when idle | {idle:.1} |");
    println!("| pxd, peak with {SESSIONS} sessions running | {:.1} |", rig.peak_mb());
    for name in ["pxctl", "pxd"] {
        println!("| {name} on disk | {:.1} |", file_mb(&options.pxctl().with_file_name(name)));
    }
}

fn file_mb(file: &Path) -> f64 {
    file.metadata().unwrap().len() as f64 / 1e6
}
