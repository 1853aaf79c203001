//! A chat's goal is met only when the project's verify commands agree.

use px_proto::ErrorKind;

use super::host::output_cap;
use super::work::Work;
use crate::state::Stop;
use crate::store::attachment;
use px_ecosystems::condense::cap;
use px_judge::Recipe;

/// What stands against the goal, in words for the model. None if verify is green, or the project has no command.
pub async fn objection(work: &Work) -> Result<Option<String>, Stop> {
    let Some(recipe) = recipe(work).await? else { return Ok(None) };
    work.journal.phase("verify", &recipe)?;
    let options = work.journal.read(|record| record.options().clone());
    let verification = work.services.gate(&work.settings, &work.workdir, &options).check(&recipe).await?;
    let output = cap(verification.output.trim_end(), output_cap(work));
    Ok((!verification.green).then(|| format!("The goal is not met while `{recipe}` fails.\n{output}")))
}

async fn recipe(work: &Work) -> Result<Option<Recipe>, Stop> {
    if let Some(recipe) = work.services.store.attachment(&work.journal.id, attachment::RECIPE)? {
        return Ok(Some(recipe));
    }
    let env = work.workdir.env.clone();
    match work.workdir.git(move |files| Recipe::find(None, files.repo(), &files.repo().resolve("HEAD")?, &env)).await {
        Err(error) if error.kind == ErrorKind::Verify => Ok(None),
        found => Ok(Some(found?)),
    }
}
