//! Where a session is in its life.

use px_proto::{Question, SessionId, UnixMillis, WaitCause, Waiting};
use serde::{Deserialize, Serialize};

use super::ending::Ending;

/// `cancelling` holds from a cancel until the session is at rest, so that a restart does not take the work up again.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Active {
        wait: Option<Wait>,
        cancelling: bool,
    },
    /// The model has had its last turn. What remains is to commit the work, and perhaps to apply it.
    Concluding {
        ending: Ending,
        wait: Option<Wait>,
        cancelling: bool,
    },
    /// There is no ending before the first message, or after a rewind.
    AtRest(Option<Ending>),
}

/// What a session is waiting for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// Its task has not got as far as asking for a slot.
    Start,
    Slot,
    After(SessionId),
    OffPeak {
        until: UnixMillis,
    },
    Key {
        endpoint: String,
    },
    Cache {
        cause: String,
        until: UnixMillis,
    },
    Outage {
        cause: String,
        until: UnixMillis,
    },
    Answer(Question),
}

impl Wait {
    /// The wait as clients see it.
    pub fn describe(&self) -> Option<Waiting> {
        let (cause, message, until) = match self {
            Self::Start => return None,
            Self::Slot => (WaitCause::Slot, "waiting for a place among the running jobs".into(), None),
            Self::After(id) => (WaitCause::After, format!("waiting for job {id} to pass"), None),
            Self::OffPeak { until } => (WaitCause::OffPeak, "waiting for off-peak prices".into(), Some(*until)),
            Self::Key { endpoint } => {
                let remedy = "run any pxctl command with that key, or `pxctl login`";
                (WaitCause::Key, format!("waiting for its key for {endpoint}: {remedy}"), None)
            }
            Self::Cache { cause, until } => (WaitCause::Cache, format!("waiting, as {cause}"), Some(*until)),
            Self::Outage { cause, until } => {
                (WaitCause::Outage, format!("waiting out an outage: {cause}"), Some(*until))
            }
            Self::Answer(question) => (WaitCause::Answer, question.text.clone(), None),
        };
        Some(Waiting { cause, message, until })
    }
}
