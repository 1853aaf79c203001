//! Gathers the evidence on a changed worktree, and asks `verdict` what it amounts to.

use std::path::Path;
use std::sync::Arc;

use px_proto::{ErrorKind, Proof, ProofLevel, Result, Tests, Verdict};
use serde::{Deserialize, Serialize};

use super::execute::{self, Execution};
use super::prepare::Supplies;
use super::{Baseline, Recipe, dependencies, guard, prepare, submodules, wording};
use crate::verdict::{self, Decision, Edit, Evidence, Harness, Rule, Run, TestChanges};
use crate::workdir::Workdir;
use crate::workspace::{TreeId, Workspace};

/// A larger file is data. It is restored whole if its path makes it a test, and never parsed.
const MAX_SOURCE_BYTES: usize = 4 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Judgement {
    /// The checkpoint that the verdict belongs to.
    pub tree: TreeId,
    pub verdict: Verdict,
    /// A word for the rule that gave the verdict.
    pub reason: String,
    /// Whether every command was green on the tree as it stands.
    pub green: bool,
    pub tests: Tests,
    /// For the user.
    pub notes: Vec<String>,
    /// For the model.
    pub feedback: String,
    #[serde(default)]
    pub proof: Proof,
    /// What to tell the model, once, if it finished with code that no test proves.
    #[serde(default)]
    pub test_request: Option<String>,
}

/// What the user allows and demands of a change.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub allow_test_changes: bool,
    /// An unproven pass becomes `review`.
    pub require_proof: bool,
    /// Files whose tests must stay as the baseline has them, whatever else is allowed.
    pub frozen: Vec<String>,
}

impl From<bool> for Policy {
    fn from(allow_test_changes: bool) -> Self {
        Self { allow_test_changes, ..Self::default() }
    }
}

impl From<&Policy> for Policy {
    fn from(policy: &Policy) -> Self {
        policy.clone()
    }
}

/// Tests that were written before the code that they are about.
#[derive(Debug, Clone)]
#[allow(dead_code)]
pub struct FailingTests {
    /// The checkpoint that holds them.
    pub tree: TreeId,
    /// The files that they are in.
    pub paths: Vec<String>,
    /// The tests that fail, and the files or packages that do not build.
    pub failing: Vec<String>,
    /// Why they will not do, worded for the model. None if they will.
    pub objection: Option<String>,
}

/// Checks that the worktree differs from the baseline only in tests, and that some of those fail or do not build.
#[allow(dead_code)]
pub async fn failing_tests(workdir: &Workdir, recipe: &Recipe, baseline: &Baseline) -> Result<FailingTests> {
    let Judgement { tree, tests, .. } = judge(workdir, recipe, baseline, false).await?;
    let (from, to) = (baseline.tree.clone(), tree.clone());
    let changes = workdir.git(move |workspace| workspace.changes(&from, &to)).await?;
    let (paths, code): (Vec<_>, Vec<_>) =
        changes.into_iter().map(|change| change.path).partition(|path| verdict::is_test(path));
    let objection = wording::objection(&code, &tests.regressed);
    Ok(FailingTests { tree, paths, failing: tests.regressed, objection })
}

/// What is being judged.
struct Case<'a> {
    workdir: &'a Workdir,
    recipe: &'a Recipe,
    baseline: &'a Baseline,
    tree: &'a TreeId,
    changes: Arc<TestChanges>,
    manifests_changed: bool,
    allow_test_changes: bool,
}

struct Finding {
    decision: Decision,
    green: bool,
    output: String,
    notes: Vec<String>,
}

/// Judges the worktree as it is now, and leaves it so.
pub async fn judge(
    workdir: &Workdir,
    recipe: &Recipe,
    baseline: &Baseline,
    policy: impl Into<Policy>,
) -> Result<Judgement> {
    let Policy { allow_test_changes, require_proof, frozen } = policy.into();
    let checkpoint = workdir.blocking(|workspace, _| workspace.checkpoint()).await?;
    let tree = checkpoint.tree;
    let mut finding = if tree == baseline.tree {
        let decision = verdict::without_a_run(Rule::Unchanged, &baseline.run);
        Finding { decision, green: baseline.run.green(), output: baseline.output.clone(), notes: Vec::new() }
    } else {
        let (from, to, commands) = (baseline.clone(), tree.clone(), recipe.commands.clone());
        let survey = move |workspace: &Workspace, folder: &Path| {
            let (changes, manifests_changed) = survey(workspace, &from, &to, &commands)?;
            Ok((changes.with_edits_off_the_branch(submodules::edited(workspace.root(), folder)), manifests_changed))
        };
        let (changes, manifests_changed) = workdir.blocking(survey).await?;
        let changes = Arc::new(changes);
        let case = Case { workdir, recipe, baseline, tree: &tree, changes, manifests_changed, allow_test_changes };
        let guard::Guarded { mut value, aside, .. } = guard::guarded(workdir, &tree, case.examine()).await?;
        if value.decision.reason != Rule::Clean {
            value.notes.extend(wording::set_aside(&aside));
        }
        value
    };
    finding.notes.extend(wording::too_large(&checkpoint.skipped));
    let Finding { mut decision, green, output, mut notes } = finding;
    let proof = match decision.tests.fixed.is_empty() {
        true => Proof { why: Some("no_test".into()), ..Proof::default() },
        false => Proof { level: ProofLevel::Proven, tests: decision.tests.fixed.clone(), ..Proof::default() },
    };
    let test_request = wording::test_request(&proof).filter(|_| decision.reason == Rule::Clean);
    if decision.reason == Rule::Clean && decision.tests.changed.iter().any(|path| frozen.contains(path)) {
        decision.reason = Rule::TestsChanged;
    } else if decision.reason == Rule::Clean && require_proof && !proof.is_proven() {
        decision.reason = Rule::Unproven;
    }
    let feedback = wording::feedback(&decision, &notes, &output);
    if let Some(headline) = wording::headline(&decision) {
        notes.insert(0, headline);
    }
    let Decision { reason, tests } = decision;
    Ok(Judgement {
        tree,
        verdict: reason.verdict(),
        reason: reason.word().into(),
        green,
        tests,
        notes,
        feedback,
        proof,
        test_request,
    })
}

/// What the change did to the tests, and whether it may need other dependencies.
fn survey(
    workspace: &Workspace,
    baseline: &Baseline,
    tree: &TreeId,
    commands: &[String],
) -> Result<(TestChanges, bool)> {
    let text = |tree: &TreeId, path: &str| -> Result<String> {
        let bytes = workspace.blob(tree, path)?.filter(|bytes| bytes.len() <= MAX_SOURCE_BYTES);
        Ok(bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default())
    };
    let (before, after) = (guard::files(workspace, &baseline.tree)?, guard::files(workspace, tree)?);
    let read = |path: &str| before.contains(path).then(|| text(&baseline.tree, path).ok()).flatten();
    let harness = Harness::trace(commands, &before, read);
    let mut edits = Vec::new();
    for change in workspace.changes(&baseline.tree, tree)? {
        let path = change.path;
        let side = |tree| if TestChanges::reads(&path, &harness) { text(tree, &path) } else { Ok(String::new()) };
        let before = before.contains(&path).then(|| side(&baseline.tree)).transpose()?;
        let after = after.contains(&path).then(|| side(tree)).transpose()?;
        edits.push(Edit { path, before, after });
    }
    let manifests_changed = edits.iter().any(|edit| dependencies::declares_dependencies(&edit.path));
    Ok((TestChanges::new(&edits, &harness, &baseline.run), manifests_changed))
}

impl Case<'_> {
    async fn examine(&self) -> Result<Finding> {
        let Self { workdir, recipe, .. } = *self;
        let mut notes = Vec::from_iter(wording::off_the_branch(&self.changes.off_the_branch));
        match prepare::refresh(workdir, recipe, self.tree, self.manifests_changed).await {
            Ok(altered) => notes.extend(wording::resupplied(&altered)),
            Err(error) if error.kind == ErrorKind::Verify && !workdir.cancel.is_cancelled() => {
                let decision = verdict::without_a_run(Rule::Setup, &self.baseline.run);
                return Ok(Finding { decision, green: false, output: wording::failure(error), notes });
            }
            Err(error) => return Err(error),
        }
        let mut current = execute::once(workdir, recipe).await?;
        self.settle(&mut current, self.tree, |run| self.decide(run, None)).await?;
        let mut decision = self.decide(&current.run, None);
        let mut output = current.condensed(workdir);
        // A failure stands whatever the baseline's tests say, but only they can confirm a fix.
        if self.changes.need_a_rerun()
            && (decision.reason.verdict() != Verdict::Failed || !decision.tests.fixed.is_empty())
        {
            let original = self.run_original_tests(&current.run).await?;
            decision = self.decide(&current.run, Some(&original.run));
            if decision.reason == Rule::TestsChanged && output.is_empty() && !original.run.green() {
                output = format!("The tests as they were, on the new code:\n{}", original.condensed(workdir));
            }
        }
        if decision.reason == Rule::Clean {
            output.clear();
        }
        notes.extend(wording::caveats(&current.run, recipe, &decision.tests.flaky));
        if self.allow_test_changes {
            notes.extend(wording::accepted(&decision));
        }
        if self.manifests_changed
            && let Some(error) = Supplies::load(&workdir.folder()).install_failure
        {
            notes.push(wording::failure(error));
        }
        Ok(Finding { decision, green: current.run.green(), output, notes })
    }

    async fn run_original_tests(&self, current: &Run) -> Result<Execution> {
        let (tree, start, changes) = (self.tree.clone(), self.baseline.tree.clone(), self.changes.clone());
        let swap = move |workspace: &Workspace, folder: &Path| {
            guard::reset(workspace, folder, &tree)?;
            guard::swap(workspace, &start, &changes)?;
            Ok(workspace.checkpoint()?.tree)
        };
        let swapped = self.workdir.blocking(swap).await?;
        let mut original = execute::once(self.workdir, self.recipe).await?;
        self.settle(&mut original, &swapped, |run| self.decide(current, Some(run))).await?;
        Ok(original)
    }

    /// Reruns what may be flaky: once, and once more before it is held against the change.
    async fn settle(&self, trial: &mut Execution, tree: &TreeId, decide: impl Fn(&Run) -> Decision) -> Result<()> {
        if trial.may_be_flaky(self.recipe) {
            trial.rerun(self.workdir, self.recipe, tree).await?;
        }
        if trial.may_be_flaky(self.recipe) && matches!(decide(&trial.run).reason, Rule::Regressed | Rule::Red) {
            trial.rerun(self.workdir, self.recipe, tree).await?;
        }
        Ok(())
    }

    fn decide(&self, current: &Run, original: Option<&Run>) -> Decision {
        verdict::decide(&Evidence {
            baseline: &self.baseline.run,
            current,
            original,
            changes: &self.changes,
            known: &self.recipe.known_failures,
            allow_test_changes: self.allow_test_changes,
        })
    }
}
