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

fn describe(discarded: &Discarded) -> String {
    let Discarded { id, saved_as, .. } = discarded;
    let work = match saved_as {
        Some(reference) => format!("Discarded {id}. Its work is saved as {reference}"),
        None => format!("Discarded {id}, which changed no file that git tracks."),
    };
    work + &ignored_files(discarded)
}

/// A further line, if the worktree had ignored files.
pub fn ignored_files(Discarded { ignored_in, ignored, .. }: &Discarded) -> String {
    let Some(folder) = ignored_in else { return String::new() };
    format!("\nIts ignored files ({}) are kept for 30 days in {}", ignored.join(", "), folder.display())
}
