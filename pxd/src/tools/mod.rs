//! The tools that the model calls. Their names and arguments are in `prompt::tools`.

mod actions;
mod args;
mod bash;
mod consult;
mod files;
mod finish;
mod permission;
mod result;
mod todo;

use std::path::PathBuf;
use std::sync::Arc;

use px_proto::{Error, ErrorKind, Mode, ToolKind, ToolStarted};

use args::Args;
pub use files::image_url;
use files::{EditKind, Files};
pub use finish::{Finish, VERIFY, finish, judged};
pub use result::ToolResult;
pub use todo::{TODOS, checklist};

use crate::anchors::Seen;
use crate::base::task::blocking;
use crate::base::text::one_line;
use crate::prompt::{self, ToolCall};
use crate::work::{Stop, Work};

/// A call of the model's, understood.
pub struct Invocation {
    pub id: String,
    pub name: String,
    args: Result<Args, String>,
}

/// What a call means for the files, which decides what it may run beside and whether it may run twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    Edits(EditKind),
    Writes,
    /// Changes the session, and leaves the files as they are.
    Steers,
    Finishes,
}

/// The tools of one stretch of work.
pub struct Toolbox<'a> {
    work: &'a Work,
    files: Files,
}

impl Invocation {
    pub fn new(call: &ToolCall) -> Self {
        Self { id: call.id.clone(), name: call.name.clone(), args: Args::parse(&call.arguments) }
    }

    pub fn effect(&self) -> Effect {
        match self.name.as_str() {
            "read_file" | "grep" | "glob" | "consult" => Effect::Reads,
            "edit_lines" => Effect::Edits(EditKind::Lines),
            "edit_file" => Effect::Edits(EditKind::Text),
            "write_file" | "bash" => Effect::Writes,
            "use" if actions::can_write(&self.text("name")) => Effect::Writes,
            "finish" => Effect::Finishes,
            _ => Effect::Steers,
        }
    }

    /// An argument for display. Empty if it is missing.
    pub fn text(&self, name: &str) -> String {
        self.args.as_ref().ok().and_then(|args| args.text(name).ok()).unwrap_or_default()
    }

    /// Equal for calls that ask for the same thing, however their arguments are spelt.
    pub fn identity(&self) -> String {
        format!("{} {}", self.name, self.args.as_ref().map_or_else(String::clone, Args::canonical))
    }

    /// Its main argument, in one line.
    pub fn title(&self) -> String {
        let text = match self.name.as_str() {
            "bash" => self.text("command"),
            "grep" | "glob" => self.text("pattern"),
            "consult" => self.text("question"),
            "use" => format!("{} {}", self.text("name"), self.text("input")),
            _ => self.text("path"),
        };
        one_line(&text, 160)
    }

    fn args(&self) -> Result<&Args, String> {
        self.args.as_ref().map_err(String::clone)
    }
}

impl<'a> Toolbox<'a> {
    pub fn new(work: &'a Work) -> Self {
        let shell = &work.workdir.shell;
        let mut readable = work.sources().skill_folders();
        readable.extend([shell.logs(), shell.tmp(), shell.tmpdir()].map(PathBuf::from));
        let images = work.journal.read(|record| record.cursor.model.images);
        let root = work.workdir.workspace.root().into();
        Self {
            work,
            files: Files { root, readable, hidden: work.services.home.hidden(), images, max_bytes: output_cap(work) },
        }
    }

    /// The file that a call is about.
    pub fn target(&self, call: &Invocation) -> Option<PathBuf> {
        self.files.target(call.args.as_ref().ok()?)
    }

    pub fn describe(&self, call: &Invocation) -> ToolStarted {
        let kind = match call.name.as_str() {
            "read_file" => ToolKind::Read,
            "grep" | "glob" => ToolKind::Search,
            "edit_lines" | "edit_file" | "write_file" => ToolKind::Edit,
            "bash" | "finish" => ToolKind::Execute,
            "consult" => ToolKind::Think,
            _ => ToolKind::Other,
        };
        let line = ["offset", "from", "after"]
            .into_iter()
            .find_map(|name| call.text(name).trim_end_matches(char::is_alphabetic).parse().ok());
        let path = self.target(call).filter(|_| matches!(kind, ToolKind::Read | ToolKind::Edit));
        ToolStarted { call: call.id.clone(), name: call.name.clone(), kind, title: call.title(), path, line }
    }

    /// Runs any call but an edit or `finish`.
    pub async fn run(&self, call: &Invocation, seen: &Arc<Seen>) -> Result<ToolResult, Stop> {
        let ran = async {
            let args = call.args()?;
            let on_files = async |tool: fn(&Files, &Args, &Seen) -> ToolResult| {
                // The window may have turned out smaller since the last call.
                let files = Files { max_bytes: output_cap(self.work), ..self.files.clone() };
                let (args, seen) = (args.clone(), seen.clone());
                Ok(blocking(move || Ok(tool(&files, &args, &seen))).await.map_err(Stop::from)?)
            };
            match call.name.as_str() {
                "read_file" => on_files(Files::read_file).await,
                "grep" => on_files(Files::grep).await,
                "glob" => on_files(|files, args, _| files.glob(args)).await,
                "write_file" => {
                    self.may_write()?;
                    on_files(Files::write_file).await
                }
                "bash" => bash::bash(self, call).await,
                "consult" => consult::consult(self.work, args).await,
                "todo" => todo::todo(self.work, args),
                "use" => actions::dispatch(self, call).await,
                other => Err(format!("there is no tool `{other}`; the tools are {}", prompt::tool_names()).into()),
            }
        };
        ran.await.or_else(Trouble::into_outcome)
    }

    /// Applies edits to one file, all of them or none.
    pub async fn edit(&self, calls: &[&Invocation], seen: &Arc<Seen>) -> Result<Vec<ToolResult>, Stop> {
        let edit = |call: &&Invocation| match call.effect() {
            Effect::Edits(kind) => Ok((kind, call.args()?.clone())),
            _ => Err(format!("`{}` is not an edit", call.name)),
        };
        let edits: Vec<_> = match self.may_write().and_then(|()| calls.iter().map(edit).collect()) {
            Ok(edits) => edits,
            Err(why) => return Ok(calls.iter().map(|_| ToolResult::error(why.clone())).collect()),
        };
        let (files, seen) = (self.files.clone(), seen.clone());
        let applied = blocking(move || {
            let edits: Vec<_> = edits.iter().map(|(kind, args)| (*kind, args)).collect();
            Ok(files.edit(&edits, &seen))
        });
        Ok(applied.await?)
    }

    /// In place, the first write takes the checkout until this stretch of work ends.
    fn may_write(&self) -> Result<(), String> {
        let journal = &self.work.journal;
        if journal.read(|record| record.mode) == Mode::Plan {
            return Err("refused: plan mode is read-only. Reply with a numbered plan.".into());
        }
        if !self.work.in_place() {
            return Ok(());
        }
        match self.work.services.writers.lock().entry(self.files.root.clone()).or_insert_with(|| journal.id.clone()) {
            writer if *writer == journal.id => Ok(()),
            writer => Err(format!("refused: session {writer} is writing this checkout. Tell the user.")),
        }
    }
}

impl Drop for Toolbox<'_> {
    fn drop(&mut self) {
        self.work.services.writers.lock().retain(|_, writer| *writer != self.work.journal.id);
    }
}

/// Why a tool has no result: something for the model to mend, or the end of the work.
enum Trouble {
    Mistake(String),
    Stop(Stop),
}

impl Trouble {
    fn into_outcome(self) -> Result<ToolResult, Stop> {
        match self {
            Self::Mistake(text) => Ok(ToolResult::error(text)),
            Self::Stop(stop) => Err(stop),
        }
    }
}

impl From<String> for Trouble {
    fn from(text: String) -> Self {
        Self::Mistake(text)
    }
}

impl From<Stop> for Trouble {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        if error.kind == ErrorKind::Storage { Self::Stop(error.into()) } else { Self::Mistake(error.to_string()) }
    }
}

/// The most that one result may add to the context: less when the window is small.
fn output_cap(work: &Work) -> usize {
    (work.window() as usize / 3).clamp(1_000, 16_000)
}
