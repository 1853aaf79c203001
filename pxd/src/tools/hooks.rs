//! Runs the user's hooks. What they say goes into a tool's result, so none of them moves the prefix.

use std::path::PathBuf;

use px_proto::SessionId;
use serde::Serialize;
use serde_json::Value;

use super::call::Invocation;
use crate::config::hooks::Hook;
use px_workspace::Workdir;
use px_workspace::exec::{self, Exit};

/// What a hook gets on stdin, beside the session's id and folder.
#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum HookEvent<'a> {
    BeforeTool(&'a ToolUse<'a>),
    AfterTool {
        #[serde(flatten)]
        call: &'a ToolUse<'a>,
        ok: bool,
        output: &'a str,
    },
    BeforeFinish {
        summary: &'a str,
    },
}

#[derive(Serialize)]
pub struct ToolUse<'a> {
    tool: &'a str,
    arguments: Value,
    /// The one file that the call reads or changes.
    path: Option<String>,
}

#[derive(Serialize)]
struct Input<'a> {
    #[serde(flatten)]
    event: &'a HookEvent<'a>,
    session: &'a SessionId,
    cwd: &'a str,
}

impl<'a> ToolUse<'a> {
    pub(super) fn new(call: &'a Invocation, path: Option<PathBuf>) -> Self {
        let arguments = call.identity.split_once(' ').and_then(|(_, json)| serde_json::from_str(json).ok());
        Self {
            tool: &call.name,
            arguments: arguments.unwrap_or_default(),
            path: path.map(|path| path.display().to_string()),
        }
    }
}

/// Runs the hooks for `event` in order, up to the first that fails. The error is what to tell the model of it.
pub async fn run(hooks: &[Hook], event: HookEvent<'_>, session: &SessionId, workdir: &Workdir) -> Result<(), String> {
    let call = match event {
        HookEvent::BeforeTool(call) | HookEvent::AfterTool { call, .. } => Some(call),
        HookEvent::BeforeFinish { .. } => None,
    };
    for hook in hooks.iter().filter(|hook| call.is_none_or(|call| hook.is_for(call.tool))) {
        let input = Input { event: &event, session, cwd: &workdir.root().to_string_lossy() };
        let stdin = serde_json::to_string(&input).map_err(|error| error.to_string())? + "\n";
        let env = workdir.shell.surrounded(workdir.env.clone());
        let env = env.with("PX_FILE", call.and_then(|call| call.path.as_deref()).unwrap_or_default());
        let registry = workdir.shell.registry();
        let script =
            exec::Hook { script: &hook.command, stdin: stdin.into(), env: &env, timeout: hook.timeout(), registry };
        let ran = script.run_in(workdir.root(), &workdir.cancel);
        let (ending, output) = match ran.await.map_err(|error| error.to_string())? {
            (Exit::Code(0), _) => continue,
            (Exit::TimedOut, output) => (format!("timed out after {:?}", hook.timeout()), output),
            (exit, output) => (exit.to_string(), output),
        };
        return Err(format!("a hook of the user's ({ending}): {output}").trim_end_matches([':', ' ']).into());
    }
    Ok(())
}
