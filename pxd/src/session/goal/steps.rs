//! How a goal's steps stand, and what later steps are told.

use px_proto::{Result, State, Verdict};

use crate::session::registry::Hub;
use crate::state::{Ending, Goal, GoalStep, Prompt, Record, StopReason};
use px_base::text::one_line;
use px_ecosystems::condense::cap;

const MAX_SUMMARY_BYTES: usize = 2_000;
const MAX_FILES_CHARS: usize = 1_000;

pub(super) struct Step {
    pub plan: GoalStep,
    pub progress: Progress,
    /// The record of the session that stands for it.
    pub worker: Record,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Progress {
    Unbegun,
    Working,
    /// It has passed, or is for review, and waits to be merged.
    Done,
    /// It has ended in another way, and goes on only after a message.
    Halted,
    Merged,
}

impl Step {
    pub fn read_all(hub: &Hub, goal: &Goal) -> Result<Vec<Self>> {
        goal.steps.iter().map(|plan| Self::read(hub, plan)).collect()
    }

    fn read(hub: &Hub, plan: &GoalStep) -> Result<Self> {
        let job = hub.freshest(hub.services.store.record(&plan.id)?);
        let worker = if job.at_rest() { hub.stands_for(&plan.id)? } else { job };
        let progress = match worker.verdict() {
            _ if plan.merged => Progress::Merged,
            _ if !worker.has_begun() => Progress::Unbegun,
            _ if !worker.at_rest() => Progress::Working,
            Some(Verdict::Passed | Verdict::Review) => Progress::Done,
            _ => Progress::Halted,
        };
        Ok(Self { plan: plan.clone(), progress, worker })
    }

    /// None while it is at work.
    pub fn ending(&self) -> Option<&Ending> {
        self.worker.ending().filter(|_| self.worker.at_rest())
    }

    /// What it asks the user, if it is blocked.
    pub fn question(&self) -> Option<String> {
        let ending = self.ending().filter(|ending| ending.stop_reason() == Some(StopReason::Blocked))?;
        Some(format!("Step {} asks: {}", self.plan.name, ending.summary.trim()))
    }

    /// Whether it is being moved onto the goal's branch.
    pub fn is_merging(&self) -> bool {
        self.progress == Progress::Working && (self.worker.rebased().is_some() || self.worker.repair().is_some())
    }
}

/// The steps as clients see them, and the turns that they have taken together.
pub fn describe_steps(hub: &Hub, job: &Record) -> Result<(Vec<px_proto::GoalStep>, u32)> {
    let Some(goal) = job.role().goal() else { return Ok((Vec::new(), 0)) };
    let steps = Step::read_all(hub, goal)?;
    let describe = |step: &Step| px_proto::GoalStep {
        name: step.plan.name.clone(),
        id: step.plan.id.clone(),
        state: if step.progress == Progress::Unbegun { State::Queued } else { step.worker.state() },
        verdict: step.ending().and_then(Ending::verdict),
        reason: step.ending().and_then(Ending::reason).map(Into::into),
        after: step.plan.after.clone(),
        merged: step.plan.merged,
    };
    Ok((steps.iter().map(describe).collect(), steps.iter().map(|step| step.worker.cursor().turns).sum()))
}

/// What a step reads before its own text. All that steps share comes first, so that they share the cache.
pub(super) fn briefing(record: &Record, goal: &Goal, step: &str) -> String {
    let of_leader = record.inbox().first().and_then(|task| task.briefing.clone());
    let plan = format!(
        "You do one step of this plan, and other sessions do the others. Do only yours, and leave the tests green.\n\
         <plan>\n{}\n</plan>",
        goal.plan.trim()
    );
    let own = format!("Your step is \"{step}\":");
    of_leader.into_iter().chain([plan]).chain(goal.history.clone()).chain([own]).collect::<Vec<_>>().join("\n\n")
}

pub(super) fn report_step(step: &Step, changed: &[String]) -> String {
    let summary = step.ending().map_or("", |ending| ending.summary.trim());
    format!(
        "Step \"{}\" is done, and your files have it. It changed: {}\n{}",
        step.plan.name,
        one_line(&changed.join(", "), MAX_FILES_CHARS),
        cap(summary, MAX_SUMMARY_BYTES)
    )
}

/// A message of the user's, after the questions that it may answer.
pub(super) fn report_message(message: &Prompt, questions: &[String]) -> String {
    let said = format!("The user says: {}", message.text);
    questions.iter().cloned().chain([said]).collect::<Vec<_>>().join("\n")
}
