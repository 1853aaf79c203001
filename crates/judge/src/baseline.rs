//! What the tests did before the first edit.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use px_proto::Result;
use serde::{Deserialize, Serialize};

use super::cache::{self, CacheLock, CachedBaseline};
use super::setup_files::SetupFiles;
use super::{Recipe, diagnose, execute, guard, reuse, wording};
use px_verdict::Run;
use px_workspace::Workdir;
use px_workspace::git::{TreeId, Workspace};

/// A red baseline is run twice to find its flaky tests, unless that would keep the user waiting for long.
const RERUN_WITHIN: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Baseline {
    /// The starting checkpoint.
    pub tree: TreeId,
    /// For the user.
    pub notes: Vec<String>,
    /// The files whose tests were written before the code. Those tests may not be changed.
    #[serde(default)]
    pub frozen: Vec<String>,
    /// What those files held. A baseline that is taken again, as after a rebase, no longer has them in its tree.
    #[serde(default)]
    pub(super) as_written: BTreeMap<String, Option<Version>>,
    pub(super) run: Run,
    /// The failing output, condensed.
    pub(super) output: String,
}

/// What a file held at one time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub digest: String,
    /// Empty if it is too large, or not text.
    pub text: String,
}

impl Baseline {
    /// Keeps the tests frozen that were so under the baseline that this one replaces.
    pub fn succeeding(self, earlier: Option<Self>) -> Self {
        let (frozen, as_written) = earlier.map(|earlier| (earlier.frozen, earlier.as_written)).unwrap_or_default();
        Self { frozen, as_written, ..self }
    }

    /// One line for the model, such as "red: 3 pass, 1 fails (a.py::test_add)".
    pub fn status(&self) -> String {
        wording::status(&self.run)
    }

    /// The tests that fail, if the commands got to all the others.
    pub fn failing_tests(&self) -> Vec<String> {
        if self.run.may_have_stopped_early() { Vec::new() } else { px_verdict::standing(&self.run).still_failing }
    }

    /// What a red baseline's commands printed, condensed.
    pub fn failures(&self) -> Option<&str> {
        Some(self.output.as_str()).filter(|output| !output.is_empty())
    }
}

/// Call it after `prepare`. It is an error if a command cannot run at all, but not if the code does not build.
pub async fn baseline(workdir: &Workdir, recipe: &Recipe) -> Result<Baseline> {
    Baseline::take(workdir, recipe, None, async { Ok(()) }).await
}

impl Baseline {
    /// The baseline of `start`, or of the worktree as it is. `slot` is awaited and held only if the commands must run.
    /// The caller must hold no slot, as it may wait here for a session that needs one.
    pub async fn take<T>(
        workdir: &Workdir,
        recipe: &Recipe,
        start: Option<&TreeId>,
        slot: impl Future<Output = Result<T>>,
    ) -> Result<Baseline> {
        let tree = match start {
            Some(tree) => tree.clone(),
            None => workdir.git(Workspace::checkpoint).await?.tree,
        };
        let lock = CacheLock::take(workdir, recipe, &tree).await?;
        let entry = match lock.get(workdir) {
            Some(entry) => entry,
            None => {
                let _slot = slot.await?;
                let entry = measure(workdir, recipe, &tree).await?;
                if is_worth_keeping(workdir, &entry) {
                    cache::put(workdir, recipe, &tree, entry.clone()).await?;
                }
                entry
            }
        };
        Self::adopt(workdir, recipe, tree, entry).await
    }

    /// The baseline of `tree`, if its tests have been run.
    pub async fn cached(workdir: &Workdir, recipe: &Recipe, tree: &TreeId) -> Result<Option<Baseline>> {
        let Some(entry) = cache::get(workdir, recipe, tree).await? else { return Ok(None) };
        Ok(Some(Self::adopt(workdir, recipe, tree.clone(), entry).await?))
    }

    async fn adopt(workdir: &Workdir, recipe: &Recipe, tree: TreeId, entry: CachedBaseline) -> Result<Baseline> {
        let CachedBaseline { execution, mut written, .. } = entry;
        // The model will run the same commands, and what they write is no more a change then than now.
        written.retain(|path| !px_verdict::is_snapshot(path));
        workdir.blocking(move |workspace, _| workspace.exclude(&written)).await?;
        let mut notes = wording::caveats(&execution.run, recipe, &px_verdict::standing(&execution.run).flaky);
        notes.extend(recipe.choice.clone());
        if !execution.run.green() {
            notes.extend(wording::dotenv_left_out(workdir.checkout(), workdir.root()));
        }
        let output = execution.condensed(workdir);
        Ok(Baseline { tree, notes, frozen: Vec::new(), as_written: BTreeMap::new(), output, run: execution.run })
    }
}

/// A promise to take a session's baseline in another worktree. Whoever asks for that baseline waits while it lives.
pub struct Reservation<'a> {
    session: &'a Workdir,
    recipe: &'a Recipe,
    tree: &'a TreeId,
    _lock: CacheLock,
}

impl<'a> Reservation<'a> {
    /// None if the baseline is cached by the time that it is this session's turn.
    pub async fn make(session: &'a Workdir, recipe: &'a Recipe, tree: &'a TreeId) -> Result<Option<Self>> {
        let lock = CacheLock::take(session, recipe, tree).await?;
        Ok(lock.get(session).is_none().then_some(Self { session, recipe, tree, _lock: lock }))
    }

    /// `twin` is a prepared worktree. Nothing is run unless it has the same files.
    pub(super) async fn fulfil(self, twin: &Workdir) -> Result<()> {
        if twin.git(Workspace::checkpoint).await?.tree != *self.tree {
            return Ok(());
        }
        let entry = measure(twin, self.recipe, self.tree).await?;
        if is_worth_keeping(twin, &entry) {
            cache::put(self.session, self.recipe, self.tree, entry).await?;
        }
        Ok(())
    }
}

fn is_worth_keeping(workdir: &Workdir, entry: &CachedBaseline) -> bool {
    !entry.execution.run.cut_short() && SetupFiles::load(&workdir.folder()).install_failure.is_none()
}

async fn measure(workdir: &Workdir, recipe: &Recipe, tree: &TreeId) -> Result<CachedBaseline> {
    let now = &workdir.git(Workspace::checkpoint).await?.tree;
    let work = async {
        if tree != now {
            let tree = tree.clone();
            workdir.blocking(move |workspace, _| workspace.restore(&tree, None)).await?;
        }
        let began = Instant::now();
        let mut execution = execute::once(workdir, recipe).await?;
        diagnose::refuse_if_hopeless(workdir, &execution, tree).await?;
        if began.elapsed() < RERUN_WITHIN {
            execution.rerun(workdir, recipe, tree, 1).await?;
        }
        Ok(execution)
    };
    let guard::Guarded { value: execution, written, .. } = guard::guarded(workdir, now, work).await?;
    if tree == now {
        let cache = workdir.cache.to_owned();
        workdir.blocking(move |workspace, _| Ok(reuse::keep_build(workspace, &cache).ok())).await?;
    }
    Ok(CachedBaseline { execution, written, root: workdir.root().to_owned() })
}
