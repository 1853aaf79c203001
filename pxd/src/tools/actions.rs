//! `use`: what is seldom needed, behind one tool so that none of it moves the prefix.

use super::bash;
use super::call::Invocation;
use super::files::Files;
use super::host::{Host, Permission, ToolError};
use super::result::ToolResult;
use super::tool::Action;
use crate::config::project::remember;
use crate::mcp::Output;
use px_base::secrets::refuse_masks;
use px_ecosystems::condense::{cap, clean};
use px_workspace::exec::Access;

pub async fn perform(
    host: &impl Host,
    files: &Files,
    call: &Invocation,
    action: Action,
) -> Result<ToolResult, ToolError> {
    let workdir = host.workdir();
    let text = match action {
        Action::Skill(name) => return skill(host, &name),
        Action::Unsandboxed(script) => return unsandboxed(host, call, script).await,
        Action::Remember(fact) => {
            remember(&host.sources().home.project_memory(workdir.checkout()), &fact)?;
            "remembered".into()
        }
        Action::Mode(mode) => host.set_mode(mode).map(|()| format!("now in {mode} mode"))?,
        Action::Output(job) => {
            let (output, exit) = workdir.shell.read(job)?;
            let state = exit.map_or("still running".into(), |exit| exit.to_string());
            format!("{}\n[px: {state}]", clean(&output).trim_end())
        }
        Action::Stop(job) => workdir.shell.stop(job).await.map(|()| "stopped".to_owned())?,
        Action::Revert(path) => revert(host, files, &path).await?,
        Action::Describe(name) => {
            let described = workdir.cancel.run_until_cancelled(host.servers().describe(&name)).await;
            described.ok_or_else(ToolError::cancelled)??
        }
        Action::Mcp { name, input } => return call_server(host, call, &name, &input).await,
    };
    Ok(ToolResult::ok(cap(text.trim_start_matches('\n'), host.output_cap()), ""))
}

fn skill(host: &impl Host, name: &str) -> Result<ToolResult, ToolError> {
    let mut skills = host.sources().skills();
    let Some(skill) = skills.remove(name) else {
        let known = skills.into_keys().collect::<Vec<_>>().join(", ");
        return Err(format!("there is no skill `{name}`; the skills are [{known}]").into());
    };
    let text = skill.text.map_err(|error| error.message)?;
    let text = cap(&text, 4 * host.output_cap());
    Ok(ToolResult::ok(format!("{}\n[px: from {}]", text.trim_end(), skill.file.display()), ""))
}

async fn unsandboxed(host: &impl Host, call: &Invocation, script: String) -> Result<ToolResult, ToolError> {
    host.may_write()?;
    refuse_masks(&script)?;
    let permission = Permission { question: "Run this outside the sandbox?".into(), detail: &script, call };
    if !host.permits(permission).await? {
        return Err("refused: leaving the sandbox needs the user's approval. Find another way.".into());
    }
    bash::run(host, bash::command(host.workdir(), host.workdir().root().into(), script, Access::Unconfined), None).await
}

async fn revert(host: &impl Host, files: &Files, path: &str) -> Result<String, ToolError> {
    host.may_write()?;
    let paths = [files.to_write(path)?.name];
    let start = host.start_tree().ok_or("nothing has changed yet")?;
    host.workdir().git(move |workspace| workspace.restore(&start, Some(&paths))).await?;
    Ok(format!("{path} is as it was when the session began"))
}

/// Servers run outside the sandbox, so a chat asks first. For a run, configuring the server was the approval.
async fn call_server(host: &impl Host, call: &Invocation, name: &str, input: &str) -> Result<ToolResult, ToolError> {
    host.may_write()?;
    refuse_masks(input)?;
    let arguments = serde_json::from_str(if input.trim().is_empty() { "{}" } else { input })
        .map_err(|error| format!("`input` must be the tool's arguments as a JSON object: {error}"))?;
    let permission = Permission { question: format!("Call {name}?"), detail: input, call };
    if host.interactive() && !host.permits(permission).await? {
        return Err("refused by the user".into());
    }
    let Output { text, images } =
        host.servers().call(name, arguments, host.sees_images(), &host.workdir().cancel).await?;
    let text = host.workdir().env.secrets().mask(&text);
    Ok(ToolResult { images, ..ToolResult::ok(cap(&text, host.output_cap()), "") })
}
