//! What px supplies unasked, once a red baseline has shown that the tests need it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use px_proto::Result;
use px_workspace::Workdir;
use px_workspace::git::{TreeId, Workspace};
use serde::{Deserialize, Serialize};

use super::plan::{Dotenvs, settings_of};
use super::{home, refusals};
use crate::execute::{Execution, Selection};
use crate::runner::Runner;
use crate::{Recipe, cache, disk, guard};

const RECORD: &str = "verify/remedies.json";
/// One remedy may only bring the next lack to light.
const MOST_TRIES: usize = 3;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Remedies {
    /// Whether a sample such as `.env.example` stands in for a missing `.env`.
    pub(super) sample_settings: bool,
    /// What the tests write in the home folder. With any, they get a private one, which starts without these.
    pub(super) private_at_home: BTreeSet<PathBuf>,
}

/// Runs a red baseline again with each remedy that its output calls for, and keeps those that lose no passing test.
pub async fn try_remedies(runner: &mut Runner<'_>, tree: &TreeId, mut execution: Execution) -> Result<Execution> {
    let workdir = runner.workdir;
    for _ in 0..MOST_TRIES {
        let kept = Remedies::load(&workdir.folder());
        let wanted = kept.with_those_for(workdir, runner.recipe, tree, &execution).await?;
        if wanted == kept {
            break;
        }
        disk::save(&workdir.folder().join(RECORD), &wanted)?;
        let again = runner.run(tree, &Selection::All).await;
        match again {
            Ok(again) if again.setup_failure.is_none() && again.passed() >= execution.passed() => execution = again,
            no_better => {
                disk::save(&workdir.folder().join(RECORD), &kept)?;
                return no_better.map(|_| execution);
            }
        }
        cache::put_remedies(workdir, &wanted);
    }
    Ok(execution)
}

impl Remedies {
    /// Those of the session whose own folder this is.
    pub fn load(folder: &Path) -> Self {
        disk::load(&folder.join(RECORD)).unwrap_or_default()
    }

    /// Starts a new worktree with what others of the repository have learned.
    pub fn inherit(workdir: &Workdir) -> Result<()> {
        let record = workdir.folder().join(RECORD);
        match cache::remedies(workdir).filter(|_| !record.exists()) {
            Some(learned) => disk::save(&record, &learned),
            None => Ok(()),
        }
    }

    /// For the user.
    pub fn notes(&self) -> Vec<String> {
        let sample =
            self.sample_settings.then(|| "the tests need a .env, so px made one from the project's sample".into());
        let home = self
            .private_at_home
            .first()
            .map(|path| format!("the tests write ~/{}, so they have a private home folder", path.display()));
        sample.into_iter().chain(home).collect()
    }

    async fn with_those_for(
        &self,
        workdir: &Workdir,
        recipe: &Recipe,
        tree: &TreeId,
        execution: &Execution,
    ) -> Result<Self> {
        let mut wanted = self.clone();
        if execution.run.clean(&recipe.known_failures) {
            return Ok(wanted);
        }
        let output = execution.red_output();
        wanted.private_at_home.extend(workdir.shell.denied_at_home(&output).iter().map(|path| home::owner_of(path)));
        // A few tests that fail for want of a setting may be the very task.
        if !wanted.sample_settings && execution.is_mostly_red() {
            let ask = {
                let workdir = workdir.clone();
                let recipe = recipe.clone();
                let tree = tree.clone();
                move |workspace: &Workspace| {
                    let samples = Dotenvs::find(&workdir, &recipe, &guard::files(workspace, &tree)?).samples;
                    let is_named = settings_of(&samples).keys().any(|name| refusals::names_variable(&output, name));
                    Ok(is_named || (!samples.is_empty() && refusals::misses_dotenv(&output)))
                }
            };
            wanted.sample_settings = workdir.git(ask).await?;
        }
        Ok(wanted)
    }
}
