use px_client::Client;
use px_proto::Result;
use px_proto::method::SessionGet;
use px_ui::follow::{Follower, OnInterrupt};
use px_ui::render::progress::Detail;
use px_ui::report::Report;

use super::Target;

/// Wait for a session to end, and exit with its verdict
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pxctl wait 3f2a && pxctl apply 3f2a\n\nCtrl-C detaches, and the session goes on.")]
pub struct Wait {
    #[command(flatten)]
    target: Target,
}

impl Wait {
    pub async fn run(self) -> Result<Report> {
        let client = Client::open().await?;
        let session = client.call::<SessionGet>(self.target.params()).await?;
        let mut follower = Follower::new(&client, OnInterrupt::Detach, Detail::Quiet)?;
        Report::outcome(&follower.follow(&session, session.last_seq).await?)
    }
}
