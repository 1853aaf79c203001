use px_client::Client;
use px_proto::Result;
use px_proto::method::SessionGet;
use px_ui::follow::{Follower, OnInterrupt};
use px_ui::render::progress::Detail;
use px_ui::report::Report;

use super::Target;

/// Replay a session from its start, and follow it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pxctl attach 3f2a\n\nCtrl-C detaches, and the session goes on.")]
pub struct Attach {
    #[command(flatten)]
    target: Target,
}

impl Attach {
    pub async fn run(self) -> Result<Report> {
        let client = Client::open().await?;
        let session = client.call::<SessionGet>(self.target.params()).await?;
        Report::outcome(&Follower::new(&client, OnInterrupt::Detach, Detail::Steps)?.follow(&session, 0).await?)
    }
}
