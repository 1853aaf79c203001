//! What tests need beside their files: servers, settings and a home folder. A worktree gets its own of each, so that
//! no job meets another's data or the user's.
//!
//! - `declared` is `[services]`, and `propose` drafts it.
//! - `sources` gathers the variables and the files that `dotenv` reads, and `addresses` finds the servers in them.
//! - `router` points those addresses at servers of the worktree's own, and `plan` applies it to every setting.
//! - `remedies` supplies what a baseline's `failure` turns out to lack, such as a `home`, and `refusals` names the rest.

mod addresses;
mod declared;
mod dotenv;
mod failure;
mod home;
mod plan;
mod propose;
mod refusals;
mod remedies;
mod router;
mod sources;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use px_proto::{Context, ErrorKind, Result};
use px_workspace::Workdir;
use px_workspace::exec::{Purpose, Service, Surroundings};
use px_workspace::git::{TreeId, Workspace};
use serde::{Deserialize, Serialize};

pub use self::declared::Services;
pub use self::plan::Plan;
pub use self::propose::proposed_services;
pub use self::refusals::refuse_if_lacking;
pub use self::remedies::{Remedies, try_remedies};
use crate::{Recipe, disk, execute, guard};

const RECORD: &str = "verify/services.json";

/// What stays the same for a session's servers, also after a restart.
#[derive(Clone, Serialize, Deserialize)]
struct Record {
    password: String,
    /// The servers that px has tried to start unasked, each with the reason if it did not.
    tried: BTreeMap<String, Option<String>>,
    withheld: Vec<router::Withheld>,
}

/// Gives the worktree's commands the surroundings that `recipe` and `tree` call for. The tree is on disk.
pub async fn surround(workdir: &Workdir, recipe: &Recipe, tree: &TreeId) -> Result<Plan> {
    let mut record = Record::load(&workdir.folder())?;
    let mut plan = make_plan(workdir, recipe, tree, &record).await?;
    plan.undeclared.retain(|service| !record.tried.contains_key(&service.name));
    let has_news = !plan.undeclared.is_empty() || plan.withheld != record.withheld;
    if has_news {
        for service in plan.undeclared {
            record.tried.insert(service.name.clone(), try_to_start(workdir, service).await?);
        }
        plan = make_plan(workdir, recipe, tree, &record).await?;
        record.withheld = plan.withheld.clone();
        disk::save(&workdir.folder().join(RECORD), &record)?;
    }
    workdir.shell.set_surroundings(plan.surroundings.clone()).await?;
    Ok(plan)
}

/// Gives commands in the user's own checkout the declared services, and changes nothing else.
pub async fn surround_in_place(workdir: &Workdir, recipe: &Recipe) -> Result<()> {
    let record = Record::load(&workdir.folder())?;
    workdir.shell.set_surroundings(Plan::declared_only(workdir, recipe, &record)?.surroundings).await
}

/// Drops what commands have stored on the servers and in a private home folder.
pub async fn clear(workdir: &Workdir) -> Result<()> {
    if workdir.shell.services_served() == Some(Purpose::Work) {
        workdir.shell.clear_services().await?;
    }
    let home = home::folder(workdir);
    workdir.blocking(move |_, _| px_base::fs::remove_all(&home)).await
}

/// One line for the model about the servers that its commands have, if they have any.
pub fn describe_services(workdir: &Workdir) -> Option<String> {
    let names: Vec<String> = workdir.shell.surroundings().services.into_iter().map(|service| service.name).collect();
    let advice = "your own, already running, and named in the usual variables or .env; verify starts them afresh";
    (!names.is_empty()).then(|| format!("{} ({advice})", names.join(", ")))
}

async fn make_plan(workdir: &Workdir, recipe: &Recipe, tree: &TreeId, record: &Record) -> Result<Plan> {
    let make = {
        let workdir = workdir.clone();
        let recipe = recipe.clone();
        let tree = tree.clone();
        let record = record.clone();
        move |workspace: &Workspace| Plan::make(&workdir, &recipe, &guard::files(workspace, &tree)?, &record)
    };
    workdir.git(make).await
}

/// Returns the reason if the service does not start.
async fn try_to_start(workdir: &Workdir, service: Service) -> Result<Option<String>> {
    workdir.shell.set_surroundings(Surroundings { services: vec![service], ..Surroundings::default() }).await?;
    let started = workdir.start_services(Purpose::Setup).await;
    workdir.shell.clear_services().await?;
    match started {
        Ok(()) => Ok(None),
        Err(_) if workdir.cancel.is_cancelled() => Err(execute::cancelled()),
        Err(error) => {
            let last_line = error.detail.as_deref().and_then(|log| log.lines().next_back());
            Ok(Some(last_line.unwrap_or(&error.message).to_owned()))
        }
    }
}

impl Record {
    fn load(folder: &Path) -> Result<Self> {
        if let Some(record) = disk::load(&folder.join(RECORD)) {
            return Ok(record);
        }
        let mut bytes = [0; 12];
        let read = File::open("/dev/urandom").and_then(|mut source| source.read_exact(&mut bytes));
        read.context(ErrorKind::Other, "cannot make a password for the services")?;
        let record = Self { password: hex::encode(bytes), tried: BTreeMap::new(), withheld: Vec::new() };
        disk::save(&folder.join(RECORD), &record)?;
        Ok(record)
    }
}
