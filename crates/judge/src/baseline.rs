//! What the tests did before the first edit.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use px_proto::Result;
use serde::{Deserialize, Serialize};

use super::cache::{self, CacheLock, CachedBaseline};
use super::execute::Selection;
use super::runner::Runner;
use super::setup_files::SetupFiles;
use super::surroundings::{Remedies, try_remedies};
use super::{Recipe, diagnose, flaky, reuse, wording};
use px_verdict::Run;
use px_workspace::Workdir;
use px_workspace::git::{TreeId, Workspace};

/// A red baseline is run twice to find its flaky tests, unless that would keep the user waiting for long.
/// That only spares the model a false lead: the judge confirms a failure before it counts as proof.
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
    /// The baseline from before those tests were written, if their writer also changed old tests.
    #[serde(default)]
    pub(super) before_tests: Option<Box<Baseline>>,
    pub(super) run: Run,
    /// Whether the run was made for another session, and found in the cache.
    #[serde(default)]
    pub(super) is_reused: bool,
    /// The tracked files that the commands write, whatever the change.
    #[serde(default)]
    pub(super) rewritten: BTreeSet<String>,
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

    /// Lets the tests that were written before the code be changed like any others.
    pub fn unfrozen(self) -> Self {
        let before_tests = self.before_tests.map(|earlier| Box::new(earlier.unfrozen()));
        Self { frozen: Vec::new(), as_written: BTreeMap::new(), before_tests, ..self }
    }

    pub(super) fn to_judge_against(&self) -> &Self {
        self.before_tests.as_deref().unwrap_or(self)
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
        let CachedBaseline { execution, writes, taken_for, .. } = entry;
        let mut written = Vec::from_iter(writes.untracked);
        // The model will run the same commands, and what they write is no more a change then than now.
        written.retain(|path| !px_verdict::is_snapshot(path));
        workdir.blocking(move |workspace, _| workspace.exclude(&written)).await?;
        let mut notes = wording::caveats(&execution.run, recipe, &px_verdict::standing(&execution.run).flaky);
        notes.extend(recipe.choice.clone());
        notes.extend(Remedies::load(&workdir.folder()).notes());
        if !execution.run.green() {
            notes.extend(wording::dotenv_left_out(workdir.checkout(), workdir.root()));
        }
        Ok(Baseline {
            tree,
            notes,
            frozen: Vec::new(),
            as_written: BTreeMap::new(),
            before_tests: None,
            output: execution.condensed(workdir),
            run: execution.run,
            is_reused: taken_for != workdir.root(),
            rewritten: writes.tracked,
        })
    }
}

/// A promise to take a session's baseline in another worktree. Whoever asks for that baseline waits while it lives.
pub struct Reservation<'a> {
    session: &'a Workdir,
    pub(super) recipe: &'a Recipe,
    tree: &'a TreeId,
    _lock: CacheLock,
}

impl<'a> Reservation<'a> {
    /// None if the baseline is cached by the time that it is this session's turn.
    pub async fn make(session: &'a Workdir, recipe: &'a Recipe, tree: &'a TreeId) -> Result<Option<Self>> {
        let lock = CacheLock::take(session, recipe, tree).await?;
        Ok(lock.get(session).is_none().then_some(Self { session, recipe, tree, _lock: lock }))
    }

    /// `other` is a prepared worktree. Nothing is run unless it has the same files.
    pub(super) async fn fulfil(self, other: &Workdir) -> Result<()> {
        if other.git(Workspace::checkpoint).await?.tree != *self.tree {
            return Ok(());
        }
        let entry = measure(other, self.recipe, self.tree).await?;
        let has_same_remedies = Remedies::load(&other.folder()) == Remedies::load(&self.session.folder());
        if has_same_remedies && is_worth_keeping(other, &entry) {
            cache::put(self.session, self.recipe, self.tree, entry).await?;
        }
        Ok(())
    }
}

fn is_worth_keeping(workdir: &Workdir, entry: &CachedBaseline) -> bool {
    !entry.execution.run.cut_short() && SetupFiles::load(&workdir.folder()).install_failure.is_none()
}

async fn measure(workdir: &Workdir, recipe: &Recipe, tree: &TreeId) -> Result<CachedBaseline> {
    let now = workdir.git(Workspace::checkpoint).await?.tree;
    let is_unedited = *tree == now;
    // Once work has begun in a worktree, a person may be writing there too.
    let expected_writes = (!is_unedited).then(BTreeSet::new);
    let mut runner = Runner::begin(workdir, recipe, tree, &now, expected_writes).await?;
    let entry = run_tests(&mut runner, tree).await;
    let entry = runner.end(entry).await?;
    if is_unedited {
        let cache = workdir.cache.to_owned();
        workdir.blocking(move |workspace, _| Ok(reuse::keep_build(workspace, &cache).ok())).await?;
    }
    Ok(entry)
}

async fn run_tests(runner: &mut Runner<'_>, tree: &TreeId) -> Result<CachedBaseline> {
    let execution = runner.run(tree, &Selection::All).await?;
    let mut execution = try_remedies(runner, tree, execution).await?;
    if let Some(error) = execution.setup_failure {
        return Err(error);
    }
    diagnose::refuse_if_hopeless(runner.workdir, runner.recipe, &execution, tree).await?;
    if execution.took < RERUN_WITHIN {
        flaky::rerun(runner, tree, &mut execution, 1).await?;
    }
    let writes = runner.clean().await?;
    Ok(CachedBaseline::new(runner.workdir, execution, writes))
}
