use px_proto::Result;
use px_proto::method::SessionCancel;
use px_ui::render::session::outcome;
use px_ui::report::Report;

use super::{Target, call};

/// Stop a session, keeping its work
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pxctl cancel 3f2a")]
pub struct Cancel {
    #[command(flatten)]
    target: Target,
}

impl Cancel {
    pub async fn run(self) -> Result<Report> {
        let session = call::<SessionCancel>(self.target.params()).await?;
        Report::new(&session, outcome(&session))
    }
}
