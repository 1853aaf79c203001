//! Every tool, with its typed arguments.

use px_proto::{Mode, Todo, ToolKind};

#[derive(Debug, Clone)]
pub enum Tool {
    ReadFile(ReadFile),
    Grep(Grep),
    Glob(Glob),
    WriteFile(WriteFile),
    Edit(Edit),
    Bash(Bash),
    Consult { question: String, evidence: String },
    Todo(Vec<Todo>),
    Use(Action),
    Finish(FinishArgs),
}

#[derive(Debug, Clone)]
pub struct ReadFile {
    pub path: String,
    pub offset: Option<u64>,
    pub limit: Option<usize>,
}

#[derive(Debug, Clone)]
pub struct Grep {
    pub pattern: String,
    pub path: Option<String>,
    pub glob: Option<String>,
    // The prompt offers none of the rest. The model knows them from other agents.
    pub file_type: Option<String>,
    pub ignore_case: bool,
    pub literal: bool,
    pub multiline: bool,
    pub names_only: bool,
    pub before: usize,
    pub after: usize,
    pub limit: Option<usize>,
}

#[derive(Debug, Clone)]
pub struct Glob {
    pub pattern: String,
    pub path: Option<String>,
    pub limit: Option<usize>,
}

#[derive(Debug, Clone)]
pub struct WriteFile {
    pub path: String,
    pub content: String,
}

#[derive(Debug, Clone)]
pub struct Edit {
    pub path: String,
    /// A malformed edit keeps its path, because it must stop the reply's other edits to that file.
    pub change: Result<Change, String>,
}

#[derive(Debug, Clone)]
pub enum Change {
    Lines(EditLines),
    Text(Vec<EditText>),
}

#[derive(Debug, Clone)]
pub struct EditLines {
    pub span: Span,
    pub new_text: String,
}

/// The anchors of `edit_lines`, as the model wrote them.
#[derive(Debug, Clone)]
pub enum Span {
    Between(String, String),
    After(String),
    /// A bare line number, from `str_replace_editor`.
    AfterLine(usize),
}

#[derive(Debug, Clone)]
pub struct EditText {
    pub old: String,
    pub new: String,
    pub replace_all: bool,
}

#[derive(Debug, Clone)]
pub struct Bash {
    pub script: String,
    pub workdir: Option<String>,
    pub timeout_s: Option<u64>,
    pub background: bool,
}

/// What `use` can do.
#[derive(Debug, Clone)]
pub enum Action {
    Skill(String),
    Remember(String),
    Mode(Mode),
    Output(u32),
    Stop(u32),
    Revert(String),
    Unsandboxed(String),
    Describe(String),
    Mcp { name: String, input: String },
}

/// The agent answers `finish` itself, as that takes the session's state.
#[derive(Debug, Clone, Default)]
pub struct FinishArgs {
    pub summary: String,
    pub status: FinishStatus,
    /// The subject of the commit.
    pub title: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum FinishStatus {
    #[default]
    Done,
    Answered,
    Blocked,
}

/// What a call means for the files, which decides what it may run beside and whether it may run twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    Edits,
    Writes,
    /// Changes the session, and leaves the files as they are.
    Steers,
    Finishes,
}

impl Tool {
    pub fn effect(&self) -> Effect {
        match self {
            Self::ReadFile(_) | Self::Grep(_) | Self::Glob(_) | Self::Consult { .. } => Effect::Reads,
            Self::Edit(_) => Effect::Edits,
            Self::WriteFile(_) | Self::Bash(_) => Effect::Writes,
            Self::Use(Action::Revert(_) | Action::Unsandboxed(_) | Action::Mcp { .. }) => Effect::Writes,
            Self::Use(_) | Self::Todo(_) => Effect::Steers,
            Self::Finish(_) => Effect::Finishes,
        }
    }

    pub fn kind(&self) -> ToolKind {
        match self {
            Self::ReadFile(_) => ToolKind::Read,
            Self::Grep(_) | Self::Glob(_) => ToolKind::Search,
            Self::Edit(_) | Self::WriteFile(_) => ToolKind::Edit,
            Self::Bash(_) | Self::Finish(_) => ToolKind::Execute,
            Self::Consult { .. } => ToolKind::Think,
            Self::Todo(_) | Self::Use(_) => ToolKind::Other,
        }
    }

    /// The one file that the call reads or changes.
    pub fn file(&self) -> Option<&str> {
        match self {
            Self::ReadFile(ReadFile { path, .. })
            | Self::WriteFile(WriteFile { path, .. })
            | Self::Edit(Edit { path, .. }) => Some(path),
            _ => None,
        }
    }

    /// The line of that file at which the call starts.
    pub fn line(&self) -> Option<u32> {
        match self {
            Self::ReadFile(read) => read.offset?.try_into().ok(),
            Self::Edit(Edit { change: Ok(Change::Lines(EditLines { span, .. })), .. }) => match span {
                Span::Between(anchor, _) | Span::After(anchor) => {
                    anchor.trim_end_matches(char::is_alphabetic).parse().ok()
                }
                Span::AfterLine(number) => (*number).try_into().ok(),
            },
            _ => None,
        }
    }
}
