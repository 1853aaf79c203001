use px_proto::method::WorktreeGc;
use px_proto::{Discarded, GcParams, Result};
use px_ui::report::Report;

use super::call;
use super::discard::ignored_files;

/// Discard applied, empty and old worktrees, and prune logs and checkpoints
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  pxctl gc\n  pxctl gc --older-than 3\n  pxctl gc --here --dry-run\n\nWork is saved under a ref first."
)]
pub struct Gc {
    /// Also collect results that nobody applied, once they are this old [default: 14]
    #[arg(long, value_name = "DAYS", allow_negative_numbers = true)]
    older_than: Option<u32>,
    /// Only this repository's sessions
    #[arg(long)]
    here: bool,
    /// Say what would go, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Gc {
    pub async fn run(self) -> Result<Report> {
        let cwd = self.here.then(px_ui::input::cwd).transpose()?;
        let collected =
            call::<WorktreeGc>(GcParams { older_than_days: self.older_than, cwd, dry_run: self.dry_run }).await?;
        let describe = |discarded: &Discarded| {
            let Discarded { id, saved_as, .. } = discarded;
            let removed = match saved_as {
                _ if self.dry_run => format!("Would remove the worktree of {id}."),
                Some(reference) => format!("Removed the worktree of {id}. A copy of its work is at {reference}"),
                None => format!("Removed the worktree of {id}."),
            };
            removed + &ignored_files(discarded)
        };
        let mut lines: Vec<_> = collected.discarded.iter().map(describe).collect();
        if lines.is_empty() {
            lines.push("No worktree to remove.".into());
        }
        lines.extend(collected.notes.iter().cloned());
        Report::new(&collected, lines.join("\n"))
    }
}
