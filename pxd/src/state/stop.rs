use px_proto::{Error, ErrorKind};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

/// Why work ended before the tests could judge it.
#[derive(Debug, Clone)]
pub struct Stop {
    pub reason: StopReason,
    pub error: Box<Error>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Budget,
    Turns,
    Cancelled,
    /// The model cannot go on without the user.
    Blocked,
    /// The model took the task for a question.
    Answered,
    Storm,
    Provider,
    /// The service will not take this key, or the account is empty.
    Account,
    Cache,
    /// The conversation does not fit the model's window.
    Context,
    Storage,
    /// The job that this one follows did not pass.
    After,
    /// The daemon went away during a chat's exchange.
    Interrupted,
    /// Peak hours have begun. This is a pause: the session waits, and then goes on.
    Peak,
    Error,
}

impl StopReason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Budget => "budget",
            Self::Turns => "turns",
            Self::Cancelled => "cancelled",
            Self::Blocked => "blocked",
            Self::Answered => "answered",
            Self::Storm => "storm",
            Self::Provider | Self::Account => "provider",
            Self::Cache => "cache",
            Self::Context => "context",
            Self::Storage => "storage",
            Self::After => "after",
            Self::Interrupted => "interrupted",
            Self::Peak => "peak",
            Self::Error => "error",
        }
    }

    /// Whether a run that ends this way before its first turn was refused, and so gets no verdict.
    pub fn refuses(self) -> bool {
        matches!(self, Self::Account | Self::Cache | Self::Storage | Self::Error)
    }

    pub fn because(self, error: Error) -> Stop {
        Stop { reason: self, error: Box::new(error) }
    }
}

impl Stop {
    pub fn new(reason: StopReason, message: impl Into<String>, hint: impl Into<String>) -> Self {
        reason.because(Error::new(ErrorKind::Other, message).hint(hint))
    }

    pub fn cancelled() -> Self {
        StopReason::Cancelled.because(Error::new(ErrorKind::Other, "cancelled"))
    }

    pub async fn unless_cancelled<T>(cancel: &CancellationToken, work: impl Future<Output = T>) -> Result<T, Self> {
        cancel.run_until_cancelled(work).await.ok_or_else(Self::cancelled)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        let reason = if error.kind == ErrorKind::Storage { StopReason::Storage } else { StopReason::Error };
        reason.because(error)
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        *stop.error
    }
}
