//! How a run or a chat's exchange ended.

use px_base::ids::TreeId;
use px_proto::{Diffstat, Error, Finding, Proof, Rule, Tests, Verdict};
use serde::{Deserialize, Serialize};

use super::stop::{Stop, StopReason};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ending {
    pub outcome: Outcome,
    pub summary: String,
    pub notes: Vec<String>,
    pub diffstat: Diffstat,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Judged(Box<Judged>),
    /// The model replied in words, or the files were edited after their verdict.
    Unjudged,
    /// A chat's model gave up on the goal, or kept claiming it while verify was red.
    GoalBlocked,
    /// There is no error after a cancel, or when the model chose to stop.
    Stopped {
        reason: StopReason,
        error: Option<Error>,
    },
    /// The run ended before its first turn, so it cost nothing and gets no verdict.
    Refused(Error),
}

/// A verdict, with the files that it is about.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Judged {
    pub tree: TreeId,
    pub verdict: Verdict,
    pub rule: Rule,
    pub tests: Tests,
    /// None for a verdict from format 1.
    pub proof: Option<Proof>,
    /// Why `--apply` did not bring the result onto the user's branch.
    pub apply_error: Option<Error>,
}

impl Ending {
    pub fn new(outcome: Outcome, summary: impl Into<String>) -> Self {
        Self { outcome, summary: summary.into(), notes: Vec::new(), diffstat: Diffstat::default() }
    }

    pub fn stopped(Stop { reason, error }: Stop) -> Self {
        let summary = error.message.clone();
        Self::new(Outcome::Stopped { reason, error: (reason != StopReason::Cancelled).then_some(*error) }, summary)
    }

    pub fn refused(error: Error) -> Self {
        Self::new(Outcome::Refused(error.clone()), error.message)
    }

    pub fn judged(&self) -> Option<&Judged> {
        if let Outcome::Judged(judged) = &self.outcome { Some(judged) } else { None }
    }

    pub fn proof(&self) -> Option<&Proof> {
        self.judged()?.proof.as_ref()
    }

    /// Whether a new test proves the work, and all that fails is tests that failed before it.
    pub fn has_only_old_failures(&self) -> bool {
        let Some(Judged { rule: Rule::StillRed, tests, proof: Some(proof), .. }) = self.judged() else { return false };
        let has_new_proof = proof.is_proven() && proof.tests.iter().any(|test| !tests.fixed.contains(test));
        has_new_proof && !tests.still_failing.is_empty()
    }

    pub fn add_finding(&mut self, finding: Finding) {
        if let Outcome::Judged(judged) = &mut self.outcome {
            judged.proof.get_or_insert_default().findings.push(finding);
        }
    }

    pub fn stop_reason(&self) -> Option<StopReason> {
        if let Outcome::Stopped { reason, .. } = self.outcome { Some(reason) } else { None }
    }

    pub fn verdict(&self) -> Option<Verdict> {
        match &self.outcome {
            Outcome::Judged(judged) => Some(judged.verdict),
            Outcome::Stopped { .. } => Some(Verdict::Stopped),
            Outcome::Unjudged | Outcome::GoalBlocked | Outcome::Refused(_) => None,
        }
    }

    pub fn reason(&self) -> Option<&str> {
        match &self.outcome {
            Outcome::Judged(judged) => Some(judged.rule.as_str()),
            Outcome::Stopped { reason, .. } => Some(reason.as_str()),
            Outcome::GoalBlocked => Some("blocked"),
            Outcome::Unjudged | Outcome::Refused(_) => None,
        }
    }

    pub fn error(&self) -> Option<&Error> {
        match &self.outcome {
            Outcome::Judged(judged) => judged.apply_error.as_ref(),
            Outcome::Stopped { error, .. } => error.as_ref(),
            Outcome::Refused(error) => Some(error),
            Outcome::Unjudged | Outcome::GoalBlocked => None,
        }
    }
}
