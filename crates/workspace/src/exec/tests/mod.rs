mod commands;
mod containment;
mod privacy;
mod unconfined;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use nix::unistd::Pid;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::kernel::{Feature, skipped_without};
use super::*;
use px_base::env::Env;

const PATIENCE: Duration = Duration::from_secs(120);

/// A user's home with a checkout and px's state, and a shell for one of two sessions.
struct Scene {
    shell: Shell,
    sandbox: Sandbox,
    worktree: PathBuf,
    env: Env,
    home: TempDir,
}

impl Scene {
    fn new() -> Self {
        Self::with("checkout", "px", SandboxSettings::default())
    }

    fn with(checkout: &str, state: &str, settings: SandboxSettings) -> Self {
        let home = tempfile::tempdir().unwrap();
        let (checkout, state) = (home.path().join(checkout), home.path().join(state));
        let worktree = state.join("worktrees/mine");
        for folder in [&checkout, &worktree, &state.join("worktrees/other")] {
            fs::create_dir_all(folder).unwrap();
            fs::write(folder.join("file"), "text").unwrap();
        }
        for secret in ["key", "px.db", "px.db-wal"] {
            fs::write(state.join(secret), "secret").unwrap();
        }
        let hidden = vec![state.join("key"), state.join("px.db"), state.join("config.toml")];
        let sandbox =
            Sandbox { settings, checkout, socket: state.join("pxd.sock"), hidden, state, seal: Default::default() };
        let variables = [("HOME", home.path()), ("CHECKOUT", &sandbox.checkout), ("STATE", &sandbox.state)];
        let env = Env::new(variables.map(|(name, path)| (name.into(), path.display().to_string())).into());
        let env = env.with("PATH", std::env::var("PATH").unwrap());
        Self { shell: Self::shell(&sandbox, "mine"), sandbox, worktree, env, home }
    }

    fn shell(sandbox: &Sandbox, session: &str) -> Shell {
        Shell::new(sandbox.clone(), &sandbox.state.join("sessions").join(session), &sandbox.state.join("running"))
            .unwrap()
    }

    fn command(&self, script: &str) -> Command {
        let (cwd, env) = (self.worktree.clone(), self.env.clone());
        let access = Access::Write(vec![cwd.clone()]);
        Command { script: script.into(), cwd, env, timeout: PATIENCE, access, pipefail: false }
    }

    async fn finish(&self, command: Command) -> Finished {
        self.shell.run(command, &CancellationToken::new()).await.unwrap()
    }

    async fn run(&self, script: &str) -> Finished {
        self.finish(self.command(script)).await
    }

    async fn output(&self, script: &str) -> String {
        let finished = self.run(script).await;
        assert!(finished.exit.success(), "{script}: {}", finished.output);
        finished.output
    }

    /// Waits for a process to write its id to this file in the worktree.
    async fn pid(&self, file: &str) -> Pid {
        let read = || fs::read_to_string(self.worktree.join(file)).ok()?.trim().parse().ok();
        Pid::from_raw(eventually(read).await)
    }
}

/// Leaves a process with no parent, session or environment in common with the shell. Its id goes to `file`.
fn daemonise(file: &str) -> String {
    format!("(setsid env -i /bin/sh -c 'echo $$ > {file}; exec sleep 600' &)")
}

fn is_alive(pid: Pid) -> bool {
    linux::process(pid).is_some_and(|process| !process.zombie)
}

async fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let wait = async {
        loop {
            match look() {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.unwrap()
}
