//! The command-line client. It uses nothing of the daemon's that another program could not.

mod cli;
mod commands;

use std::process::ExitCode;

use clap::Parser;
use px_proto::{Context, Error, ErrorKind, Result};
use px_ui::report::Report;
use px_ui::{exit, render};

use crate::cli::Cli;

pub fn main() -> ExitCode {
    let (outcome, json) = match Cli::try_parse() {
        Ok(cli) => (execute(cli.command, cli.json), cli.json),
        Err(complaint) if !wants_json() => {
            let _ = complaint.print();
            return if complaint.use_stderr() { exit::ERROR } else { exit::OK }.into();
        }
        Err(complaint) => (usage_as_json(&complaint), true),
    };
    outcome.unwrap_or_else(Report::failure).print(json).into()
}

fn execute(command: cli::Command, json: bool) -> Result<Report> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.context(ErrorKind::Other, "pxctl cannot start")?;
    let outcome = runtime.block_on(command.run(json));
    // A thread that still waits for a line of input must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

/// Looks for `--json` in a command line that did not parse.
fn wants_json() -> bool {
    std::env::args_os().take_while(|argument| argument != "--").any(|argument| argument == "--json")
}

fn usage_as_json(complaint: &clap::Error) -> Result<Report> {
    let text = complaint.to_string();
    if !complaint.use_stderr() {
        return Report::new(serde_json::json!({ "text": text }), "");
    }
    let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    Err(Error::usage(render::one_line(message)).hint("`pxctl help COMMAND` lists the options, with examples"))
}
