use px_proto::Result;
use px_proto::method::WorktreeDiff;
use px_ui::render::diff::colour;
use px_ui::render::paint::{green, red};
use px_ui::render::{Table, diffstat};
use px_ui::report::Report;
use px_ui::terminal::Stream;

use super::{Target, call};

/// Show what a session changed
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pxctl diff 3f2a\n  pxctl diff 3f2a --stat\n  pxctl diff 3f2a > fix.patch")]
pub struct Diff {
    #[command(flatten)]
    target: Target,
    /// List the files with their added and deleted lines, without the patch
    #[arg(long)]
    stat: bool,
}

impl Diff {
    pub async fn run(self) -> Result<Report> {
        let diff = call::<WorktreeDiff>(self.target.params()).await?;
        if self.stat {
            return Report::new(px_proto::Diff { patch: String::new(), truncated: false, ..diff.clone() }, stat(&diff));
        }
        if diff.truncated {
            Stream::Err.say("note: the patch is too long and was cut; `git diff` on the session's branch has it all");
        } else if diff.patch.is_empty() {
            Stream::Err.say("Nothing changed.");
        }
        Ok(Report::new(&diff, colour(&diff.patch))?.when_piped(diff.patch))
    }
}

fn stat(diff: &px_proto::Diff) -> String {
    if diff.files.is_empty() {
        return "Nothing changed.".into();
    }
    let mut table = Table::new(&[">ADDED", ">DELETED", "FILE"]);
    for file in &diff.files {
        let counts = [green(format!("+{}", file.insertions)), red(format!("-{}", file.deletions))];
        let counts = if file.binary { ["binary".into(), String::new()] } else { counts };
        table.row(counts.into_iter().chain([file.path.clone()]));
    }
    format!("{table}\n{}", diffstat(diff.diffstat))
}
