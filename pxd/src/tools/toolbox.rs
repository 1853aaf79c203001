//! Runs parsed calls. Each tool is dispatched here, and nowhere else.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::join_all;
use px_proto::{ToolKind, ToolStarted};
use tokio::sync::OnceCell;

use super::call::Invocation;
use super::files::{self, Files};
use super::host::{Host, Stop, ToolError};
use super::result::ToolResult;
use super::tool::{Edit, Tool};
use super::{actions, bash, todo};
use crate::anchors::Seen;
use crate::base::task::blocking;

/// The tools of one stretch of work.
pub struct Toolbox<H> {
    host: H,
    files: Files,
    /// Listed at the first search.
    tracked: OnceCell<Arc<[String]>>,
}

impl<H: Host> Toolbox<H> {
    pub fn new(host: H) -> Self {
        let shell = &host.workdir().shell;
        let mut readable = host.sources().skill_folders();
        readable.extend([shell.logs(), shell.tmp(), shell.tmpdir()].map(PathBuf::from));
        let files = Files {
            root: host.workdir().root().into(),
            readable,
            hidden: host.sources().home.hidden(),
            tracked: Arc::default(),
            images: host.sees_images(),
            max_bytes: host.output_cap(),
        };
        Self { host, files, tracked: OnceCell::new() }
    }

    /// Runs calls side by side, and answers each. Edits must all be to one file, and apply together or not at all.
    pub async fn run(&self, calls: &[&Invocation], seen: &Arc<Seen>) -> Result<Vec<ToolResult>, Stop> {
        let as_edit =
            |call: &&Invocation| if let Ok(Tool::Edit(edit)) = &call.tool { Some(edit.clone()) } else { None };
        if let Some(edits) = calls.iter().map(as_edit).collect() {
            return self.edit(edits, seen).await.or_else(|error| Ok(vec![error.into_result()?; calls.len()]));
        }
        let results = join_all(calls.iter().map(|call| self.dispatch(call, seen))).await;
        results.into_iter().map(|result| result.or_else(ToolError::into_result)).collect()
    }

    async fn dispatch(&self, call: &Invocation, seen: &Arc<Seen>) -> Result<ToolResult, ToolError> {
        let host = &self.host;
        match call.tool.clone()? {
            Tool::ReadFile(read) => self.on_files(seen, move |files, seen| files::read_file(files, &read, seen)).await,
            Tool::Grep(grep) => self.search(seen, move |files| files::grep(files, &grep)).await,
            Tool::Glob(glob) => self.search(seen, move |files| files::glob(files, &glob)).await,
            Tool::WriteFile(write) => {
                host.may_write()?;
                self.on_files(seen, move |files, seen| files::write_file(files, &write, seen)).await
            }
            Tool::Bash(command) => bash::bash(host, &self.files, call, command).await,
            Tool::Consult { question, evidence } => host.consult(&question, &evidence).await,
            Tool::Todo(todos) => host.set_todos(&todos).map(|()| todo::progress(&todos)),
            Tool::Use(action) => actions::perform(host, &self.files, call, action).await,
            Tool::Edit(_) | Tool::Finish(_) => Err(format!("`{}` cannot run beside other calls", call.name).into()),
        }
    }

    async fn edit(&self, edits: Vec<Edit>, seen: &Arc<Seen>) -> Result<Vec<ToolResult>, ToolError> {
        self.host.may_write()?;
        self.on_files(seen, move |files, seen| files::edit(files, &edits, seen)).await
    }

    async fn search(
        &self,
        seen: &Arc<Seen>,
        tool: impl FnOnce(&Files) -> Result<ToolResult, String> + Send + 'static,
    ) -> Result<ToolResult, ToolError> {
        let start = self.host.start_tree();
        let list = || {
            self.host
                .workdir()
                .git(move |workspace| Ok(start.map_or(Ok(Vec::new()), |start| workspace.files(&start))?.into()))
        };
        let tracked = self.tracked.get_or_try_init(list).await?.clone();
        self.on_files(seen, move |files, _| tool(&Files { tracked, ..files.clone() })).await
    }

    /// Runs a file tool on a thread that may block.
    async fn on_files<T: Send + 'static>(
        &self,
        seen: &Arc<Seen>,
        tool: impl FnOnce(&Files, &Seen) -> Result<T, String> + Send + 'static,
    ) -> Result<T, ToolError> {
        // The window may have turned out smaller since the last call.
        let files = Files { max_bytes: self.host.output_cap(), ..self.files.clone() };
        let seen = seen.clone();
        Ok(blocking(move || Ok(tool(&files, &seen))).await.map_err(Stop::from)??)
    }

    /// The file that a call is about, if the tools may go there.
    pub fn target(&self, call: &Invocation) -> Option<PathBuf> {
        Some(self.files.to_read(call.tool.as_ref().ok()?.file()?).ok()?.path())
    }

    pub fn describe(&self, call: &Invocation) -> ToolStarted {
        let tool = call.tool.as_ref().ok();
        ToolStarted {
            call: call.id.clone(),
            name: call.name.clone(),
            kind: tool.map_or(ToolKind::Other, Tool::kind),
            title: call.title.clone(),
            path: self.target(call),
            line: tool.and_then(Tool::line),
        }
    }
}
