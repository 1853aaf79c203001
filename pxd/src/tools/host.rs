//! All that the tools need from the session in which they run.

use px_proto::{Error, ErrorKind, Mode, SessionId, Todo};

use super::call::Invocation;
use super::result::ToolResult;
use crate::config::hooks::Hooks;
use crate::config::project::Sources;
use crate::mcp::Servers;
pub(super) use crate::state::Stop;
use px_workspace::Workdir;
use px_workspace::git::TreeId;

pub trait Host {
    fn workdir(&self) -> &Workdir;
    fn sources(&self) -> Sources<'_>;
    fn servers(&self) -> &Servers;
    fn hooks(&self) -> &Hooks;
    fn session(&self) -> &SessionId;
    fn sees_images(&self) -> bool;
    /// The most bytes that one result may add to the context.
    fn output_cap(&self) -> usize;
    /// Whether a person is there to answer questions.
    fn interactive(&self) -> bool;
    fn mode(&self) -> Mode;
    /// The files as they were when the session began. None until something has changed.
    fn start_tree(&self) -> Option<TreeId>;

    /// Takes the right to change the files, or tells the model why it may not.
    fn may_write(&self) -> Result<(), String>;
    fn set_mode(&self, mode: Mode) -> Result<(), ToolError>;
    fn set_todos(&self, todos: &[Todo]) -> Result<(), ToolError>;
    /// Asks the user. With nobody there to ask, the answer is no.
    async fn permits(&self, permission: Permission<'_>) -> Result<bool, ToolError>;
    async fn consult(&self, question: &str, evidence: &str) -> Result<ToolResult, ToolError>;
}

/// A question for the user about a call that needs their approval.
pub struct Permission<'a> {
    pub question: String,
    pub detail: &'a str,
    pub call: &'a Invocation,
}

/// Why a tool has no result: something for the model to mend, or the end of the work.
pub enum ToolError {
    Mistake(String),
    Stop(Stop),
}

impl ToolError {
    pub(super) fn cancelled() -> Self {
        Self::Stop(Stop::cancelled())
    }

    pub(super) fn into_result(self) -> Result<ToolResult, Stop> {
        match self {
            Self::Mistake(text) => Ok(ToolResult::error(text)),
            Self::Stop(stop) => Err(stop),
        }
    }
}

impl From<String> for ToolError {
    fn from(text: String) -> Self {
        Self::Mistake(text)
    }
}

impl From<&str> for ToolError {
    fn from(text: &str) -> Self {
        Self::Mistake(text.into())
    }
}

impl From<Stop> for ToolError {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

impl From<Error> for ToolError {
    fn from(error: Error) -> Self {
        if error.kind == ErrorKind::Storage { Self::Stop(error.into()) } else { Self::Mistake(error.to_string()) }
    }
}
