use px_proto::method::WorktreeDiscard;
use px_proto::{Discarded, Result};
use px_ui::report::Report;

use super::{Target, call};

/// Remove a session's worktree and branch, after saving its work under a ref
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pxctl discard 3f2a")]
pub struct Discard {
    #[command(flatten)]
    target: Target,
}

impl Discard {
    pub async fn run(self) -> Result<Report> {
        let discarded = call::<WorktreeDiscard>(self.target.params()).await?;
        Report::new(&discarded, describe(&discarded))
    }
}

fn describe(Discarded { id, saved_as }: &Discarded) -> String {
    match saved_as {
        Some(reference) => format!("Discarded {id}. Its work is saved as {reference}"),
        None => format!("Discarded {id}, which had no work to save."),
    }
}
