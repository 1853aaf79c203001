//! What a verdict costs in time, beside the tests' own.

use std::path::Path;
use std::time::Instant;

use crate::harness::*;
use crate::rig::Rig;
use crate::{Options, median};

pub fn report(options: &Options) {
    let (project, command) = options.project.as_ref().zip(options.command.as_ref()).unwrap();
    let rounds: Vec<_> = (0..options.runs).map(|_| round(options, project, command)).collect();
    println!("| | Seconds | Times the bare suite |\n|---|--:|--:|");
    for (at, name) in ["The bare suite", "A run with no cached baseline", "A run with one"].into_iter().enumerate() {
        let seconds = median(rounds.iter().map(|times| times[at]));
        println!("| {name} | {seconds:.1} | {:.2} |", median(rounds.iter().map(|times| times[at] / times[0])));
    }
}

/// Times the suite on the project's newest commit, and then two runs that make that commit from its parent.
fn round(options: &Options, project: &Path, command: &str) -> [f64; 3] {
    let mut rig = Rig::new(options, Script::new());
    let clone = rig.px.path("project");
    rig.px.repo.git(&["clone", "--quiet", text(&project.canonicalize().unwrap()), text(&clone)]);
    rig.px.repo = Repo { root: clone };
    // The bare suite installs nothing either.
    rig.px.repo.write(".px/verify.toml", "setup = []\n");
    rig.warm_up();

    let began = Instant::now();
    assert!(rig.px.program("sh", &["-c", command]).into_command().output().unwrap().status.success());
    let bare = began.elapsed().as_secs_f64();

    let newest = rig.px.repo.git(&["rev-parse", "HEAD"]);
    rig.px.repo.git(&["reset", "--quiet", "--hard", "HEAD^"]);
    let [cold, cached] = [(); 2].map(|()| {
        rig.px.api.play([Reply::bash(&format!("git diff --binary HEAD {newest} | git apply"))]);
        rig.ctl(&["run", "Make the change.", "--require-proof", "--verify", command], 0).as_secs_f64()
    });
    [bare, cold, cached]
}
