//! Parses a call of the model's, once, into a [`Tool`] with typed arguments.

use px_proto::{Mode, Todo, ToolKind};

use super::args::Args;
use super::todo;
use crate::base::text::one_line;
use crate::prompt::{self, ToolCall};

const ACTIONS: &str = "skill, remember, mode, output, stop, revert, unsandboxed, describe and SERVER.TOOL";

/// A call of the model's, parsed.
pub struct Invocation {
    pub id: String,
    pub name: String,
    /// Equal for calls that ask for the same thing, however their arguments are spelt.
    pub identity: String,
    /// The main argument, in one line.
    pub title: String,
    /// An error tells the model why the call cannot run.
    pub tool: Result<Tool, String>,
}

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
    pub limit: Option<u64>,
}

#[derive(Debug, Clone)]
pub struct Grep {
    pub pattern: String,
    pub path: Option<String>,
    pub glob: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Glob {
    pub pattern: String,
    pub path: Option<String>,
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
    Text(EditText),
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

impl Invocation {
    pub fn new(call: &ToolCall) -> Self {
        let args = Args::parse(&call.arguments);
        let identity = format!("{} {}", call.name, args.as_ref().map_or_else(String::clone, Args::canonical));
        let title = args.as_ref().map(title).unwrap_or_default();
        let tool = args.and_then(|mut args| Tool::parse(&call.name, &mut args));
        Self { id: call.id.clone(), name: call.name.clone(), identity, title, tool }
    }

    pub fn effect(&self) -> Effect {
        self.tool.as_ref().map_or(Effect::Steers, Tool::effect)
    }
}

/// The title comes from the raw arguments, so that a malformed call has one too.
fn title(args: &Args) -> String {
    let text = |name| args.clone().text(name).ok();
    let main = ["command", "pattern", "question", "path"].into_iter().find_map(text);
    let action = || Some(format!("{} {}", text("name")?, text("input").unwrap_or_default()));
    one_line(&main.or_else(action).unwrap_or_default(), 160)
}

impl Tool {
    fn parse(name: &str, args: &mut Args) -> Result<Self, String> {
        Ok(match name {
            "read_file" => Self::ReadFile(ReadFile {
                path: args.text("path")?,
                offset: args.number("offset")?,
                limit: args.number("limit")?,
            }),
            "grep" => Self::Grep(Grep {
                pattern: args.text("pattern")?,
                path: args.filled("path")?,
                glob: args.filled("glob")?,
            }),
            "glob" => Self::Glob(Glob { pattern: args.text("pattern")?, path: args.filled("path")? }),
            "write_file" => Self::WriteFile(WriteFile { path: args.text("path")?, content: args.text("content")? }),
            "edit_lines" => Self::Edit(Edit { path: args.text("path")?, change: Change::of_lines(args) }),
            "edit_file" => Self::Edit(Edit { path: args.text("path")?, change: Change::of_text(args) }),
            "bash" => Self::Bash(Bash {
                script: args.text("command")?,
                timeout_s: args.number("timeout_s")?,
                background: args.flag("background")?,
            }),
            "consult" => Self::Consult {
                question: args.text("question")?,
                evidence: args.optional_text("evidence")?.unwrap_or_default(),
            },
            "todo" => Self::Todo(todo::parse(args)?),
            "use" => Self::Use(Action::parse(args)?),
            "finish" => Self::Finish(FinishArgs { summary: args.text("summary").unwrap_or_default() }),
            other => return Err(format!("there is no tool `{other}`; the tools are {}", prompt::tool_names())),
        })
    }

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
            Self::Edit(Edit { change: Ok(Change::Lines(EditLines { span, .. })), .. }) => {
                let (Span::Between(anchor, _) | Span::After(anchor)) = span;
                anchor.trim_end_matches(char::is_alphabetic).parse().ok()
            }
            _ => None,
        }
    }
}

impl Change {
    fn of_lines(args: &mut Args) -> Result<Self, String> {
        let new_text = args.text("new_text")?;
        let span = match (args.filled("from")?, args.filled("to")?, args.filled("after")?) {
            (Some(from), to, None) => Span::Between(from.clone(), to.unwrap_or(from)),
            (None, None, Some(after)) => Span::After(after),
            _ => return Err("give `from` and `to` to replace lines, or only `after` to insert".into()),
        };
        Ok(Self::Lines(EditLines { span, new_text }))
    }

    fn of_text(args: &mut Args) -> Result<Self, String> {
        Ok(Self::Text(EditText {
            old: args.text("old_string")?.replace("\r\n", "\n"),
            new: args.text("new_string")?.replace("\r\n", "\n"),
            replace_all: args.flag("replace_all")?,
        }))
    }
}

impl Action {
    fn parse(args: &mut Args) -> Result<Self, String> {
        let name = args.text("name")?;
        let input = match args.take_if("input", |input| input.is_object()) {
            Some(structured) => structured.to_string(),
            None => args.optional_text("input")?.unwrap_or_default(),
        };
        let job = || {
            let number = input.trim_matches(|c: char| !c.is_ascii_digit()).parse();
            number.map_err(|_| format!("`{input}` is not the number of a background job"))
        };
        Ok(match name.as_str() {
            "skill" => Self::Skill(input.trim().into()),
            "remember" => Self::Remember(input),
            "mode" => Self::Mode(input.trim().parse()?),
            "output" => Self::Output(job()?),
            "stop" => Self::Stop(job()?),
            "revert" => Self::Revert(input.trim().into()),
            "unsandboxed" => Self::Unsandboxed(input),
            "describe" => Self::Describe(input.trim().into()),
            _ if name.contains('.') => Self::Mcp { name, input },
            other => return Err(format!("there is no action `{other}`; the actions are {ACTIONS}")),
        })
    }
}
