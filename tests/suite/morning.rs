//! From a night's jobs to commits on the user's branch, or to pull requests.

mod interrupted;
mod judged;
mod queue;
mod rebase;
mod repair;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::harness::*;
use crate::jobs::{submit, wait};

/// A repository whose tests are the scripts in `checks/`, and a model that runs the command in its task.
/// When the work comes back to it, it runs `repair`.
fn night(repair: &'static str) -> Px {
    let px = Px::new(Script::new().otherwise(move |request| {
        let words = request.new_words.join(
            "
",
        );
        match words.lines().find_map(|line| line.strip_prefix("Run: ")) {
            Some(command) => Reply::bash(command),
            None if words.contains("has been rebased") => Reply::bash(repair),
            None => Reply::finish(),
        }
    }));
    px.repo.commit(&[
        (".px/verify.toml", "commands = [\"cat checks/* | sh -e\"]\n"),
        ("checks/always", "true\n"),
        ("name", "old\n"),
        ("list", "one\n"),
    ]);
    px
}

/// A job that has run `command` and passed.
#[track_caller]
fn job(px: &Px, command: &str) -> Run {
    px.run(&format!("Run: {command}"), &[]).ended(Verdict::Passed)
}

/// Keeps both sides of the conflict in `list`.
const KEEP_BOTH: &str = "grep -v '^[<=>]' list > kept; mv kept list";

/// A [`night`] whose checks are reported by name.
fn night_with_names(repair: &'static str) -> Px {
    let px = night(repair);
    let runner = r#"echo 'TAP version 13'; n=0
for t in tests/*.sh; do n=$((n+1)); sh $t && echo "ok $n - $t" || echo "not ok $n - $t"; done; echo 1..$n"#;
    px.repo.commit(&[
        (".px/verify.toml", "commands = ['sh run.sh']\n"),
        ("run.sh", runner),
        ("tests/test_a.sh", "true\n"),
    ]);
    px
}

fn script(path: &Path, body: &str) {
    write(path, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

fn commits(px: &Px) -> usize {
    px.repo.git(&["rev-list", "--count", "HEAD"]).parse().unwrap()
}
