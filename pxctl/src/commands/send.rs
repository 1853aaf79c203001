use px_client::Client;
use px_proto::method::{Method, SessionGet, SessionSend};
use px_proto::{IdParams, Money, Result, SendParams, Sent, Session, SessionId};
use px_ui::follow::{Follower, OnInterrupt};
use px_ui::input;
use px_ui::render::progress::Detail;
use px_ui::report::Report;

use super::{Target, from_one};

/// Steer a running session or continue an ended one, and follow it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pxctl send 3f2a \"leave the public API as it is\"
  pxctl send 3f2a \"go on\" --budget 0.50

Ctrl-C cancels the session.")]
pub struct Send {
    #[command(flatten)]
    target: Target,
    /// What to say, or - to read that from stdin
    text: String,
    /// The most to spend from now on, in US dollars
    #[arg(long, value_name = "USD", allow_negative_numbers = true)]
    budget: Option<Money>,
    /// The most replies to ask the model for from now on
    #[arg(long, value_name = "N", value_parser = from_one(), allow_negative_numbers = true)]
    max_turns: Option<u32>,
    /// From now on, let a result pass that depends on changed tests
    #[arg(long)]
    allow_test_changes: bool,
    /// Queue the work, print the session's id and return
    #[arg(long)]
    detach: bool,
}

impl Send {
    pub async fn run(self) -> Result<Report> {
        let Self { target, text, budget, max_turns, allow_test_changes, detach } = self;
        let params = SendParams {
            id: target.id(),
            text: input::words(&text)?,
            budget,
            max_turns,
            allow_test_changes,
            detach,
            ..<_>::default()
        };
        continue_with::<SessionSend>(target.id(), params, detach).await
    }
}

/// Makes a call that sets the session `id` to work, and follows that work unless `detach` is set.
pub async fn continue_with<M: Method<Output = Sent>>(id: SessionId, params: M::Params, detach: bool) -> Result<Report> {
    let client = Client::open().await?;
    let mut session = if detach {
        client.call::<M>(params).await?.session
    } else {
        let mut follower = Follower::new(&client, OnInterrupt::Cancel, Detail::Steps)?;
        let sent = follower.begin::<M>(params).await?;
        follower.follow(&sent.session, sent.after_seq).await?
    };
    // A best-of job goes on in its winner, but the answer should be about the job.
    if !session.id.as_str().starts_with(id.as_str()) {
        let job = client.call::<SessionGet>(IdParams { id }).await?;
        // Another client may have set it to work again already.
        let has_gone_on = session.state.at_rest() && !job.state.at_rest();
        session = if has_gone_on { Session { id: job.id, parent: None, ..session } } else { job };
    }
    if detach { Report::new(&session, session.id.as_str()) } else { Report::outcome(&session) }
}
