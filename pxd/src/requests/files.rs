//! Works on the files of a session: shows them, tests them, and applies them.

use px_proto::{Applied, ApplyParams, Diff, Result, SessionId, Verification, VerifyParams, WorktreeInfo};

use super::history::put_down;
use crate::base::task::blocking;
use crate::config::settings::Settings;
use crate::model::credentials::Client;
use crate::session::{self, Hub};
use crate::store::{Filter, Outcome};
use crate::verify::{self, Recipe};
use crate::work::attachment;
use crate::{agent, workspace};

pub fn list(hub: &Hub) -> Result<Vec<WorktreeInfo>> {
    let records = hub.services.store.records(&Filter { children: true, ..Filter::default() })?;
    let kept = records.into_iter().filter_map(|record| {
        let worktree = record.own_worktree()?.clone();
        Some(WorktreeInfo { id: record.id, repo: record.repo, path: worktree.path, branch: worktree.branch })
    });
    Ok(kept.collect())
}

pub async fn diff(hub: &Hub, client: &Client, id: &SessionId) -> Result<Diff> {
    let live = hub.worker(id)?;
    let Some(start) = live.journal.record().start_tree else { return Ok(Diff::default()) };
    let workspace = live.workspace(hub, &client.env).await?;
    let committed = live.journal.record().worktree.and_then(|worktree| worktree.committed);
    blocking(move || match committed {
        Some((_, tree)) if !workspace.root().is_dir() => workspace.diff(&start, &tree),
        _ => workspace.diff(&start, &workspace.checkpoint()?.tree),
    })
    .await
}

/// In a worktree this gives the files a verdict. In place, or for another command, there is no baseline,
/// so it only runs the tests.
pub async fn verify(hub: &Hub, client: &Client, params: VerifyParams) -> Result<Verification> {
    let live = hub.worker(&params.id)?;
    let _gate = live.resting().await?;
    let (store, settings, cancel) = (&hub.services.store, Settings::load(&hub.services.home)?, live.arm(hub));
    let verified = async {
        let workdir = live.ready_workdir(hub, &settings, &client.env, &cancel).await?;
        let recipe = match store.attachment(&live.journal.id, attachment::RECIPE)? {
            Some(recipe) if params.command.is_none() => recipe,
            _ => {
                let (command, env) = (params.command.clone(), client.env.clone());
                let find = move |files: &workspace::Workspace| {
                    Recipe::find(command.as_deref(), files.repo(), &files.repo().resolve("HEAD")?, &env)
                };
                workdir.git(find).await?
            }
        };
        if workdir.workspace.in_place() || params.command.is_some() {
            let _slot = hub.services.verify_slot(&settings, true, &cancel).await?;
            return verify::check(&workdir, &recipe).await;
        }
        store.attach(&live.journal.id, attachment::RECIPE, &recipe)?;
        let baseline = live.baseline(hub, &workdir, &settings, &cancel).await?;
        let _slot = hub.services.verify_slot(&settings, true, &cancel).await?;
        let record = live.journal.record();
        let judgement = verify::judge(&workdir, &recipe, &baseline, record.job.allow_test_changes).await?;
        let (start, tree) = (baseline.tree, judgement.tree.clone());
        let diffstat = workdir.git(move |workspace| workspace.diff(&start, &tree)).await?.diffstat;
        let summary = record.outcome.map(|outcome| outcome.summary).unwrap_or_default();
        live.journal.commit(|change| {
            change.outcome = Some(Outcome { summary, diffstat, ..agent::judged(judgement.clone()) })
        })?;
        let verify::Judgement { verdict, green, tests, notes, feedback, .. } = judgement;
        Ok(Verification { verdict: Some(verdict), green, tests, notes, output: feedback })
    };
    let verified = verified.await;
    let tidied = put_down(hub, client, &live).await;
    verified.and_then(|verified| tidied.map(|()| verified))
}

pub async fn apply(hub: &Hub, client: &Client, params: ApplyParams) -> Result<Applied> {
    let live = hub.worker(&params.id)?;
    let _gate = live.resting().await?;
    session::apply(hub, &live, &client.env, params.force).await
}
