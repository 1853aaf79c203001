use px_client::Client;
use px_proto::method::SessionStart;
use px_proto::{Lane, Money, Result, StartParams};
use px_ui::follow::{Follower, OnInterrupt};
use px_ui::input;
use px_ui::render::paint::dim;
use px_ui::render::progress::Detail;
use px_ui::render::session::cost;
use px_ui::report::Report;
use px_ui::terminal::Stream;

use super::run::lanes;

/// Ask about the repository, and change nothing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pxctl ask \"where is the retry limit set?\"
  pxctl ask \"explain the release process\" > notes.md

The answer goes to stdout, and the steps to stderr.")]
pub struct Ask {
    /// The question, or - to read it from stdin
    question: String,
    /// The model and how hard it thinks
    #[arg(long, value_parser = lanes())]
    lane: Option<Lane>,
    /// The most to spend, in US dollars
    #[arg(long, value_name = "USD", allow_negative_numbers = true)]
    budget: Option<Money>,
}

impl Ask {
    pub async fn run(self) -> Result<Report> {
        let task = Some(input::words(&self.question)?);
        let Self { lane, budget, .. } = self;
        print_answer(StartParams { cwd: input::cwd()?, ask: true, task, lane, budget, ..StartParams::default() }).await
    }
}

/// Starts a session that only reads, follows it, and gives its summary.
pub async fn print_answer(params: StartParams) -> Result<Report> {
    let client = Client::open().await?;
    let mut follower = Follower::new(&client, OnInterrupt::Cancel, Detail::Calls)?;
    let session = follower.begin::<SessionStart>(params).await?;
    let session = follower.follow(&session, 0).await?;
    if session.verdict.is_some() || session.error.is_some() || !session.state.at_rest() {
        return Report::outcome(&session);
    }
    Stream::Err.say(dim(format!("· {}", cost(&session))));
    Report::new(&session, &session.summary)
}
