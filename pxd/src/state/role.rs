//! What a session is for, and how its work was asked for.

use px_proto::{Kind, SessionId};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// A job that does its own work. It names its planner until it has the plan.
    Run {
        planner: Option<SessionId>,
    },
    /// A job that leaves the work to its attempts. Once it has ended, the winner stands for it.
    Lead {
        attempts: Vec<SessionId>,
        winner: Option<SessionId>,
    },
    /// One of a job's attempts, numbered from 0.
    Attempt {
        parent: SessionId,
        number: u32,
    },
    Planner {
        parent: SessionId,
    },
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
    pub allow_test_changes: bool,
    /// The job to start from. It is cleared once that job has passed.
    pub after: Option<SessionId>,
}

impl Role {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Run { .. } | Self::Lead { .. } | Self::Attempt { .. } => Kind::Run,
            Self::Planner { .. } => Kind::Plan,
            Self::Chat => Kind::Chat,
        }
    }

    /// The job that this session works for.
    pub fn parent(&self) -> Option<&SessionId> {
        match self {
            Self::Attempt { parent, .. } | Self::Planner { parent } => Some(parent),
            Self::Run { .. } | Self::Lead { .. } | Self::Chat => None,
        }
    }

    pub fn planner(&self) -> Option<&SessionId> {
        if let Self::Run { planner } = self { planner.as_ref() } else { None }
    }

    pub fn attempts(&self) -> &[SessionId] {
        if let Self::Lead { attempts, .. } = self { attempts } else { &[] }
    }

    /// The sessions that work for this one.
    pub fn children(&self) -> impl Iterator<Item = &SessionId> {
        self.planner().into_iter().chain(self.attempts())
    }

    pub fn winner(&self) -> Option<&SessionId> {
        if let Self::Lead { winner, .. } = self { winner.as_ref() } else { None }
    }

    pub fn attempt_number(&self) -> u32 {
        if let Self::Attempt { number, .. } = self { *number } else { 0 }
    }
}
