//! What px supplies unasked, once a red baseline has shown that the tests need it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use px_ecosystems::symptoms;
use px_proto::Result;
use px_workspace::Workdir;
use px_workspace::git::{TreeId, Workspace};
use serde::{Deserialize, Serialize};

use super::addresses::{self, Address};
use super::failure::Failure;
use super::sources::{Dotenv, Sources};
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
    /// What the tests write in the home folder. With any, they get a private one, in which these start empty.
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
    }
    Ok(execution)
}

impl Remedies {
    /// Those of the session whose own folder this is.
    pub fn load(folder: &Path) -> Self {
        disk::load(&folder.join(RECORD)).unwrap_or_default()
    }

    /// Starts a new worktree with those that the cached run of its `tree` had.
    pub fn inherit(workdir: &Workdir, tree: &TreeId) -> Result<()> {
        let record = workdir.folder().join(RECORD);
        match cache::remedies(workdir, tree).filter(|_| !record.exists()) {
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
        let mut failures = Failure::all(execution, &recipe.known_failures);
        let denied = failures.iter().flat_map(|failure| workdir.shell.denied_at_home(&failure.output));
        wanted.private_at_home.extend(denied.map(|path| home::owner_of(&path)));

        failures.retain(|failure| failure.is_mostly_red() && !failure.is_one_test());
        if !wanted.sample_settings && !failures.is_empty() {
            let find_samples = {
                let workdir = workdir.clone();
                let recipe = recipe.clone();
                let tree = tree.clone();
                move |workspace: &Workspace| {
                    Ok(Sources::find(&workdir, &recipe, &guard::files(workspace, &tree)?).samples)
                }
            };
            let samples = workdir.git(find_samples).await?;
            wanted.sample_settings =
                samples.iter().any(|sample| failures.iter().any(|failure| misses(workdir, sample, failure)));
        }
        Ok(wanted)
    }
}

/// Whether the output names one of the sample's settings, or misses the `.env` itself or a server that it names.
fn misses(workdir: &Workdir, sample: &Dotenv, Failure { output, .. }: &Failure) -> bool {
    let misses_file = output.lines().any(|line| line.contains(".env") && symptoms::tells_of_absence(line));
    let has_url = sample.settings.iter().any(|(name, value)| Address::in_url(name, value).is_some());
    let has_address = has_url || !addresses::in_parts(&[&sample.settings]).is_empty();
    let has_no_server = refusals::NO_SERVER.is_match(output) || workdir.shell.denied_port(output).is_some();
    misses_file
        || (has_address && has_no_server)
        || sample.settings.keys().any(|name| refusals::names_variable(output, name))
}
