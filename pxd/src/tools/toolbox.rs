//! Runs parsed calls. Each tool is dispatched here, and nowhere else.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join_all;
use px_proto::{ToolKind, ToolStarted};
use tokio::sync::OnceCell;

use super::call::Invocation;
use super::files::{self, Files, Followed};
use super::hooks::{self, HookEvent, ToolUse};
use super::host::{Host, Stop, ToolError};
use super::result::ToolResult;
use super::tool::{Bash, Edit, Glob, Grep, Tool};
use super::{actions, bash, todo};
use crate::anchors::Seen;
use px_workspace::task::blocking;

/// How many words of a command are tried as paths.
const MAX_WORDS: usize = 200;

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
        let env = &host.workdir().env;
        readable.extend(shell.sandbox().readable(env));
        let files = Files {
            root: host.workdir().root().into(),
            readable,
            hidden: host.sources().home.hidden(),
            credentials: shell.sandbox().credential_stores(env),
            secrets: env.secrets().clone(),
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
            return self.between_hooks(calls, seen, self.edit(edits, seen)).await;
        }
        let alone = async |call: &&Invocation| {
            self.between_hooks(&[call], seen, async { Ok(vec![self.dispatch(call, seen).await?]) }).await
        };
        let results = join_all(calls.iter().map(alone)).await;
        Ok(results.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// Does `work`, which answers `calls`, unless a hook refuses one of them.
    async fn between_hooks(
        &self,
        calls: &[&Invocation],
        seen: &Arc<Seen>,
        work: impl Future<Output = Result<Vec<ToolResult>, ToolError>>,
    ) -> Result<Vec<ToolResult>, Stop> {
        let host = &self.host;
        let answered = async {
            let hooks = host.hooks();
            if hooks.before_tool.is_empty() && hooks.after_tool.is_empty() {
                return work.await;
            }
            let uses: Vec<_> = calls.iter().map(|call| ToolUse::new(call, self.target(call))).collect();
            for call in &uses {
                let allowed =
                    hooks::run(&hooks.before_tool, HookEvent::BeforeTool(call), host.session(), host.workdir());
                allowed.await.map_err(|why| format!("refused by {why}"))?;
            }
            let mut results = work.await?;
            let file = calls.first().and_then(|call| call.tool.as_ref().ok()?.file()).map(String::from);
            let followed =
                self.on_files(seen, |files, _| Ok(file.and_then(|file| Followed::new(files, &file)))).await?;
            for (call, result) in uses.iter().zip(&mut results) {
                let event = HookEvent::AfterTool { call, ok: result.ok, output: &result.text };
                if let Err(why) = hooks::run(&hooks.after_tool, event, host.session(), host.workdir()).await {
                    result.text += &format!("\n[px: then came a complaint from {why}]");
                }
            }
            let changes = self.on_files(seen, |files, _| Ok(followed.and_then(|file| file.changes(files)))).await?;
            if let (Some((text, showings)), Some(last)) = (changes, results.last_mut()) {
                last.text += &format!("\n{text}");
                last.showings.extend(showings);
            }
            Ok(results)
        };
        answered.await.or_else(|error| Ok(vec![error.into_result()?; calls.len()]))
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

    /// The files and folders that a call names, relative to the root. Any word of a command may be one.
    pub fn paths_named(&self, call: &Invocation) -> Vec<PathBuf> {
        let names: Vec<String> = match &call.tool {
            Ok(Tool::Bash(Bash { script, workdir, .. })) => {
                let words = script.split(|c: char| c.is_whitespace() || ";&|()<>=:'\"".contains(c));
                let words = words.filter(|word| !word.is_empty()).take(MAX_WORDS).chain(["."]);
                let folder = Path::new(workdir.as_deref().unwrap_or_default());
                words.map(|word| folder.join(word).display().to_string()).collect()
            }
            Ok(Tool::Grep(Grep { path, .. }) | Tool::Glob(Glob { path, .. })) => Vec::from_iter(path.clone()),
            Ok(tool) => Vec::from_iter(tool.file().map(String::from)),
            Err(_) => Vec::new(),
        };
        let existing = names.iter().filter(|name| self.files.root.join(name).exists());
        existing.filter_map(|name| Some(self.files.to_write(name).ok()?.within)).collect()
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
