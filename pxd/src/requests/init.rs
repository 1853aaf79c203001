//! `repo.init`.

use px_proto::{InitParams, Initialised, Result};

use super::caller::{Caller, require_absolute};
use crate::session::ScratchWorktree;
use crate::state::Options;
use px_workspace::git::Repo;
use px_workspace::task::blocking;

pub async fn init(caller: Caller, params: InitParams) -> Result<Initialised> {
    require_absolute(&params.cwd)?;
    let settings = caller.settings()?;
    let cwd = params.cwd.clone();
    let env = caller.client.env.clone();
    let (head, repo) =
        blocking(move || Repo::discover(&cwd, &env).and_then(|repo| Ok((repo.resolve("HEAD")?, repo)))).await?;
    let scratch = ScratchWorktree::new(&caller.hub, &settings, &caller.client.env, &repo, &head).await?;
    let initialised = caller.hub.services.gate(&settings, &scratch.workdir, &Options::default()).init(&params).await;
    scratch.remove().await;
    initialised
}
