//! `bash`: runs a command in the sandbox, and condenses what it prints.

use std::path::PathBuf;
use std::time::Duration;

use px_proto::{Error, Mode};

use super::call::Invocation;
use super::files::Files;
use super::host::{Host, Permission, ToolError};
use super::result::ToolResult;
use super::tool::Bash;
use super::{checkout, slips};
use crate::policy;
use crate::prompt::without_repeated_headers;
use px_base::secrets::refuse_masks;
use px_workspace::Workdir;
use px_workspace::exec::{Access, Command, Exit, Purpose};
use px_workspace::task::blocking;

const DEFAULT_TIMEOUT_S: u64 = 300;
const MAX_TIMEOUT_S: u64 = 3_600;
const BACKGROUND_TIMEOUT_S: u64 = 24 * 3_600;

pub async fn bash(host: &impl Host, files: &Files, call: &Invocation, args: Bash) -> Result<ToolResult, ToolError> {
    let Bash { script, workdir: folder, timeout_s, background } = args;
    let workdir = host.workdir();
    let cwd = match folder {
        Some(folder) => Some(files.to_read(&folder)?.path())
            .filter(|cwd| cwd.is_dir())
            .ok_or_else(|| format!("{folder} is not a folder, so nothing was run"))?,
        None => workdir.root().into(),
    };
    refuse_masks(&script)?;
    slips::refuse_escaped_here_document(&script)?;
    if let Some(denial) = policy::check(&script) {
        if host.mode() == Mode::Plan || !workdir.workspace.in_place() {
            return Err(format!("refused, and nothing was run: {denial}").into());
        }
        if !host.permits(Permission { question: format!("{}.", denial.what), detail: &script, call }).await? {
            return Err(format!("refused by the user, and nothing was run: {}", denial.what).into());
        }
    }
    // A command may well only read, so one that is not allowed to write still runs.
    let read_only = host.may_write().err();
    let access = if read_only.is_some() { Access::ReadOnly } else { Access::Write(vec![workdir.root().into()]) };
    let seconds = match timeout_s.filter(|&seconds| seconds > 0) {
        Some(seconds) if !background => seconds.min(MAX_TIMEOUT_S),
        None if !background => DEFAULT_TIMEOUT_S,
        seconds => seconds.unwrap_or(BACKGROUND_TIMEOUT_S).min(BACKGROUND_TIMEOUT_S),
    };
    let warning = checkout::warning(workdir, &cwd, &script);
    // The command may be the very one that mends a service, so it runs all the same.
    let no_service = match read_only {
        None => {
            workdir.start_services(Purpose::Work).await.err().map(|error| Error { hint: None, ..error }.to_string())
        }
        Some(_) => None,
    };
    let command = Command { timeout: Duration::from_secs(seconds), ..command(workdir, cwd, script, access) };
    let mut result = if background {
        let number = workdir.shell.start(command).await?;
        ToolResult::ok(format!("started background job {number}"), format!("job {number}"))
    } else {
        run(host, command, read_only).await?
    };
    for note in warning.into_iter().chain(no_service) {
        result.text += &format!("\n[px: {note}]");
    }
    Ok(result)
}

pub fn command(workdir: &Workdir, cwd: PathBuf, script: String, access: Access) -> Command {
    let env = px_ecosystems::run_once(workdir.env.clone(), &script, &cwd);
    Command { script, cwd, env, timeout: Duration::from_secs(DEFAULT_TIMEOUT_S), access, pipefail: false }
}

/// `read_only` is what to tell the model if the command fails because it may not write.
pub async fn run(host: &impl Host, command: Command, read_only: Option<String>) -> Result<ToolResult, ToolError> {
    let workdir = host.workdir();
    let seconds = command.timeout.as_secs();
    // A patch that is printed from a file may be about to be edited, and so stays as it is.
    let asks_git_for_a_patch = ["git diff", "git show", "git log"].iter().any(|call| command.script.contains(call));
    let mut finished = workdir.shell.run_to_show(command, &workdir.cancel).await?;
    if asks_git_for_a_patch {
        finished.output = without_repeated_headers(&finished.output);
    }
    let exit = finished.exit;
    let denial = workdir.shell.explain_closed_store(&finished.output).or_else(|| {
        let why = (!exit.success()).then(|| workdir.shell.explain_denial(&finished.output))??;
        Some(read_only.unwrap_or(why))
    });
    let root = workdir.root().to_owned();
    let max_bytes = host.output_cap();
    let shown =
        blocking(move || Ok(px_ecosystems::condense(&finished.output, &root, &finished.log, max_bytes))).await?;
    let ending = match exit {
        Exit::Code(0) if shown.trim().is_empty() => Some("no output".into()),
        Exit::Code(0) => None,
        Exit::TimedOut => Some(format!("timed out after {seconds} s; raise timeout_s, or run it in the background")),
        ref exit => Some(exit.to_string()),
    };
    let notes = [ending, denial].into_iter().flatten();
    let text = notes.fold(shown.trim_end().to_owned(), |text, note| format!("{text}\n[px: {note}]"));
    Ok(ToolResult { ok: exit.success(), ..ToolResult::ok(text.trim_start_matches('\n'), exit.to_string()) })
}
