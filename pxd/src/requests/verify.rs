//! `worktree.verify`.

use px_proto::{Result, Verification, VerifyParams};

use super::caller::Caller;
use crate::session::Locked;
use crate::state::{Ending, Options};
use crate::store::attachment;
use crate::verify::{Judgement, Recipe};
use crate::workdir::Workdir;

/// In a worktree this gives the files a verdict. In place, or for another command, there is no baseline,
/// so it only runs the tests.
pub async fn verify(caller: Caller, params: VerifyParams) -> Result<Verification> {
    let session = caller.hub.worker(&params.id)?.lock_at_rest().await?;
    let verified = run_tests(&caller, &session, params.command).await;
    let closed = session.close_workdir(&caller.client.env).await;
    verified.and_then(|verified| closed.map(|()| verified))
}

async fn run_tests(caller: &Caller, session: &Locked, command: Option<String>) -> Result<Verification> {
    let settings = caller.settings()?;
    let workdir = session.workdir(&settings, &caller.client.env, &session.new_cancel_token()).await?;
    let record = session.journal.record();
    let gate = session.services.gate(&settings, &workdir, &Options { detached: false, ..record.options().clone() });
    let recipe = match session.recipe()? {
        Some(recipe) if command.is_none() => recipe,
        _ => find_recipe(caller, &workdir, command.clone()).await?,
    };
    if workdir.workspace.in_place() || command.is_some() {
        return gate.check(&recipe).await;
    }
    session.services.store.attach(session.id(), attachment::RECIPE, &recipe)?;
    let baseline = session.baseline(&workdir, &settings).await?;
    let judgement = gate.judge(&recipe, &baseline).await?;
    let Judgement { tree, verdict, green, tests, notes, feedback, .. } = judgement.clone();
    let diffstat = workdir.git(move |workspace| workspace.diff(&baseline.tree, &tree)).await?.diffstat;
    let summary = record.ending().map(|ending| ending.summary.clone()).unwrap_or_default();
    session.writer.commit(|record| record.end_with(Ending { diffstat, ..judgement.into_ending(summary) }))?;
    Ok(Verification { verdict: Some(verdict), green, tests, notes, output: feedback })
}

async fn find_recipe(caller: &Caller, workdir: &Workdir, command: Option<String>) -> Result<Recipe> {
    let env = caller.client.env.clone();
    workdir.git(move |files| Recipe::find(command.as_deref(), files.repo(), &files.repo().resolve("HEAD")?, &env)).await
}
