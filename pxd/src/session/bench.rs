//! Gets a session's folder ready to work in: the worktree, its setup and the baseline.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use px_proto::{Error, ErrorKind, Kind, McpServer, Result};
use tokio_util::sync::CancellationToken;

use super::{Hub, Live};
use crate::base::env::Env;
use crate::base::fs::private_folder;
use crate::base::task::blocking;
use crate::config::home::Home;
use crate::config::settings::Settings;
use crate::exec::{self, Sandbox, Shell};
use crate::mcp::{self, Servers};
use crate::model::credentials::Credentials;
use crate::store::{Record, Worktree};
use crate::verify::{self, Baseline, Recipe};
use crate::work::{Stop, Work, attachment};
use crate::workdir::Workdir;
use crate::workspace::{Repo, Workspace};

/// Brings together all that the agent needs.
pub async fn open_work(
    hub: &Hub,
    live: &Live,
    settings: Settings,
    credentials: &Credentials,
    cancel: &CancellationToken,
) -> Result<Work, Stop> {
    let mcp = live.servers(hub, &settings, &credentials.env)?;
    let workdir = live.ready_workdir(hub, &settings, &credentials.env, cancel).await?;
    let (services, journal, endpoint) = (hub.services.clone(), live.journal.clone(), credentials.endpoint.clone());
    let work = Work { services, journal, workdir, mcp, settings, endpoint, cancel: cancel.clone() };
    if live.journal.read(|record| record.kind == Kind::Run) {
        live.baseline(hub, &work.workdir, &work.settings, cancel).await?;
    }
    Ok(work)
}

impl Live {
    /// The session's files and checkpoints, without running anything.
    pub async fn workspace(&self, hub: &Hub, env: &Env) -> Result<Workspace> {
        if let Some(workdir) = self.held.lock().workdir.clone() {
            return Ok(workdir.workspace.clone());
        }
        let (record, env) = (self.journal.record(), env.clone());
        record.require_files()?;
        let folder = hub.services.home.session(&record.id);
        blocking(move || {
            private_folder(&folder)?;
            Workspace::open(&Repo::discover(&record.repo, &env)?, record.root(), &folder)
        })
        .await
    }

    /// The same, with the files put back that a crash during verify left swapped. No verify may be running.
    pub async fn recovered_workspace(&self, hub: &Hub, env: &Env) -> Result<Workspace> {
        let workspace = self.workspace(hub, env).await?;
        if !workspace.root().is_dir() {
            return Ok(workspace);
        }
        let folder = hub.services.home.session(&self.journal.id);
        blocking(move || verify::recover(&workspace, &folder).map(|()| workspace)).await
    }

    /// The workdir, made and set up if this is the first time.
    pub async fn ready_workdir(
        &self,
        hub: &Hub,
        settings: &Settings,
        env: &Env,
        cancel: &CancellationToken,
    ) -> Result<Workdir> {
        let (home, record) = (&hub.services.home, self.journal.record());
        let kept = self.held.lock().workdir.clone();
        let mut workdir = match kept {
            Some(workdir) if record.start_tree.is_some() => workdir,
            _ => {
                let workspace = self.checked_out(hub, &record, env).await?;
                new_workdir(home, settings, env, workspace, &home.session(&record.id))?
            }
        };
        workdir.cancel = cancel.clone();
        self.keep(&workdir);
        if record.start_tree.is_none() {
            self.announce_gaps(settings)?;
            self.set_up(hub, &workdir).await?;
        } else if record.kind != Kind::Plan
            && let Some(worktree) = record.worktree
        {
            workdir.git(move |workspace| workspace.reattach(&worktree.branch)).await?;
        }
        // Setup may have made a virtualenv, and a later prompt may come from another terminal.
        workdir.env = command_env(env, &workdir.workspace);
        self.keep(&workdir);
        Ok(workdir)
    }

    /// Supplies what a new worktree lacks, and takes the starting checkpoint.
    async fn set_up(&self, hub: &Hub, workdir: &Workdir) -> Result<()> {
        if !workdir.workspace.in_place()
            && let Some(recipe) = hub.services.store.attachment::<Recipe>(&self.journal.id, attachment::RECIPE)?
        {
            if let Some(setup) = recipe.setup.as_ref().filter(|setup| !setup.is_empty()) {
                self.journal.phase("setup", setup.join(" && "))?;
            }
            for notice in verify::prepare(workdir, &recipe).await? {
                self.journal.notice(notice, None)?;
            }
        }
        let tree = workdir.git(Workspace::checkpoint).await?.tree;
        self.journal.commit(|change| change.start_tree = Some(tree))
    }

    fn keep(&self, workdir: &Workdir) {
        let mut held = self.held.lock();
        held.workdir = Some(workdir.clone());
        held.used = Some(Instant::now());
    }

    async fn checked_out(&self, hub: &Hub, record: &Record, env: &Env) -> Result<Workspace> {
        if record.start_tree.is_none()
            && let Some(Worktree { path, branch, start, .. }) = record.worktree.clone()
        {
            self.journal.phase("worktree", &branch)?;
            let (repo, env, folder) = (record.repo.clone(), env.clone(), hub.services.home.session(&record.id));
            let created = blocking(move || {
                private_folder(&folder)?;
                Workspace::create(&Repo::discover(&repo, &env)?, &path, Some(&branch), &start, &folder)
            });
            return created.await;
        }
        let workspace = self.recovered_workspace(hub, env).await?;
        if !workspace.root().is_dir() {
            return Err(Error::new(ErrorKind::Git, format!("{} is gone", workspace.root().display()))
                .hint("start a new run, with `--base` and this one's branch"));
        }
        Ok(workspace)
    }

    fn announce_gaps(&self, settings: &Settings) -> Result<()> {
        let mut gaps =
            if settings.sandbox.enabled { exec::not_enforced() } else { vec!["The sandbox is switched off.".into()] };
        if self.journal.read(|record| record.worktree.is_none()) {
            gaps.push("Commands can write all of this checkout, .git included.".into());
        }
        gaps.into_iter().try_for_each(|gap| self.journal.notice(gap, None))
    }

    /// The tests' results before any edit, taken once unless the environment has lost its secrets.
    pub async fn baseline(
        &self,
        hub: &Hub,
        workdir: &Workdir,
        settings: &Settings,
        cancel: &CancellationToken,
    ) -> Result<Baseline, Stop> {
        let (store, record) = (&hub.services.store, self.journal.record());
        if !record.baseline_stale
            && let Some(baseline) = store.attachment(&record.id, attachment::BASELINE)?
        {
            return Ok(baseline);
        }
        let recipe = self.recipe(hub)?;
        self.journal.phase("baseline", &recipe)?;
        let _slot = hub.services.verify_slot(settings, !record.job.detached, cancel).await?;
        // A chat or a fork may have been edited long before anyone asks for its baseline.
        let edited = record.cursor.turns > 0 || record.kind == Kind::Chat;
        let baseline = match record.start_tree {
            Some(start) if edited => verify::renew_baseline(workdir, &recipe, &start).await?,
            _ => verify::baseline(workdir, &recipe).await?,
        };
        store.attach(&record.id, attachment::BASELINE, &baseline)?;
        baseline.notes.iter().try_for_each(|note| self.journal.notice(note, None))?;
        self.journal.commit(|change| {
            change.start_tree = Some(baseline.tree.clone());
            change.baseline_stale = false;
        })?;
        Ok(baseline)
    }

    pub fn recipe(&self, hub: &Hub) -> Result<Recipe> {
        let recipe = hub.services.store.attachment(&self.journal.id, attachment::RECIPE)?;
        recipe
            .ok_or_else(|| Error::new(ErrorKind::Verify, "this session has no verify command").hint("run `pxctl init`"))
    }

    /// The user's servers, then a trusted repository's, then the client's.
    fn servers(&self, hub: &Hub, settings: &Settings, env: &Env) -> Result<Arc<Servers>> {
        if let Some(running) = self.held.lock().mcp.clone() {
            return Ok(running);
        }
        let repo = self.journal.read(|record| record.repo.clone());
        let mut configs = settings.mcp.clone();
        configs.extend(self.project_servers(hub, &repo)?);
        let mut held = self.held.lock();
        configs.extend(held.mcp_servers.clone());
        Ok(held.mcp.insert(Arc::new(Servers::start(configs, &repo, env, &hub.services.home.processes()))).clone())
    }

    fn project_servers(&self, hub: &Hub, repo: &Path) -> Result<BTreeMap<String, McpServer>> {
        let (why, hint) = match mcp::project_servers(repo) {
            Ok(None) => return Ok(BTreeMap::new()),
            Ok(Some((hash, servers))) if hub.services.store.fact(&trusted_name(repo))? == Some(hash.clone()) => {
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

pub(super) fn command_env(env: &Env, workspace: &Workspace) -> Env {
    if workspace.in_place() {
        env.clone()
    } else {
        verify::environment(env.clone(), workspace.repo().root(), workspace.root())
    }
}

pub(super) fn new_workdir(
    home: &Home,
    settings: &Settings,
    env: &Env,
    workspace: Workspace,
    folder: &Path,
) -> Result<Workdir> {
    let sandbox = Sandbox {
        settings: settings.sandbox.clone(),
        checkout: workspace.repo().root().into(),
        state: home.paths.state.clone(),
        socket: home.paths.socket.clone(),
        hidden: home.hidden(),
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
