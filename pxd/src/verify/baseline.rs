//! What the tests did before the first edit.

use std::time::{Duration, Instant};

use px_proto::Result;
use serde::{Deserialize, Serialize};

use super::cache::{Entry, Slot};
use super::prepare::Supplies;
use super::{Recipe, diagnose, execute, guard, reuse, wording};
use crate::verdict::{self, Run};
use crate::workdir::Workdir;
use crate::workspace::TreeId;

/// A red baseline is run twice to find its flaky tests, unless that would keep the user waiting for long.
const RERUN_WITHIN: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Baseline {
    /// The starting checkpoint.
    pub tree: TreeId,
    /// For the user.
    pub notes: Vec<String>,
    pub(super) run: Run,
    /// The failing output, condensed.
    pub(super) output: String,
}

impl Baseline {
    /// One line for the model, such as "red: 3 pass, 1 fails (a.py::test_add)".
    pub fn status(&self) -> String {
        wording::status(&self.run)
    }
}

/// Call it after `prepare`. It is an error if a command cannot run at all, but not if the code does not build.
pub async fn baseline(workdir: &Workdir, recipe: &Recipe) -> Result<Baseline> {
    let tree = workdir.blocking(|workspace, _| Ok(workspace.checkpoint()?.tree)).await?;
    take(workdir, recipe, tree.clone(), &tree).await
}

/// Takes the baseline again in a worktree that has been edited since, as when the environment has changed.
pub async fn renew_baseline(workdir: &Workdir, recipe: &Recipe, start: &TreeId) -> Result<Baseline> {
    let now = workdir.blocking(|workspace, _| Ok(workspace.checkpoint()?.tree)).await?;
    take(workdir, recipe, start.clone(), &now).await
}

async fn take(workdir: &Workdir, recipe: &Recipe, tree: TreeId, now: &TreeId) -> Result<Baseline> {
    let slot = Slot::take(workdir, recipe, &tree).await?;
    let Entry { trial, mut litter, .. } = match slot.get(workdir) {
        Some(entry) => entry,
        None => {
            let entry = measure(workdir, recipe, &tree, now).await?;
            if !entry.trial.run.cut_short() && Supplies::load(&workdir.folder()).install_failure.is_none() {
                slot.put(entry.clone());
            }
            entry
        }
    };
    // The model will run the same commands, and what they write is no more a change then than now.
    litter.retain(|path| !verdict::is_snapshot(path));
    workdir.blocking(move |workspace, _| workspace.exclude(&litter)).await?;
    let mut notes = wording::caveats(&trial.run, recipe, &verdict::standing(&trial.run).flaky);
    if !trial.run.green() {
        notes.extend(wording::dotenv_left_out(workdir.checkout(), workdir.root()));
    }
    Ok(Baseline { tree, notes, output: trial.condensed(workdir), run: trial.run })
}

async fn measure(workdir: &Workdir, recipe: &Recipe, tree: &TreeId, now: &TreeId) -> Result<Entry> {
    let work = async {
        if tree != now {
            let tree = tree.clone();
            workdir.blocking(move |workspace, _| workspace.restore(&tree, None)).await?;
        }
        let began = Instant::now();
        let mut trial = execute::once(workdir, recipe).await?;
        diagnose::incomplete(workdir, &trial).await?;
        if trial.may_be_flaky(recipe) && began.elapsed() < RERUN_WITHIN {
            trial.rerun(workdir, recipe, tree).await?;
        }
        Ok(trial)
    };
    let guard::Guarded { value: trial, litter, .. } = guard::guarded(workdir, now, work).await?;
    if tree == now {
        let cache = workdir.cache.to_owned();
        workdir.blocking(move |workspace, _| Ok(reuse::keep_build(workspace, &cache).ok())).await?;
    }
    Ok(Entry { trial, litter, root: workdir.root().to_owned() })
}
