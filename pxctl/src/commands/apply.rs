use px_proto::method::WorktreeApply;
use px_proto::{ApplyParams, Result};

use super::{Target, call};
use crate::render::diffstat;
use crate::report::Report;

/// Bring a result onto your current branch
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pxctl apply 3f2a
  pxctl apply 3f2a --force

If your branch has moved, px merges and verifies again first. On a conflict nothing changes.")]
pub struct Apply {
    #[command(flatten)]
    target: Target,
    /// Take a result that is neither passed nor review
    #[arg(long)]
    force: bool,
}

impl Apply {
    pub async fn run(self) -> Result<Report> {
        let applied = call::<WorktreeApply>(ApplyParams { id: self.target.id(), force: self.force }).await?;
        let branch = applied.branch.as_deref().unwrap_or("your detached HEAD");
        let how = applied.commit.as_ref().map_or("uncommitted".into(), |commit| format!("as {commit:.10}"));
        let merged = if applied.reverified { "\nIt had moved, so px merged and verified again." } else { "" };
        Report::new(&applied, format!("Applied to {branch}, {how}: {}{merged}", diffstat(applied.diffstat)))
    }
}
