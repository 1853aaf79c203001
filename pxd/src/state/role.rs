//! What a session is for, and how its work was asked for.

use std::path::PathBuf;

use px_base::landing::Destination;
use px_base::seal::Seal;
use px_proto::{Kind, SessionId};
use serde::{Deserialize, Serialize};

use super::forge::Issue;
use super::goal::Goal;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// A job that does its own work. It names its planner until it has the plan. If one of its retries does better,
    /// that winner stands for it.
    Run {
        planner: Option<SessionId>,
        #[serde(default)]
        retries: Vec<SessionId>,
        #[serde(default)]
        winner: Option<SessionId>,
    },
    /// A job that leaves the work to its attempts. Once it has ended, the winner stands for it.
    Lead {
        attempts: Vec<SessionId>,
        winner: Option<SessionId>,
    },
    /// A job that leaves the work to its steps, which are runs with `step_of`.
    Goal(Goal),
    /// One of a job's attempts, numbered from 0.
    Attempt {
        parent: SessionId,
        number: u32,
    },
    Planner {
        parent: SessionId,
    },
    /// Writes a job's tests before its code, in a worktree of its own.
    TestWriter {
        parent: SessionId,
    },
    /// Reads the user's checkout to answer a question.
    Question,
    Chat,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// The folder that the session was started in, relative to the repository's root.
    pub folder: String,
    /// Nobody is watching, so the session queues, and waits out what would stop a watched one.
    pub detached: bool,
    pub off_peak: bool,
    pub apply: bool,
    /// What the checkout was on when `apply` was asked for.
    pub apply_to: Option<Destination>,
    /// The verify commands are the repository's and not a flag's, so on another commit they are that commit's.
    pub commands_from_repo: bool,
    pub allow_test_changes: bool,
    pub require_proof: bool,
    /// How many times the job may start afresh.
    pub retries: u32,
    /// The session whose tests the work starts from.
    pub test_writer: Option<SessionId>,
    /// The goal that the session is a step of, or works for a step of.
    pub step_of: Option<SessionId>,
    /// The session's summary has to be a goal's plan.
    pub writes_plan: bool,
    /// The job to start from. It is cleared once that job has passed.
    pub after: Option<SessionId>,
    /// Only an eval's runs have one. They get no MCP servers, and do not outlive their daemon.
    pub seal: Option<Seal>,
    /// The repository that an eval's run stands for. It works in a throwaway copy.
    pub origin: Option<PathBuf>,
    pub issue: Option<Issue>,
    /// Text from a forge has reached the model, so its commands get no secret variables and no network.
    pub restricted: bool,
}

impl Role {
    pub fn run(planner: Option<SessionId>) -> Self {
        Self::Run { planner, retries: Vec::new(), winner: None }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Run { .. } | Self::Lead { .. } | Self::Goal(_) | Self::Attempt { .. } | Self::TestWriter { .. } => {
                Kind::Run
            }
            Self::Planner { .. } | Self::Question => Kind::Plan,
            Self::Chat => Kind::Chat,
        }
    }

    /// The job that this session works for.
    pub fn parent(&self) -> Option<&SessionId> {
        match self {
            Self::Attempt { parent, .. } | Self::Planner { parent } | Self::TestWriter { parent } => Some(parent),
            Self::Run { .. } | Self::Lead { .. } | Self::Goal(_) | Self::Question | Self::Chat => None,
        }
    }

    pub fn planner(&self) -> Option<&SessionId> {
        if let Self::Run { planner, .. } | Self::Goal(Goal { planner, .. }) = self { planner.as_ref() } else { None }
    }

    pub fn goal(&self) -> Option<&Goal> {
        if let Self::Goal(goal) = self { Some(goal) } else { None }
    }

    /// The sessions that race for this job, or that try it again.
    pub fn attempts(&self) -> &[SessionId] {
        if let Self::Lead { attempts, .. } | Self::Run { retries: attempts, .. } = self { attempts } else { &[] }
    }

    pub fn is_lead(&self) -> bool {
        matches!(self, Self::Lead { .. })
    }

    pub fn winner(&self) -> Option<&SessionId> {
        if let Self::Lead { winner, .. } | Self::Run { winner, .. } = self { winner.as_ref() } else { None }
    }

    pub fn attempt_number(&self) -> u32 {
        if let Self::Attempt { number, .. } = self { *number } else { 0 }
    }
}
