//! The command line. Each command's options and examples live in its own file.

use clap::{CommandFactory, Parser, Subcommand};
use px_proto::Result;
use px_ui::report::Report;

use crate::commands::*;

/// A coding agent for DeepSeek that returns a branch judged by your tests
#[derive(Parser)]
#[command(
    name = "pxctl",
    version,
    after_help = "\
Examples:
  pxctl login
  pxctl run \"fix the failing tests\"
  pxctl diff 3f2a && pxctl apply 3f2a
  pxctl chat
  pxctl check

Any unique beginning of an id will do.
Exit codes: 0 passed, 1 failed, 2 refused or an error, 3 partial, 4 stopped, 5 review."
)]
pub struct Cli {
    /// Print the result, or the error, as one JSON value
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    Run(run::Run),
    Plan(plan::Plan),
    Check(check::Check),
    Ask(ask::Ask),
    Chat(chat::Chat),
    Ls(ls::Ls),
    Show(show::Show),
    Attach(attach::Attach),
    Wait(wait::Wait),
    Cancel(cancel::Cancel),
    Send(send::Send),
    Fork(fork::Fork),
    Rewind(rewind::Rewind),
    Diff(diff::Diff),
    Apply(apply::Apply),
    Rebase(rebase::Rebase),
    Pr(pr::Pr),
    Sync(sync::Sync),
    Web(web::Web),
    Discard(discard::Discard),
    Gc(gc::Gc),
    Cost(cost::Cost),
    Eval(eval::Eval),
    Cache(cache::Cache),
    Prefix(prefix::Prefix),
    Init(init::Init),
    Login(login::Login),
    Trust(trust::Trust),
    Doctor(doctor::Doctor),
    Completions(completions::Completions),
    Acp(acp::Acp),
    #[command(subcommand)]
    Daemon(daemon::Daemon),
}

impl Command {
    pub async fn run(self, json: bool) -> Result<Report> {
        match self {
            Self::Run(command) => command.run().await,
            Self::Plan(command) => command.run().await,
            Self::Check(command) => command.run().await,
            Self::Ask(command) => command.run().await,
            Self::Chat(command) => command.run(json).await,
            Self::Ls(command) => command.run().await,
            Self::Show(command) => command.run().await,
            Self::Attach(command) => command.run().await,
            Self::Wait(command) => command.run().await,
            Self::Cancel(command) => command.run().await,
            Self::Send(command) => command.run().await,
            Self::Fork(command) => command.run().await,
            Self::Rewind(command) => command.run().await,
            Self::Diff(command) => command.run().await,
            Self::Apply(command) => command.run().await,
            Self::Rebase(command) => command.run().await,
            Self::Pr(command) => command.run().await,
            Self::Sync(command) => command.run(json).await,
            Self::Web(command) => command.run(json),
            Self::Discard(command) => command.run().await,
            Self::Gc(command) => command.run().await,
            Self::Cost(command) => command.run().await,
            Self::Eval(command) => command.run().await,
            Self::Cache(command) => command.run().await,
            Self::Prefix(command) => command.run().await,
            Self::Init(command) => command.run().await,
            Self::Login(command) => command.run().await,
            Self::Trust(command) => command.run().await,
            Self::Doctor(command) => command.run().await,
            Self::Completions(command) => command.run(Cli::command()),
            Self::Acp(command) => command.run(json).await,
            Self::Daemon(command) => command.run().await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_a_summary_and_examples() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(examples.contains(&format!("pxctl {}", command.get_name())), "{}", command.get_name());
            assert!(command.get_about().is_some(), "{}", command.get_name());
        }
    }

    #[test]
    fn senseless_command_lines_are_refused() {
        for line in ["run", "run a --file b", "run a --budget=-1", "run a --max-turns 0", "rewind a", "rewind a 0"] {
            assert!(Cli::try_parse_from(format!("pxctl {line}").split(' ')).is_err(), "{line}");
        }
    }
}
