//! Gathers the evidence on a changed worktree, and asks `verdict` what it amounts to.

mod case;
mod hidden;
mod survey;

use px_proto::{Proof, Result, Rule, Tests, Unproven, Verdict};
use serde::{Deserialize, Serialize};

use self::case::{Case, Examined};
pub use self::hidden::CommitTests;
pub use self::survey::Policy;
use self::survey::Survey;
use super::{Baseline, Recipe, guard, wording};
use px_verdict::{Decision, Findings};
use px_workspace::Workdir;
use px_workspace::git::{TreeId, Workspace};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Judgement {
    /// The checkpoint that the verdict belongs to.
    pub tree: TreeId,
    pub verdict: Verdict,
    pub reason: Rule,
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

/// Judges the worktree as it is now, and leaves it so.
pub async fn judge(workdir: &Workdir, recipe: &Recipe, baseline: &Baseline, policy: &Policy) -> Result<Judgement> {
    let survey = Survey::take(workdir, recipe, baseline).await?;
    let mut examined = if survey.tree == baseline.tree {
        let proof = px_verdict::unproven(Unproven::NoCodeChanged);
        let output = baseline.output.clone();
        Examined { green: baseline.run.green(), output, proof, ..Examined::without_a_run(Rule::Unchanged, baseline) }
    } else if !survey.findings.conflicts.is_empty() {
        Examined::without_a_run(Rule::Conflict, baseline)
    } else {
        let case = Case { workdir, recipe, baseline, policy, survey: &survey };
        let guard::Guarded { mut value, aside, .. } = guard::guarded(workdir, &survey.tree, case.examine()).await?;
        if value.decision.reason != Rule::Clean {
            value.notes.extend(wording::set_aside(&aside));
        }
        value
    };
    examined.notes.extend(wording::too_large(&survey.skipped));
    Ok(conclude(examined, survey.tree, survey.findings, policy))
}

fn conclude(examined: Examined, tree: TreeId, findings: Findings, policy: &Policy) -> Judgement {
    let Examined { mut decision, mut proof, green, output, mut notes, .. } = examined;
    let test_request = wording::test_request(&proof).filter(|_| decision.reason == Rule::Clean);
    if policy.require_proof {
        decision.require(&proof);
    }
    let grave = match decision.reason {
        Rule::Conflict => &findings.conflicts[..],
        Rule::Suspect => &findings.suspect,
        _ => &[],
    };
    let feedback = wording::feedback(&decision, grave, &notes, &output);
    notes.splice(..0, wording::headline(&decision));
    proof.findings = findings.into_list();
    let Decision { reason, tests } = decision;
    let verdict = reason.verdict();
    Judgement { tree, verdict, reason, green, tests, notes, feedback, proof, test_request }
}

/// Checks that the worktree differs from the baseline only in tests, and that some of those fail or do not build.
/// It gives the baseline to write the code against, or else an objection for the model.
pub async fn failing_tests(
    workdir: &Workdir,
    recipe: &Recipe,
    baseline: &Baseline,
) -> Result<Result<Baseline, String>> {
    let policy = Policy::default();
    let survey = Survey::take(workdir, recipe, baseline).await?;
    let mut failing = None;
    if survey.changed_code.is_empty() && survey.broken_test.is_none() && !survey.changes.paths.is_empty() {
        let case = Case { workdir, recipe, baseline, policy: &policy, survey: &survey };
        failing = guard::guarded(workdir, &survey.tree, case.newly_failing()).await?.value;
    }
    let Some(execution) = failing else { return Ok(Err(wording::objection(&survey.changed_code, survey.broken_test))) };
    let output = execution.condensed(workdir);
    let (tree, frozen) = (survey.tree.clone(), survey.changes.paths.clone());
    let versions = move |workspace: &Workspace| {
        frozen.iter().map(|path| Ok((path.clone(), survey::version(workspace, &tree, path)?))).collect()
    };
    let as_written = workdir.git(versions).await?;
    let Survey { tree, changes, .. } = survey;
    Ok(Ok(Baseline { tree, notes: Vec::new(), frozen: changes.paths, as_written, run: execution.run, output }))
}
