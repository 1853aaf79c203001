//! A verdict that can be relied on, a checkout that stays as it is, and results that land whole or not at all.

mod apply;
mod cleanup;
mod containment;
mod hooks;
mod leaks;
mod mishaps;
mod secrets;
mod verdicts;
mod worktrees;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

/// Green once `add` is fixed, at a fraction of pytest's cost.
const CHECK: &str = "grep -q 'a + b' calc.py";

/// A run that is judged by [`CHECK`].
#[track_caller]
fn checked(px: &Px, flags: &[&str]) -> Run {
    px.run("Fix add.", &[&["--verify", CHECK], flags].concat())
}

/// With a model that fixes `add` in every session.
fn fixer() -> Px {
    Px::new(Script::per_session([fix()]))
}

fn fixed() -> String {
    CALC.replace("a - b", "a + b")
}

fn hook(repo: &Repo, name: &str, script: &str) {
    let path = repo.root.join(".git/hooks").join(name);
    write(&path, format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// All that the user would notice: their refs and worktrees, the index, and the files.
fn state(repo: &Repo) -> [String; 5] {
    let questions: [&[&str]; 5] =
        [&["for-each-ref"], &["worktree", "list"], &["status", "--porcelain"], &["diff"], &["diff", "--cached"]];
    questions.map(|question| repo.git(question))
}
