//! `use`: what is seldom needed, behind one tool so that none of it moves the prefix.

use px_proto::{Event, Kind, Mode};

use super::permission::{self, Leave};
use super::{Invocation, ToolResult, Toolbox, Trouble, bash, output_cap};
use crate::condense::{cap, clean};
use crate::config::project::remember;
use crate::exec::Access;
use crate::work::{Stop, Work};

const ACTIONS: &str = "skill, remember, mode, output, stop, revert, unsandboxed, describe and SERVER.TOOL";

pub fn can_write(name: &str) -> bool {
    matches!(name, "revert" | "unsandboxed") || name.contains('.')
}

pub async fn dispatch(tools: &Toolbox<'_>, call: &Invocation) -> Result<ToolResult, Trouble> {
    let (work, args) = (tools.work, call.args()?);
    let name = args.text("name")?;
    let input = match args.value("input") {
        Some(structured) if structured.is_object() => structured.to_string(),
        _ => args.optional_text("input")?.unwrap_or_default(),
    };
    if can_write(&name) {
        tools.may_write()?;
    }
    let text = match name.as_str() {
        "skill" => return skill(work, input.trim()),
        "unsandboxed" => return unsandboxed(work, call, input).await,
        "remember" => {
            remember(&work.services.home.project_memory(work.sources().checkout), &input)?;
            "remembered".into()
        }
        "mode" => set_mode(work, input.trim().parse()?)?,
        "output" => {
            let (output, exit) = work.workdir.shell.read(job_number(&input)?)?;
            format!(
                "{}\n[px: {}]",
                clean(&output).trim_end(),
                exit.map_or("still running".into(), |exit| exit.to_string())
            )
        }
        "stop" => work.workdir.shell.stop(job_number(&input)?).await.map(|()| "stopped".to_owned())?,
        "revert" => revert(tools, input.trim()).await?,
        "describe" => Stop::unless_cancelled(&work.cancel, work.mcp.describe(input.trim())).await??,
        name if name.contains('.') => call_server(work, call, name, &input).await?,
        other => return Err(format!("there is no action `{other}`; the actions are {ACTIONS}").into()),
    };
    Ok(ToolResult::ok(cap(text.trim_start_matches('\n'), output_cap(work)), ""))
}

fn skill(work: &Work, name: &str) -> Result<ToolResult, Trouble> {
    let mut skills = work.sources().skills();
    let Some(skill) = skills.remove(name) else {
        let known = skills.into_keys().collect::<Vec<_>>().join(", ");
        return Err(format!("there is no skill `{name}`; the skills are [{known}]").into());
    };
    let text = cap(&skill.text, 4 * output_cap(work));
    Ok(ToolResult::ok(format!("{}\n[px: from {}]", text.trim_end(), skill.file.display()), ""))
}

async fn unsandboxed(work: &Work, call: &Invocation, script: String) -> Result<ToolResult, Trouble> {
    let leave = Leave { question: "Run this outside the sandbox?".into(), detail: &script, call };
    if !permission::granted(work, leave).await? {
        return Err("refused: leaving the sandbox needs the user's approval. Find another way.".to_owned().into());
    }
    bash::run(work, bash::command(work, script, Access::Unconfined), None).await
}

fn set_mode(work: &Work, mode: Mode) -> Result<String, Trouble> {
    if mode == Mode::Edit && work.journal.read(|record| record.mode == Mode::Plan && record.kind != Kind::Run) {
        return Err("refused: only approval of your plan ends plan mode. Reply with a numbered plan."
            .to_owned()
            .into());
    }
    work.journal.commit(|change| {
        change.mode = mode;
        change.emit(Event::Mode { mode });
    })?;
    Ok(format!("now in {mode} mode"))
}

fn job_number(input: &str) -> Result<u32, String> {
    let number = input.trim_matches(|c: char| !c.is_ascii_digit()).parse();
    number.map_err(|_| format!("`{input}` is not the number of a background job"))
}

async fn revert(tools: &Toolbox<'_>, path: &str) -> Result<String, Trouble> {
    let paths = [tools.files.relative(path)?];
    let start =
        tools.work.journal.read(|record| record.start_tree.clone()).ok_or("nothing has changed yet".to_owned())?;
    tools.work.workdir.git(move |workspace| workspace.restore(&start, Some(&paths))).await?;
    Ok(format!("{path} is as it was when the session began"))
}

/// Servers run outside the sandbox, so a chat asks first. For a run, configuring the server was the approval.
async fn call_server(work: &Work, call: &Invocation, name: &str, input: &str) -> Result<String, Trouble> {
    let arguments = serde_json::from_str(if input.trim().is_empty() { "{}" } else { input })
        .map_err(|error| format!("`input` must be the tool's arguments as a JSON object: {error}"))?;
    let leave = Leave { question: format!("Call {name}?"), detail: input, call };
    if work.interactive() && !permission::granted(work, leave).await? {
        return Err("refused by the user".to_owned().into());
    }
    Ok(work.mcp.call(name, arguments, &work.cancel).await?)
}
