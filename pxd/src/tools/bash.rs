use std::time::Duration;

use px_proto::Mode;

use super::permission::{self, Leave};
use super::{Invocation, ToolResult, Toolbox, Trouble, output_cap};
use crate::ecosystems;
use crate::exec::{Access, Command, Exit};
use crate::work::Work;
use crate::{condense, policy};

const DEFAULT_TIMEOUT_S: u64 = 300;
const MAX_TIMEOUT_S: u64 = 3_600;
const BACKGROUND_TIMEOUT_S: u64 = 24 * 3_600;

pub async fn bash(tools: &Toolbox<'_>, call: &Invocation) -> Result<ToolResult, Trouble> {
    let (work, args) = (tools.work, call.args()?);
    let (script, background) = (args.text("command")?, args.flag("background")?);
    let planning = work.journal.read(|record| record.mode == Mode::Plan);
    if let Some(denial) = policy::check(&script) {
        let leave = Leave { question: format!("{}.", denial.what), detail: &script, call };
        if planning || !work.in_place() {
            return Err(format!("refused, and nothing was run: {denial}").into());
        }
        if !permission::granted(work, leave).await? {
            return Err(format!("refused by the user, and nothing was run: {}", denial.what).into());
        }
    }
    // A command may well only read, so one that is not allowed to write still runs.
    let read_only = tools.may_write().err();
    let access = if read_only.is_some() { Access::ReadOnly } else { Access::Write(vec![tools.files.root.clone()]) };
    let seconds = match args.number("timeout_s")?.filter(|&seconds| seconds > 0) {
        Some(seconds) if !background => seconds.min(MAX_TIMEOUT_S),
        None if !background => DEFAULT_TIMEOUT_S,
        seconds => seconds.unwrap_or(BACKGROUND_TIMEOUT_S).min(BACKGROUND_TIMEOUT_S),
    };
    let command = Command { timeout: Duration::from_secs(seconds), ..command(work, script, access) };
    if background {
        let number = work.workdir.shell.start(command).await?;
        return Ok(ToolResult::ok(format!("started background job {number}"), format!("job {number}")));
    }
    run(work, command, read_only).await
}

pub fn command(work: &Work, script: String, access: Access) -> Command {
    let cwd = work.workdir.workspace.root().to_owned();
    let env = ecosystems::run_once(work.workdir.env.clone(), &script, &cwd);
    Command { script, cwd, env, timeout: Duration::from_secs(DEFAULT_TIMEOUT_S), access, pipefail: false }
}

/// `read_only` is what to say if the command fails for want of leave to write.
pub async fn run(work: &Work, command: Command, read_only: Option<String>) -> Result<ToolResult, Trouble> {
    let (shell, seconds) = (&work.workdir.shell, command.timeout.as_secs());
    let finished = shell.run(command, &work.cancel).await?;
    let shown = condense::condense(&finished.output, work.workdir.workspace.root(), &finished.log, output_cap(work));
    let ending = match finished.exit {
        Exit::Code(0) if shown.trim().is_empty() => Some("no output".into()),
        Exit::Code(0) => None,
        Exit::TimedOut => Some(format!("timed out after {seconds} s; raise timeout_s, or run it in the background")),
        ref exit => Some(exit.to_string()),
    };
    let denial = (!finished.exit.success()).then(|| shell.explain_denial(&finished.output)).flatten();
    let notes = [ending, denial.map(|denial| read_only.unwrap_or(denial))].into_iter().flatten();
    let text = notes.fold(shown.trim_end().to_owned(), |text, note| format!("{text}\n[px: {note}]"));
    Ok(ToolResult {
        ok: finished.exit.success(),
        ..ToolResult::ok(text.trim_start_matches('\n'), finished.exit.to_string())
    })
}
