//! verify against real repositories and real runners.

mod leftovers;
mod mutants;
mod proof;
mod python;
mod refusals;
mod registries;
mod rust;
mod selection;
mod supplies;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use px_proto::{Result, Verdict};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::init::init;
use super::judge::{Case, Policy};
use super::*;
use px_base::env::Env;
use px_workspace::Workdir;
use px_workspace::exec::{self, Sandbox, SandboxSettings, Shell};
use px_workspace::git::{Repo, Workspace};

/// A checkout with one commit, and px's state beside it.
struct Project {
    home: TempDir,
    env: Env,
}

/// One session's worktree.
struct Session {
    workspace: Workspace,
    shell: Arc<Shell>,
    env: Env,
    cancel: CancellationToken,
    cache: PathBuf,
    recipe: Recipe,
}

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let foreign = |name: &str| name.starts_with("GIT_") || name == "VIRTUAL_ENV";
        let env = Env::inherited().retaining(|name, _| !foreign(name)).with("GIT_CONFIG_GLOBAL", "/dev/null");
        let project = Self { home: TempDir::new().unwrap(), env };
        for (path, text) in files {
            let path = project.checkout().join(path);
            disk::make_parent(&path).unwrap();
            fs::write(path, text).unwrap();
        }
        project.sh("git init -q && git add . && git -c user.name=t -c user.email=t@example.invalid commit -qm start");
        project
    }

    fn checkout(&self) -> PathBuf {
        self.home.path().canonicalize().unwrap().join("checkout")
    }

    /// A folder outside the worktree that commands may write.
    fn outside(&self) -> PathBuf {
        let outside = self.checkout().with_file_name("outside");
        fs::create_dir_all(&outside).unwrap();
        outside
    }

    fn sh(&self, script: &str) -> String {
        sh(&self.checkout(), &self.env, script)
    }

    fn session(&self, flag: Option<&str>) -> Session {
        let (checkout, state) = (self.checkout(), self.checkout().with_file_name("state"));
        fs::create_dir_all(&state).unwrap();
        let folder = tempfile::tempdir_in(&state).unwrap().keep();
        let repo = Repo::discover(&checkout, &self.env).unwrap();
        let start = repo.resolve("HEAD").unwrap();
        let workspace = Workspace::create(&repo, &folder.join("tree"), None, &start, &folder).unwrap();
        let env = environment(self.env.clone(), &checkout, workspace.root());
        let settings = SandboxSettings { writable: vec![self.outside()], ..SandboxSettings::default() };
        let sandbox = Sandbox {
            settings,
            checkout,
            state: state.clone(),
            socket: state.join("s"),
            hidden: vec![],
            seal: Default::default(),
        };
        Session {
            shell: Arc::new(Shell::new(sandbox, &folder, &state.join("registry")).unwrap()),
            env: env.with("OUTSIDE", self.outside().to_str().unwrap()),
            cancel: CancellationToken::new(),
            cache: state.join("cache"),
            recipe: Recipe::find(flag, &repo, &start, &self.env).unwrap(),
            workspace,
        }
    }

    /// The judgement on what `change` does to a fresh worktree.
    async fn judge(&self, flag: Option<&str>, change: &str) -> Judgement {
        let session = self.session(flag);
        let baseline = session.start().await.unwrap();
        session.judge(&baseline, change).await
    }
}

impl Session {
    fn workdir(&self) -> Workdir {
        Workdir {
            workspace: self.workspace.clone(),
            shell: self.shell.clone(),
            env: self.env.clone(),
            cancel: self.cancel.clone(),
            cache: self.cache.clone(),
        }
    }

    fn sh(&self, script: &str) -> String {
        sh(self.workspace.root(), &self.env, script)
    }

    async fn start(&self) -> Result<Baseline> {
        prepare(&self.workdir(), &self.recipe).await?;
        baseline(&self.workdir(), &self.recipe).await
    }

    /// Judges `change` on the starting tree, and checks that judging leaves the worktree as it found it.
    async fn judge(&self, baseline: &Baseline, change: &str) -> Judgement {
        self.judge_with(&Policy::default(), baseline, change).await
    }

    async fn judge_with(&self, policy: &Policy, baseline: &Baseline, change: &str) -> Judgement {
        self.workspace.restore(&baseline.tree, None).unwrap();
        self.sh(change);
        let before = self.workspace.checkpoint().unwrap().tree;
        let judgement = judge(&self.workdir(), &self.recipe, baseline, policy).await.unwrap();
        assert_eq!([&judgement.tree, &self.workspace.checkpoint().unwrap().tree], [&before; 2], "{change}");
        judgement
    }

    /// Each case is a change, and the word for the rule that must judge it.
    async fn expect(&self, cases: &[(&str, &str)]) {
        let baseline = self.start().await.unwrap();
        for (change, reason) in cases {
            let judgement = self.judge(&baseline, change).await;
            assert_eq!(judgement.reason.as_str(), *reason, "{change}\n{}", judgement.feedback);
        }
    }
}

async fn judge(workdir: &Workdir, recipe: &Recipe, baseline: &Baseline, policy: &Policy) -> Result<Judgement> {
    judge::judge(Case { workdir, baseline, recipe, policy, progress: &|_| {} }).await
}

/// In the script, `sub FILE OLD NEW` replaces plain text.
fn sh(folder: &Path, env: &Env, script: &str) -> String {
    let sub = r#"sub() { text=$(cat "$1"); printf '%s\n' "${text//"$2"/$3}" > "$1"; }"#;
    let output = exec::trusted("bash", &["-ec", &format!("{sub}\n{script}")], folder, env, b"").unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn futures_can_be_spawned() {
    fn is_send(_: impl Send) {}
    let _ = |workdir: &Workdir, recipe: &Recipe, old: &Baseline| {
        is_send((prepare(workdir, recipe), baseline(workdir, recipe)));
        is_send(judge(workdir, recipe, old, &Policy::default()));
        is_send(init(workdir.workspace.repo(), workdir, &Default::default()));
    };
}
