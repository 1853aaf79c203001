//! Gathers the evidence on a changed worktree, and asks `px_verdict` what it amounts to.

mod examine;
mod mutants;
mod prove;

use px_proto::{Finding, Proof, Result, Rule, Tests, Unproven, Verdict};
use px_verdict::Decision;
use px_workspace::Workdir;
use px_workspace::git::TreeId;

use self::examine::{Examination, Examiner};
use crate::runner::Runner;
use crate::survey::Survey;
use crate::{Baseline, Recipe, wording};

/// What is to be judged: the worktree's files as they are now, against those of the baseline.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub workdir: &'a Workdir,
    pub baseline: &'a Baseline,
    pub recipe: &'a Recipe,
    pub policy: &'a Policy,
    pub progress: &'a Progress<'a>,
}

/// What the user allows and demands of a change.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub allow_test_changes: bool,
    /// An unproven pass becomes `review`.
    pub require_proof: bool,
    /// The most mutants to try on a proven pass.
    pub mutants: usize,
}

/// Hears of each stage that follows the first run of the new files.
pub type Progress<'a> = dyn Fn(Stage) + Send + Sync + 'a;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// The baseline's results are being confirmed.
    Base,
    OldTests,
    OldCode,
    Mutant {
        number: usize,
        of: usize,
    },
    /// The whole suite is running on the mutants that the new tests missed.
    Survivors(usize),
    Compiled,
}

/// All that is known of a change. The verdict is only the headline: `tests` and `proof` keep the facts that it leaves out.
#[derive(Debug, Clone)]
pub struct Judgement {
    /// The checkpoint that the verdict belongs to.
    pub tree: TreeId,
    pub verdict: Verdict,
    pub reason: Rule,
    /// Whether every command was green on the tree as it stands.
    pub green: bool,
    pub tests: Tests,
    pub proof: Proof,
    /// For the user.
    pub notes: Vec<String>,
    /// What the red commands printed, condensed.
    pub output: String,
    /// For the model.
    pub feedback: String,
    /// What to tell the model, once, if it finished with code that no test proves.
    pub test_request: Option<String>,
}

/// Judges the worktree as it is now, and leaves it so.
pub async fn judge(case: Case<'_>) -> Result<Judgement> {
    let case = Case { baseline: case.baseline.to_judge_against(), ..case };
    let Case { workdir, baseline, recipe, .. } = case;
    let survey = Survey::take(workdir, recipe, baseline).await?;
    let mut examination = if survey.tree == baseline.tree {
        Examination {
            green: baseline.run.green(),
            output: baseline.output.clone(),
            proof: px_verdict::unproven(Unproven::NoCodeChanged),
            ..Examination::without_a_run(Rule::Unchanged, baseline)
        }
    } else if !survey.findings.conflicts.is_empty() {
        Examination::without_a_run(Rule::Conflict, baseline)
    } else if recipe.commands.is_empty() {
        Examination {
            proof: px_verdict::unproven(Unproven::NoTest),
            ..Examination::without_a_run(Rule::Unchecked, baseline)
        }
    } else {
        let expected_writes = Some(baseline.rewritten.clone());
        let mut runner = Runner::begin(workdir, recipe, &baseline.tree, &survey.tree, expected_writes).await?;
        let examination = Examiner::new(case, &survey, &mut runner).examine().await;
        runner.end(examination).await?
    };
    examination.notes.extend(wording::too_large(&survey.skipped));
    Ok(conclude(examination, survey, case.policy))
}

fn conclude(examination: Examination, survey: Survey, policy: &Policy) -> Judgement {
    let Examination { mut decision, mut proof, green, output, mut notes } = examination;
    let test_request = if decision.reason == Rule::Clean { wording::test_request(&proof) } else { None };
    if policy.require_proof {
        decision.require_proof(&proof);
    }
    let deciding_findings: &[Finding] = match decision.reason {
        Rule::Conflict => &survey.findings.conflicts,
        Rule::Suspect => &survey.findings.suspect,
        _ => &[],
    };
    let feedback = wording::feedback(&decision, deciding_findings, &notes, &output);
    notes.splice(..0, wording::headline(&decision));
    proof.findings.splice(..0, survey.findings.into_list());
    let Decision { reason, tests } = decision;
    let verdict = reason.verdict();
    Judgement { tree: survey.tree, verdict, reason, green, tests, proof, notes, output, feedback, test_request }
}

impl Stage {
    /// A word for the stage, and what there is to say about it.
    pub fn describe(self) -> (&'static str, String) {
        match self {
            Self::Base => ("verify", "confirming the base's results".into()),
            Self::OldTests => ("verify", "the old tests on the new code".into()),
            Self::OldCode => ("proof", "the new tests on the old code".into()),
            Self::Mutant { number, of } => ("mutants", format!("{number} of {of}")),
            Self::Survivors(count) => ("mutants", format!("the whole suite on the {count} left")),
            Self::Compiled => ("mutants", "whether the lines left are compiled".into()),
        }
    }
}
