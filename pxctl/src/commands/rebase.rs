use px_proto::method::SessionRebase;
use px_proto::{RebaseParams, Result};
use px_ui::report::Report;

use super::Target;
use super::send::continue_with;

/// Move a job onto your current branch, and judge it again
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pxctl rebase 3f2a
  pxctl rebase 3f2a --onto origin/main --detach

A clean rebase costs no model turn. A conflict or a new failure goes back to the session that made the change.")]
pub struct Rebase {
    #[command(flatten)]
    target: Target,
    /// Move it onto this branch, tag or commit instead
    #[arg(long, value_name = "REF")]
    onto: Option<String>,
    /// Queue the work, print the session's id and return
    #[arg(long)]
    detach: bool,
}

impl Rebase {
    pub async fn run(self) -> Result<Report> {
        let params = RebaseParams { id: self.target.id(), onto: self.onto, detach: self.detach };
        continue_with::<SessionRebase>(self.target.id(), params, self.detach).await
    }
}
