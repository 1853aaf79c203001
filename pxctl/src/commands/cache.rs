use px_proto::Result;
use px_proto::method::PrefixReport;
use px_ui::render;
use px_ui::report::Report;

use super::{Target, call};

/// Draw a session's cache hits and misses, turn by turn
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pxctl cache 3f2a")]
pub struct Cache {
    #[command(flatten)]
    target: Target,
}

impl Cache {
    pub async fn run(self) -> Result<Report> {
        let report = call::<PrefixReport>(self.target.params()).await?;
        Report::new(&report, render::cache::report(&report))
    }
}
