//! These tests drive real git on throwaway repositories.

mod apply;
mod checkpoints;
mod rebase;
mod rewind;
mod worktrees;

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use px_proto::{Applied, Error, Result};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::*;
use px_base::env::Env;

const BRANCH: &str = "px/task";
const SAVED: &str = "refs/px/saved/task";

/// A user with a checkout. Git knows no identity for them outside the tests' own scripts.
struct User {
    home: TempDir,
    env: Env,
    repo: Repo,
}

struct Run {
    workspace: Workspace,
    start: CommitId,
    start_tree: TreeId,
}

impl User {
    /// Commits whatever `setup` leaves, on top of two files.
    fn new(setup: &str) -> Self {
        Self::with("", &format!("seq 9 > a.txt; echo b > b.txt; {setup}\ngit add -A; git commit -qm first"))
    }

    fn with(init_flags: &str, setup: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let config = "[user]\nuseConfigOnly = true\n[protocol \"file\"]\nallow = always\n";
        fs::write(home.path().join(".gitconfig"), config).unwrap();
        let env = Env::inherited()
            .retaining(|name, _| name == "PATH")
            .with("HOME", home.path().to_str().unwrap())
            .with("GIT_CONFIG_NOSYSTEM", "1");
        shell(home.path(), &env, &format!("git init -q -b main {init_flags} repo; cd repo; {setup}"));
        let repo = Repo::discover(&home.path().join("repo"), &env).unwrap();
        Self { home, env, repo }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn sh(&self, script: &str) -> String {
        shell(self.repo.root(), &self.env, script)
    }

    fn run(&self) -> Run {
        self.run_from(self.repo.resolve("HEAD").unwrap())
    }

    fn run_from(&self, start: CommitId) -> Run {
        let workspace = Workspace::create(&self.repo, &self.path("work"), Some(BRANCH), &start, &self.path("session"));
        let workspace = workspace.unwrap();
        Run { start_tree: workspace.checkpoint().unwrap().tree, workspace, start }
    }

    fn in_place(&self) -> Workspace {
        Workspace::open(&self.repo, self.repo.root(), &self.path("session")).unwrap()
    }

    fn sh_in(&self, workspace: &Workspace, script: &str) -> String {
        shell(workspace.root(), &self.env, script)
    }

    /// Runs `script` between two checkpoints.
    fn step(&self, workspace: &Workspace, script: &str) -> (TreeId, TreeId) {
        let before = workspace.checkpoint().unwrap().tree;
        self.sh_in(workspace, script);
        (before, workspace.checkpoint().unwrap().tree)
    }

    /// Runs `script` in the worktree and commits the result.
    fn finish(&self, run: &Run, script: &str) -> CommitId {
        let (_, tree) = self.step(&run.workspace, script);
        run.workspace.commit(BRANCH, &run.start, &run.start_tree, &tree, "Do the task").unwrap()
    }

    fn prepare(&self, change: &Changeset) -> Result<Apply> {
        match Apply::prepare(&self.repo, change, &self.repo.destination()?, &self.path("session"))? {
            Fit::Fits(apply) => Ok(*apply),
            other => Err(Error::usage(format!("{other:?}"))),
        }
    }

    fn make(&self, apply: Apply, message: &str) -> Result<Applied> {
        let (folder, cancel) = (self.path("session"), CancellationToken::new());
        let candidate = apply.commit(Some(message), &folder, &cancel)?;
        apply.land(candidate, &folder, &cancel)?.ok_or(Error::usage("it has moved"))
    }

    fn apply(&self, change: &Changeset) -> Result<Applied> {
        self.make(self.prepare(change)?, "Land")
    }

    /// HEAD, the index and the files.
    fn state(&self) -> String {
        self.sh("git rev-parse HEAD; git status --porcelain --ignored; git diff; git diff --cached; ls .git")
    }
}

impl Run {
    fn change(&self, result: &CommitId) -> Changeset {
        Changeset { start: self.start.clone(), result: result.clone(), earlier: Vec::new(), uncommitted: false }
    }

    fn remove(&self) -> Result<Option<String>> {
        self.workspace.remove(Some(BRANCH), SAVED, &self.workspace.home.join("ignored"), &self.start, &self.start_tree)
    }
}

#[track_caller]
fn shell(cwd: &Path, env: &Env, script: &str) -> String {
    let mut env = env.clone();
    for role in ["AUTHOR", "COMMITTER"] {
        env = env.with(format!("GIT_{role}_NAME"), "User").with(format!("GIT_{role}_EMAIL"), "user@example.invalid");
    }
    let prelude = r#"swap() { sed "$1" "$2" > "$HOME/swap"; cat "$HOME/swap" > "$2"; }
        hook() { printf '#!/bin/sh\n%s\n' "$2" > ".git/hooks/$1"; chmod +x ".git/hooks/$1"; }"#;
    let output = crate::exec::trusted("bash", &["-ec", &format!("{prelude}\n{script}")], cwd, &env, b"").unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}

#[track_caller]
fn assert_fails<T: fmt::Debug>(result: Result<T>, words: &[&str]) {
    let error = result.unwrap_err().to_string();
    assert!(words.iter().all(|word| error.contains(word)), "{error}");
}

fn changes(workspace: &Workspace, (from, to): &(TreeId, TreeId)) -> Vec<String> {
    workspace.changes(from, to).unwrap().iter().map(|change| format!("{:?} {}", change.status, change.path)).collect()
}
