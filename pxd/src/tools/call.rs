//! Parses a call of the model's, once, into a [`Tool`] with typed arguments.

use serde_json::Value;

use super::args::Args;
use super::tool::{
    Action, Bash, Change, Edit, EditLines, EditText, Effect, FinishArgs, FinishStatus, Glob, Grep, ReadFile, Span,
    Tool, WriteFile,
};
use super::{aliases, slips, todo};
use crate::prompt::{ToolCall, ToolSet};
use px_base::text::one_line;

const ACTIONS: &str = "skill, remember, mode, output, stop, revert, unsandboxed, describe and SERVER.TOOL";
/// Whether markup in these arguments is a slip depends on the file, so the file tools decide.
const FILE_TEXTS: [&str; 5] = ["content", "new_string", "new_text", "old_string", "pattern"];

/// A call of the model's, parsed.
pub struct Invocation {
    pub id: String,
    /// The tool's name in px, whatever the model called it.
    pub name: String,
    /// The name, a space and the arguments as JSON. Equal for calls that ask for the same thing, however spelt.
    pub identity: String,
    /// The main argument, in one line.
    pub title: String,
    /// An error tells the model why the call cannot run.
    pub tool: Result<Tool, String>,
}

impl Invocation {
    pub fn new(call: &ToolCall, offered: ToolSet) -> Self {
        let mut name = call.name.clone();
        let args = Args::parse(&call.arguments).and_then(|mut args| {
            name = aliases::translate(&call.name, &mut args)?;
            Ok(args)
        });
        let arguments = args.as_ref().map_or_else(|_| call.arguments.clone(), Args::canonical);
        let title = args.as_ref().map(title).unwrap_or_default();
        let tool = if offered.has(&name) {
            args.and_then(|mut args| Tool::parse(&name, &mut args))
        } else {
            args.and(Err(no_such_tool(&call.name, offered)))
        };
        let identity = format!("{name} {arguments}");
        Self { id: call.id.clone(), name, identity, title, tool }
    }

    pub fn effect(&self) -> Effect {
        self.tool.as_ref().map_or(Effect::Steers, Tool::effect)
    }
}

fn no_such_tool(name: &str, offered: ToolSet) -> String {
    format!("there is no tool `{name}`; the tools are {}", offered.names())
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
        for (_, text) in args.texts().filter(|(name, _)| !FILE_TEXTS.contains(name)) {
            slips::refuse_markup(text, "")?;
        }
        let tool = match name {
            "read_file" => Self::ReadFile(ReadFile {
                path: args.text("path")?,
                offset: args.number("offset")?,
                limit: args.count("limit")?,
            }),
            "grep" => Self::Grep(Grep::parse(args)?),
            "glob" => Self::Glob(Glob {
                pattern: args.text("pattern")?,
                path: args.filled("path")?,
                limit: args.count("limit")?,
            }),
            "write_file" => Self::WriteFile(WriteFile { path: args.text("path")?, content: args.text("content")? }),
            "edit_lines" => return Edit::parse(name, args, Change::of_lines).map(Self::Edit),
            "edit_file" => return Edit::parse(name, args, Change::of_text).map(Self::Edit),
            "bash" => Self::Bash(Bash {
                script: args.text("command")?,
                workdir: args.filled("workdir")?,
                timeout_s: args.number("timeout_s")?,
                background: args.flag("background")?,
            }),
            "consult" => Self::Consult {
                question: args.text("question")?,
                evidence: args.optional_text("evidence")?.unwrap_or_default(),
            },
            "todo" => Self::Todo(todo::parse(args)?),
            "use" => Self::Use(Action::parse(args)?),
            "finish" => Self::Finish(FinishArgs::parse(args)?),
            other => return Err(no_such_tool(other, ToolSet::All)),
        };
        args.refuse_the_rest(name).map(|()| tool)
    }
}

impl Grep {
    fn parse(args: &mut Args) -> Result<Self, String> {
        let context = args.count("context")?.unwrap_or(0);
        Ok(Self {
            pattern: args.text("pattern")?,
            path: args.filled("path")?,
            glob: args.filled("glob")?,
            file_type: args.filled("type")?,
            ignore_case: args.flag("ignore_case")?,
            literal: args.flag("literal")?,
            multiline: args.flag("multiline")?,
            names_only: match args.filled("output_mode")?.as_deref() {
                None | Some("content") => false,
                Some("files_with_matches" | "count") => true,
                Some(_) => return Err("`output_mode` must be content, files_with_matches or count".into()),
            },
            before: args.count("before")?.unwrap_or(context),
            after: args.count("after")?.unwrap_or(context),
            limit: args.count("limit")?,
        })
    }
}

impl FinishArgs {
    fn parse(args: &mut Args) -> Result<Self, String> {
        let status = match args.filled("status")?.map(|status| status.trim().to_lowercase()).as_deref() {
            None | Some("done") => FinishStatus::Done,
            Some("answered") => FinishStatus::Answered,
            Some("blocked") => FinishStatus::Blocked,
            Some(_) => return Err("`status` must be done, answered or blocked".into()),
        };
        Ok(Self { summary: args.optional_text("summary")?.unwrap_or_default(), status, title: args.filled("title")? })
    }
}

impl Edit {
    fn parse(tool: &str, args: &mut Args, change: fn(&mut Args) -> Result<Change, String>) -> Result<Self, String> {
        let path = args.text("path")?;
        Ok(Self { path, change: change(args).and_then(|change| args.refuse_the_rest(tool).map(|()| change)) })
    }
}

impl Change {
    fn of_lines(args: &mut Args) -> Result<Self, String> {
        let new_text = args.text("new_text")?;
        if let Some(number) = args.number("insert_line")? {
            return Ok(Self::Lines(EditLines { span: Span::AfterLine(number as usize), new_text }));
        }
        let span = match (args.filled("from")?, args.filled("to")?, args.filled("after")?) {
            (Some(from), to, None) => Span::Between(from.clone(), to.unwrap_or(from)),
            (None, None, Some(after)) => Span::After(after),
            _ => return Err("give `from` and `to` to replace lines, or only `after` to insert".into()),
        };
        Ok(Self::Lines(EditLines { span, new_text }))
    }

    fn of_text(args: &mut Args) -> Result<Self, String> {
        let Some(Value::Array(edits)) = args.take_if("edits", Value::is_array) else {
            return Ok(Self::Text(vec![EditText::parse(args)?]));
        };
        let parse = |edit: &Value| {
            let mut args = Args::parse(&edit.to_string())?;
            aliases::respell("edit_file", &mut args)?;
            let edit = EditText::parse(&mut args)?;
            args.refuse_the_rest("edit_file").map(|()| edit)
        };
        edits.iter().map(parse).collect::<Result<_, _>>().map(Self::Text)
    }
}

impl EditText {
    fn parse(args: &mut Args) -> Result<Self, String> {
        Ok(Self {
            old: args.text("old_string")?.replace("\r\n", "\n"),
            new: args.text("new_string")?.replace("\r\n", "\n"),
            replace_all: args.flag("replace_all")?,
        })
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
