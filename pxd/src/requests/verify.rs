//! `worktree.verify`.

use px_proto::{Result, Verification, VerifyParams};

use super::caller::Caller;
use crate::session::{self, Earlier, Locked};
use crate::state::{Ending, Options};
use crate::store::attachment;
use px_ecosystems::condense::cap;
use px_judge::{Judgement, Recipe};
use px_workspace::Workdir;

const MAX_NOTE_BYTES: usize = 4_000;
const UNFINISHED: &str = "The work is not finished, so the tests give it no verdict. A message goes on with it.";

/// In a worktree this gives the files a verdict, unless the work is unfinished. In place, or for another command, there is no baseline,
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
    let gate = gate.with_mutants(settings.mutants());
    let recipe = match session.recipe()? {
        Some(recipe) if command.is_none() => recipe,
        _ => find_recipe(caller, &workdir, command.clone()).await?,
    };
    let report = |verification: Verification| {
        let note = workdir.env.secrets().mask(&note(&recipe, &verification)).into_owned();
        session.writer.commit(|record| record.tell_model(note)).map(|()| verification)
    };
    if workdir.workspace.in_place() || command.is_some() {
        return report(gate.check(&recipe).await?);
    }
    session.services.store.attach(session.id(), attachment::RECIPE, &recipe)?;
    let baseline = session.baseline(&workdir, &settings).await?;
    let judgement = gate.judge(&recipe, &baseline).await?;
    let Judgement { tree, green, tests, feedback, .. } = judgement.clone();
    let diffstat = workdir.git(move |workspace| workspace.diff(&baseline.tree, &tree)).await?.diffstat;
    // Files that were edited since their verdict are a new result, with nothing to live up to.
    session.current_verdict(&workdir.workspace).await?;
    let earlier = Earlier::of(session);
    let mut ending = Ending { diffstat, ..earlier.rejudged(judgement) };
    ending.notes.extend(session.save_overwritten_edits(&caller.client.env).await);
    session::review_repair(session, &caller.client.env, &mut ending).await?;
    session.writer.commit(|record| record.end_with(ending.clone()))?;
    let notes = if earlier.is_unfinished() { vec![UNFINISHED.into()] } else { ending.notes.clone() };
    report(Verification { verdict: ending.verdict(), green, tests, notes, output: feedback })
}

/// What the model is told with the next message.
fn note(recipe: &Recipe, verification: &Verification) -> String {
    let colour = if verification.green { "green" } else { "red" };
    let verdict = verification.verdict.map(|verdict| format!(", with the verdict {verdict}")).unwrap_or_default();
    let output = cap(verification.output.trim(), MAX_NOTE_BYTES);
    format!("The user ran `{recipe}` to verify the files. It was {colour}{verdict}.\n{output}").trim_end().into()
}

async fn find_recipe(caller: &Caller, workdir: &Workdir, command: Option<String>) -> Result<Recipe> {
    let env = caller.client.env.clone();
    workdir.git(move |files| Recipe::find(command.as_deref(), files.repo(), &files.repo().resolve("HEAD")?, &env)).await
}
