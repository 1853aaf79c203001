use px_proto::method::SessionFork;
use px_proto::{ForkParams, Result};
use px_ui::report::Report;
use px_ui::terminal::Stream;

use super::{Target, call, from_one};

/// Copy a session into a new one with its own worktree, and print its id
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pxctl fork 3f2a\n  pxctl send \"$(pxctl fork 3f2a 4)\" \"try a lookup table\"")]
pub struct Fork {
    #[command(flatten)]
    target: Target,
    /// Start just before this reply [default: at the end]
    #[arg(value_parser = from_one())]
    turn: Option<u32>,
}

impl Fork {
    pub async fn run(self) -> Result<Report> {
        let fork = call::<SessionFork>(ForkParams { id: self.target.id(), turn: self.turn }).await?;
        Stream::Err.say(format!("Forked. `pxctl send {} TEXT` puts it to work.", fork.id));
        Report::new(&fork, fork.id.as_str())
    }
}
