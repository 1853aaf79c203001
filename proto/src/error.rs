use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The JSON-RPC code of every error that px itself raises. Its `data` is an [`Error`].
pub const ERROR_CODE: i32 = -32000;

/// What happened, why, and what to do about it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// The cause, or the evidence. It may span lines.
    #[serde(default)]
    pub detail: Option<String>,
    #[serde(default)]
    pub hint: Option<String>,
}

/// A class of error for programs to branch on. The set is open.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request makes no sense as it was given.
    Usage,
    NotFound,
    /// A settings file is wrong.
    Config,
    /// The key is missing or was rejected.
    Key,
    /// The model's service failed or refused.
    Provider,
    /// The endpoint's prefix cache is dead.
    Cache,
    /// The repository, or git, is not as px needs it.
    Git,
    /// There is no verify command, or setup failed.
    Verify,
    /// The change does not fit the user's branch or uncommitted edits.
    Conflict,
    /// Something else is using what was asked for, or a limit was reached.
    Busy,
    /// px's database or files could not be read or written.
    Storage,
    #[serde(other)]
    Other,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), detail: None, hint: None }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub fn detail(self, detail: impl Display) -> Self {
        Self { detail: Some(detail.to_string()), ..self }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        for line in self.detail.iter().flat_map(|detail| detail.lines()) {
            write!(f, "\n  {line}")?;
        }
        if let Some(hint) = &self.hint {
            write!(f, "\nhint: {hint}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

/// Turns a library's error into the detail of one of ours.
pub trait Context<T> {
    fn context(self, kind: ErrorKind, message: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context(self, kind: ErrorKind, message: impl Display) -> Result<T> {
        self.map_err(|cause| Error::new(kind, message.to_string()).detail(cause))
    }
}
