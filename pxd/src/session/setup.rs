//! Gets a session's folder ready to work in: the worktree, its setup and the MCP servers.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use px_proto::{Error, ErrorKind, Kind, McpServer, Result};
use tokio_util::sync::CancellationToken;

use super::forge::NETWORK_IS_OPEN;
use super::handle::{Handle, Owner};
use crate::agent::{self, Work};
use crate::config::home::Home;
use crate::config::settings::Settings;
use crate::mcp::{self, Servers};
use crate::model::credentials::Credentials;
use crate::state::{Files, Record, WorktreePlan};
use crate::store::attachment;
use px_base::env::Env;
use px_base::fs::private_folder;
use px_judge::{Baseline, Recipe};
use px_workspace::Workdir;
use px_workspace::exec::Seal;
use px_workspace::exec::{self, Sandbox, Shell};
use px_workspace::git::{Repo, Workspace};
use px_workspace::task::blocking;

impl Handle {
    /// The session's files and checkpoints. Nothing is run or changed.
    pub async fn workspace(&self, env: &Env) -> Result<Workspace> {
        if let Some(workdir) = self.resources.lock().workdir.clone() {
            return Ok(workdir.workspace);
        }
        let record = self.journal.record();
        let folder = self.folder();
        let env = env.clone();
        blocking(move || {
            let root = record.root()?;
            private_folder(&folder)?;
            Workspace::open(&Repo::discover(record.repo(), &env)?, root, &folder)
        })
        .await
    }

    pub fn recipe(&self) -> Result<Option<Recipe>> {
        self.services.store.attachment(self.id(), attachment::RECIPE)
    }
}

impl Owner {
    /// Brings together all that the agent needs.
    pub async fn open_work(
        &self,
        settings: Settings,
        credentials: &Credentials,
        cancel: &CancellationToken,
    ) -> Result<Work> {
        require_sandbox(&settings)?;
        let settings = self.permitted_settings(&settings);
        if self.is_restricted() && settings.sandbox.network {
            self.journal.notice(NETWORK_IS_OPEN, None)?;
        }
        let mcp = self.servers(&settings, &credentials.env)?;
        let workdir = self.open_workdir(&settings, &credentials.env, cancel).await?;
        let is_set_up = self.surround(&workdir).await?;
        self.set_up_again(&workdir, is_set_up).await?;
        Ok(Work {
            services: self.services.clone(),
            journal: self.writer.clone(),
            workdir,
            mcp,
            settings,
            endpoint: credentials.endpoint.clone(),
            cancel: cancel.clone(),
        })
    }

    /// The session's files, with those put back that a crash during verify left swapped.
    pub async fn recovered_workspace(&self, env: &Env) -> Result<Workspace> {
        let workspace = self.workspace(env).await?;
        if !workspace.root().is_dir() {
            return Ok(workspace);
        }
        let folder = self.folder();
        blocking(move || px_judge::recover(&workspace, &folder).map(|()| workspace)).await
    }

    /// The folder to run commands in. The first time, the worktree is made and set up.
    pub async fn workdir(&self, settings: &Settings, env: &Env, cancel: &CancellationToken) -> Result<Workdir> {
        let workdir = self.open_workdir(settings, env, cancel).await?;
        self.surround(&workdir).await?;
        Ok(workdir)
    }

    async fn open_workdir(&self, settings: &Settings, env: &Env, cancel: &CancellationToken) -> Result<Workdir> {
        let home = &self.services.home;
        let settings = &self.permitted_settings(settings);
        let env = &self.permitted_env(env);
        let files = self.journal.read(|record| record.files().clone());
        let kept = self.resources.lock().workdir.clone().filter(|_| files.start_tree().is_some());
        let mut workdir = match kept {
            Some(workdir) => workdir,
            None => {
                let seal = self.journal.read(|record| record.options().seal.clone()).unwrap_or_default();
                new_workdir(home, settings, env, self.check_out(&files, env).await?, &self.folder(), seal)?
            }
        };
        workdir.cancel = cancel.clone();
        self.keep(&workdir);
        match files {
            Files::Planned(_) | Files::InPlace { start_tree: None } => self.set_up(&workdir, settings).await?,
            Files::Ready(worktree) => workdir.git(move |workspace| workspace.reattach(&worktree.plan.branch)).await?,
            _ => {}
        }
        // Setup may have made a virtualenv, and a later prompt may come from another terminal.
        workdir.env = command_env(env, &workdir.workspace);
        self.keep(&workdir);
        Ok(workdir)
    }

    /// Leads a worktree's commands to servers of their own, also in a chat that has no verify command. Returns
    /// whether what setup did still fits those.
    async fn surround(&self, workdir: &Workdir) -> Result<bool> {
        let start = self.journal.read(|record| record.files().start_tree().cloned());
        let Some(start) = start.filter(|_| !workdir.workspace.in_place()) else { return Ok(true) };
        px_judge::reopen(workdir, &self.recipe()?.unwrap_or_default(), &start).await
    }

    fn keep(&self, workdir: &Workdir) {
        let mut resources = self.resources.lock();
        resources.workdir = Some(workdir.clone());
        resources.last_used = Some(Instant::now());
    }

    async fn check_out(&self, files: &Files, env: &Env) -> Result<Workspace> {
        if let Files::Planned(plan) = files {
            return self.create_worktree(plan.clone(), env.clone()).await;
        }
        let workspace = self.recovered_workspace(env).await?;
        if !workspace.root().is_dir() {
            return Err(Error::new(ErrorKind::Git, format!("{} is gone", workspace.root().display()))
                .hint("start a new run, with `--base` and this one's branch"));
        }
        Ok(workspace)
    }

    async fn create_worktree(&self, plan: WorktreePlan, env: Env) -> Result<Workspace> {
        self.journal.phase("worktree", &plan.branch)?;
        let repo = self.journal.read(|record| record.repo().to_owned());
        let folder = self.folder();
        blocking(move || {
            private_folder(&folder)?;
            Workspace::create(&Repo::discover(&repo, &env)?, &plan.path, Some(&plan.branch), &plan.start, &folder)
        })
        .await
    }

    /// Installs what a new worktree lacks, and takes the starting checkpoint.
    async fn set_up(&self, workdir: &Workdir, settings: &Settings) -> Result<()> {
        let mut notices =
            if settings.sandbox.enabled { exec::not_enforced() } else { vec!["The sandbox is switched off.".into()] };
        if self.journal.read(Record::kind) == Kind::Chat && workdir.workspace.in_place() {
            notices.push("Commands can write all of this checkout, .git included.".into());
        }
        notices.into_iter().try_for_each(|notice| self.journal.notice(notice, None))?;
        if let Some(recipe) = self.recipe()?.filter(|_| !workdir.workspace.in_place()) {
            if let Some(setup) = recipe.setup.as_ref().filter(|setup| !setup.is_empty()) {
                self.journal.phase("setup", setup.join(" && "))?;
            }
            for notice in px_judge::prepare(workdir, &recipe).await? {
                self.journal.notice(notice, None)?;
            }
        }
        let tree = workdir.git(Workspace::checkpoint).await?.tree;
        self.writer.commit(|record| record.set_start_tree(tree))
    }

    /// Installs what the commits that a rebase brought in need, and fills the services again after a rest.
    async fn set_up_again(&self, workdir: &Workdir, is_set_up: bool) -> Result<()> {
        let Some(recipe) = self.recipe()? else { return Ok(()) };
        let record = self.journal.record();
        let Some(start) = record.files().start_tree().filter(|_| !workdir.workspace.in_place()) else { return Ok(()) };
        if record.rebased().is_none() {
            return if is_set_up { Ok(()) } else { px_judge::refill(workdir, &recipe, Some(start)).await };
        }
        // Setup may fail on a conflict, or on what the model is about to mend. Verify runs it again.
        let notices = px_judge::prepare(workdir, &recipe).await.unwrap_or_else(|error| vec![error.message]);
        notices.into_iter().try_for_each(|notice| self.journal.notice(notice, None))
    }

    /// Keeps the commit that a worktree is to start from, so that git does not prune it while the session waits.
    pub async fn keep_start(&self, env: &Env) -> Result<()> {
        let record = self.journal.record();
        let env = env.clone();
        blocking(move || {
            let Some(plan) = record.files().plan() else { return Ok(()) };
            Repo::discover(record.repo(), &env)?.keep(record.id(), "start", &plan.start).map(drop)
        })
        .await
    }

    /// The tests' results before any edit.
    pub async fn baseline(&self, workdir: &Workdir, settings: &Settings) -> Result<Baseline> {
        agent::baseline(&self.services, &self.writer, workdir, settings, &self.required_recipe()?).await
    }

    pub fn required_recipe(&self) -> Result<Recipe> {
        let missing = || Error::new(ErrorKind::Verify, "this session has no verify command").hint("run `pxctl init`");
        self.recipe()?.ok_or_else(missing)
    }

    /// Starts the user's MCP servers, then a trusted repository's, then the client's.
    fn servers(&self, settings: &Settings, env: &Env) -> Result<Arc<Servers>> {
        if let Some(running) = self.resources.lock().mcp.clone() {
            return Ok(running);
        }
        let repo = self.journal.read(|record| record.repo().to_owned());
        let mut configs = settings.mcp.clone();
        configs.extend(self.project_servers(&repo)?);
        // A server is outside the sandbox, so it could reach what a seal or a restriction keeps from commands.
        if self.is_restricted() || self.journal.read(|record| record.options().seal.is_some()) {
            configs.clear();
        }
        let mut resources = self.resources.lock();
        configs.extend(resources.client_servers.clone());
        Ok(resources.mcp.insert(Arc::new(Servers::start(configs, &repo, env, &self.services.home.processes()))).clone())
    }

    fn project_servers(&self, repo: &Path) -> Result<BTreeMap<String, McpServer>> {
        let (why, hint) = match mcp::project_servers(repo) {
            Ok(None) => return Ok(BTreeMap::new()),
            Ok(Some((hash, servers))) if self.services.store.fact(&trusted_name(repo))? == Some(hash.clone()) => {
                return Ok(servers);
            }
            Ok(Some(_)) => ("it is not trusted as it stands".into(), Some("read it, then run `pxctl trust`".into())),
            Err(error) => (error.message, error.hint),
        };
        self.journal.notice(format!("the servers in .mcp.json were not started: {why}"), hint.as_deref())?;
        Ok(BTreeMap::new())
    }
}

/// The name of the fact that holds the hash of a repository's trusted `.mcp.json`.
pub fn trusted_name(repo: &Path) -> String {
    format!("trusted {}", repo.display())
}

/// Refuses to let a model run commands on a system that gives no sandbox, unless the user has switched that off.
pub fn require_sandbox(settings: &Settings) -> Result<()> {
    if !settings.sandbox.enabled || exec::can_confine() {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Config, "this system gives px no sandbox")
        .detail(exec::not_enforced().join("\n"))
        .hint("to run the model's commands without one, set `enabled = false` under [sandbox] in config.toml"))
}

pub fn command_env(env: &Env, workspace: &Workspace) -> Env {
    let checkout = workspace.repo().root();
    let env = px_ecosystems::with_secrets_of(env.clone(), checkout);
    if workspace.in_place() { env } else { px_judge::environment(env, checkout, workspace.root()) }
}

pub fn new_workdir(
    home: &Home,
    settings: &Settings,
    env: &Env,
    workspace: Workspace,
    folder: &Path,
    mut seal: Seal,
) -> Result<Workdir> {
    if !seal.closed.is_empty() {
        seal.open.extend([workspace.root(), folder].map(Path::to_owned));
    }
    let sandbox = Sandbox {
        settings: settings.sandbox.clone(),
        checkout: workspace.repo().root().into(),
        state: home.paths.state.clone(),
        socket: home.paths.socket.clone(),
        hidden: home.hidden(),
        seal,
    };
    let shell = Arc::new(Shell::new(sandbox, folder, &home.processes())?);
    Ok(Workdir {
        env: command_env(env, &workspace),
        workspace,
        shell,
        cancel: CancellationToken::new(),
        cache: home.cache(),
    })
}
