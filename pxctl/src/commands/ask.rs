use px_proto::method::SessionStart;
use px_proto::{Lane, Money, Result, StartParams};

use super::run::lanes;
use crate::connection::Client;
use crate::follow::{Follower, OnInterrupt};
use crate::input;
use crate::render::paint::dim;
use crate::render::progress::Detail;
use crate::render::session::cost;
use crate::report::Report;
use crate::terminal::Stream;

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
        let params = StartParams { cwd: input::cwd()?, ask: true, task, lane, budget, ..StartParams::default() };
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
}
