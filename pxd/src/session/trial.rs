//! Judges what an apply is about to land against the user's branch as it is now, in a worktree of its own.

use px_judge::Judgement;
use px_proto::Result;
use tokio_util::sync::CancellationToken;

use super::handle::Locked;
use super::moved::Earlier;
use super::registry::Hub;
use super::scratch::ScratchWorktree;
use crate::config::settings::Settings;
use crate::state::Options;
use px_base::env::Env;
use px_workspace::git::{CommitId, Repo};

pub struct Trial<'a> {
    pub hub: &'a Hub,
    pub session: &'a Locked,
    pub repo: &'a Repo,
    pub env: &'a Env,
    pub cancel: &'a CancellationToken,
}

impl Trial<'_> {
    /// Judges `commit` as a change to `base`, by the commands of `base`.
    pub async fn judge(&self, base: &CommitId, commit: &CommitId, earlier: &Earlier) -> Result<Judgement> {
        let settings = Settings::load(&self.hub.services.home)?;
        let recipe = self.session.recipe_at(self.repo, base, self.env).await?;
        let mut recipe = recipe.map_or_else(|| self.session.required_recipe(), Ok)?;
        let options = Options { detached: false, ..self.session.journal.read(|record| record.options().clone()) };
        let scratch = ScratchWorktree::new(self.hub, &settings, self.env, self.repo, base).await?;
        let scratch = scratch.prepared(self.env, &recipe, self.cancel).await?;
        let judged = async {
            let gate = self.hub.services.gate(&settings, &scratch.workdir, &options);
            let baseline = gate.baseline(&recipe, None).await?;
            earlier.excuse_failures(&mut recipe, &baseline);
            gate.switch(commit).await?;
            gate.judge(&recipe, &baseline).await
        };
        let judged = judged.await;
        scratch.remove().await;
        judged
    }
}
