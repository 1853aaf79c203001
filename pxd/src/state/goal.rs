//! A goal: one job whose steps are sessions of their own.

use px_base::ids::CommitId;
use px_proto::{Error, Money, Result, SessionId};
use serde::{Deserialize, Serialize};

use super::events::Events;
use super::files::Files;
use super::phase::{Phase, Wait};
use super::record::Record;
use super::role::Role;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Goal {
    /// The goal in the user's words, and then their later messages.
    pub words: Vec<String>,
    /// The plan as it was written. It is empty until `planner` has written it.
    pub plan: String,
    pub planner: Option<SessionId>,
    pub steps: Vec<GoalStep>,
    /// What has happened so far, for later steps. It only grows, so that their first messages begin alike.
    pub history: Vec<String>,
    /// None if the user gave a budget for the whole.
    pub budget_per_step: Option<Money>,
    /// How many times each step may start afresh.
    pub retries: u32,
    pub test_first: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GoalStep {
    pub name: String,
    pub id: SessionId,
    /// The names of the steps that it follows.
    pub after: Vec<String>,
    pub merged: bool,
}

impl Goal {
    pub fn is_complete(&self) -> bool {
        !self.steps.is_empty() && self.steps.iter().all(|step| step.merged)
    }

    /// Whether all the steps that `step` follows are merged.
    pub fn is_clear_for(&self, step: &GoalStep) -> bool {
        self.steps.iter().all(|other| other.merged || !step.after.contains(&other.name))
    }
}

/// The goal's own record.
impl Record {
    pub fn is_unfinished_goal(&self) -> bool {
        self.role.goal().is_some_and(|goal| !goal.is_complete())
    }

    pub fn set_plan(&mut self, plan: String) -> Result<()> {
        self.goal_mut()?.plan = plan;
        Ok(())
    }

    /// Unless the user gave a budget for the whole, each step brings its own.
    pub fn add_steps(&mut self, steps: Vec<GoalStep>) -> Result<()> {
        let goal = self.goal_mut()?;
        goal.steps.extend(steps);
        let count = goal.steps.len() as u64;
        if let Some(each) = goal.budget_per_step {
            self.limits.budget = self.limits.budget.max(Money::from_nanos(each.nanos().saturating_mul(count)));
        }
        Ok(())
    }

    /// `report` tells later steps what this one did.
    pub fn close_step(&mut self, id: &SessionId, report: String) -> Result<()> {
        let goal = self.goal_mut()?;
        goal.steps.iter_mut().filter(|step| step.id == *id).for_each(|step| step.merged = true);
        goal.history.push(report);
        Ok(())
    }

    /// Takes the oldest message out of the inbox, once it has been passed on. `report` tells later steps of it.
    pub fn pass_on_message(&mut self, report: Option<String>) -> Result<()> {
        if self.withdrawable_messages().is_empty() {
            return Err(self.misfit("has no message"));
        }
        let oldest = self.inbox.len() - self.withdrawable_messages().len();
        let message = self.inbox.remove(oldest);
        let goal = self.goal_mut()?;
        if !message.only_says_go_on() {
            goal.words.push(message.text);
            goal.history.extend(report);
        }
        Ok(())
    }

    fn goal_mut(&mut self) -> Result<&mut Goal> {
        let misfit = self.misfit("is no goal");
        if let Role::Goal(goal) = &mut self.role { Ok(goal) } else { Err(misfit) }
    }
}

/// The record of a step, or of a session that works for one.
impl Record {
    /// A step gets its key when its goal starts it.
    pub fn has_begun(&self) -> bool {
        self.key.is_some()
    }

    /// Starts the session from `start`. The model reads `briefing` before its task.
    pub fn begin_step(&mut self, goal: &Self, start: CommitId, briefing: String) -> Result<Events> {
        self.root()?;
        self.require_rest()?;
        if let Files::Planned(plan) = &mut self.files {
            plan.start = start;
        }
        self.brief(briefing);
        self.key.clone_from(&goal.key);
        self.phase = Phase::Active { wait: Some(Wait::Start), cancelling: false };
        self.work_as(goal);
        Ok(self.announce_state())
    }

    /// Makes the session spend and wait as its goal does now.
    pub fn work_as(&mut self, goal: &Self) {
        self.options.detached = goal.options.detached;
        self.options.off_peak = goal.options.off_peak;
        self.options.allow_test_changes = goal.options.allow_test_changes;
        self.extend_limits(Some(goal.limits.budget), Some(goal.turns_left()));
    }

    /// Gives the model something to read before the task.
    pub fn brief(&mut self, briefing: String) {
        if let Some(task) = self.inbox.first_mut() {
            task.briefing = Some(briefing);
        }
    }

    /// Fails for a step, which only its goal may steer, move or remove.
    pub fn require_job(&self) -> Result<()> {
        let Some(goal) = &self.options.step_of else { return Ok(()) };
        Err(Error::usage(format!("session {} is part of the goal {goal}", self.id))
            .hint(format!("name {goal} instead")))
    }
}
