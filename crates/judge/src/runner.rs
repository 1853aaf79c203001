//! The only way to a test run on a tree. Each run finds that tree's files, what setup makes of them, and nothing
//! that an earlier run left.

use std::collections::BTreeSet;
use std::time::Duration;

use px_proto::{Error, ErrorKind, Result};
use px_workspace::Workdir;
use px_workspace::exec::Purpose;
use px_workspace::git::{TreeId, Workspace};

use crate::execute::{self, Execution, Selection};
use crate::guard::{self, Writes};
use crate::prepare::{self, Check};
use crate::{Recipe, surroundings};

/// Has the use of a worktree from [`Runner::begin`] to [`Runner::end`], which puts it back as it was.
pub struct Runner<'a> {
    pub workdir: &'a Workdir,
    pub recipe: &'a Recipe,
    /// The files that the worktree had at the beginning.
    pub original: TreeId,
    /// The tree that the worktree was first set up for.
    base: TreeId,
    on_disk: TreeId,
    /// Whether the files may differ from `on_disk`, as after a run.
    is_dirty: bool,
    /// Whether commands have run since setup was last brought in step.
    has_run: bool,
    /// The last tree that setup was brought in step with, and how that failed.
    last_setup: Option<(TreeId, Option<Error>)>,
    /// The paths that the commands are known to write. If it is None, all that gets written is theirs.
    expected_writes: Option<BTreeSet<String>>,
    /// The files that no tree holds, and that are out of the way meanwhile.
    pub set_aside: Vec<String>,
    /// What setup had supplied and someone had altered, so that it was supplied again.
    pub resupplied: Vec<String>,
    /// What the runs so far have written.
    writes: Writes,
}

impl<'a> Runner<'a> {
    /// `original` must be the worktree's current checkpoint.
    pub async fn begin(
        workdir: &'a Workdir,
        recipe: &'a Recipe,
        base: &TreeId,
        original: &TreeId,
        expected_writes: Option<BTreeSet<String>>,
    ) -> Result<Self> {
        Ok(Self {
            workdir,
            recipe,
            set_aside: guard::begin(workdir, original).await?,
            original: original.clone(),
            base: base.clone(),
            on_disk: original.clone(),
            is_dirty: false,
            has_run: false,
            last_setup: None,
            expected_writes,
            resupplied: Vec::new(),
            writes: Writes::default(),
        })
    }

    /// Puts the worktree back, and then hands on the `outcome` of the work that was done with it.
    pub async fn end<T>(mut self, outcome: Result<T>) -> Result<T> {
        let original = self.original.clone();
        let outcome = match outcome {
            Ok(value) => self.check_out(&original, None).await.map(|_| value),
            failure => failure,
        };
        if outcome.is_ok() {
            guard::end(self.workdir).await?;
        } else {
            // If this fails too, the journal stays, and `recover` finishes the job.
            surroundings::clear(self.workdir).await?;
            self.reset(&original).await?;
            guard::abort(self.workdir).await?;
        }
        outcome
    }

    pub async fn run(&mut self, tree: &TreeId, selection: &Selection) -> Result<Execution> {
        self.run_with(self.recipe, tree, selection).await
    }

    /// Runs a variant of the recipe, such as one with less time or without its last commands.
    pub async fn run_with(&mut self, recipe: &Recipe, tree: &TreeId, selection: &Selection) -> Result<Execution> {
        let mut execution = self.attempt(recipe, tree, selection).await?;
        if let Selection::Only(tests) = selection
            && execution.setup_failure.is_none()
            && !execution.run.narrow(tests)
        {
            // The runners did not find those tests by their names.
            return self.attempt(recipe, tree, &Selection::All).await;
        }
        Ok(execution)
    }

    /// Takes back what the runs have written, and says what that was.
    pub async fn clean(&mut self) -> Result<Writes> {
        self.reset(&self.on_disk.clone()).await?;
        Ok(self.writes.clone())
    }

    async fn attempt(&mut self, recipe: &Recipe, tree: &TreeId, selection: &Selection) -> Result<Execution> {
        if let Some(error) = self.check_out(tree, recipe.setup_timeout).await? {
            return Ok(Execution::without_setup(recipe, error));
        }
        self.is_dirty = true;
        self.has_run = true;
        match self.workdir.start_services(Purpose::Work).await {
            Ok(()) => execute::commands(self.workdir, recipe, selection).await,
            Err(error) if self.is_the_trees_fault(&error) => Ok(Execution::without_setup(recipe, error)),
            Err(error) => Err(error),
        }
    }

    /// Makes the worktree what a fresh clone of `tree` would be after setup. It returns setup's own failure, if any.
    async fn check_out(&mut self, tree: &TreeId, setup_timeout: Option<Duration>) -> Result<Option<Error>> {
        let has_run = std::mem::take(&mut self.has_run);
        if has_run || self.last_setup.is_none() {
            surroundings::clear(self.workdir).await?;
        }
        self.reset(tree).await?;
        let check = match &self.last_setup {
            Some((last, failure)) if last == tree && !has_run => return Ok(failure.clone()),
            Some(_) => Check::AfterTests,
            None => Check::Everything,
        };
        let recipe = Recipe { setup_timeout, ..self.recipe.clone() };
        let failure = match prepare::refresh(self.workdir, &recipe, &self.base, tree, check).await {
            Ok(altered) if check == Check::Everything => {
                self.resupplied = altered;
                None
            }
            Ok(_) => None,
            Err(error) if self.is_the_trees_fault(&error) => Some(error),
            Err(error) => return Err(error),
        };
        self.last_setup = Some((tree.clone(), failure.clone()));
        Ok(failure)
    }

    fn is_the_trees_fault(&self, error: &Error) -> bool {
        error.kind == ErrorKind::Verify && !self.workdir.cancel.is_cancelled()
    }

    async fn reset(&mut self, tree: &TreeId) -> Result<()> {
        if !self.is_dirty && *tree == self.on_disk {
            return Ok(());
        }
        let reset = {
            let tree = tree.clone();
            let expected = self.expected_writes.clone();
            move |workspace: &Workspace, folder: &_| guard::reset(workspace, folder, &tree, expected.as_ref())
        };
        // A reset that fails halfway leaves the files of neither tree.
        self.is_dirty = true;
        let writes = self.workdir.blocking(reset).await?;
        self.writes.untracked.extend(writes.untracked);
        self.writes.tracked.extend(writes.tracked);
        self.on_disk = tree.clone();
        self.is_dirty = false;
        Ok(())
    }
}
