use px_proto::Result;
use px_proto::method::WorktreeDiff;

use super::{Target, call};
use crate::render::diff::colour;
use crate::report::Report;
use crate::terminal::Stream;

/// Show what a session changed
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pxctl diff 3f2a\n  pxctl diff 3f2a > fix.patch")]
pub struct Diff {
    #[command(flatten)]
    target: Target,
}

impl Diff {
    pub async fn run(self) -> Result<Report> {
        let diff = call::<WorktreeDiff>(self.target.params()).await?;
        if diff.truncated {
            Stream::Err.say("note: the patch is too long and was cut; `git diff` on the session's branch has it all");
        } else if diff.patch.is_empty() {
            Stream::Err.say("Nothing changed.");
        }
        Ok(Report::new(&diff, colour(&diff.patch))?.when_piped(diff.patch))
    }
}
