use px_proto::{Lane, Money, Result, StartParams};
use px_ui::input;
use px_ui::report::Report;

use super::ask::print_answer;
use super::run::lanes;

/// Split a large goal into steps, and print the plan
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pxctl plan \"Let readers bookmark posts\" > plan.md
  pxctl run --plan plan.md --detach

It reads the repository and changes nothing. The plan goes to stdout, for you to read and edit.")]
pub struct Plan {
    /// What to build, or - to read that from stdin
    goal: String,
    /// The model and how hard it thinks [default: the planner's lane]
    #[arg(long, value_parser = lanes())]
    lane: Option<Lane>,
    /// The most to spend, in US dollars
    #[arg(long, value_name = "USD", allow_negative_numbers = true)]
    budget: Option<Money>,
}

impl Plan {
    pub async fn run(self) -> Result<Report> {
        let task = Some(input::words(&self.goal)?);
        let Self { lane, budget, .. } = self;
        let cwd = input::cwd()?;
        print_answer(StartParams { cwd, ask: true, split: true, task, lane, budget, ..StartParams::default() }).await
    }
}
