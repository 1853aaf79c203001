use px_proto::method::WorktreePullRequest;
use px_proto::{PullRequestParams, Result};
use px_ui::render::plural;
use px_ui::report::Report;

use super::{Target, call};

/// Push a job's branch, and open or update its pull request
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pxctl pr 3f2a
  pxctl pr 3f2a --draft

It uses your own git, and gh or glab. Only this and `pxctl sync` push.")]
pub struct Pr {
    #[command(flatten)]
    target: Target,
    /// Open it as a draft, which may hold a result that did not pass
    #[arg(long)]
    draft: bool,
    /// Push it although it holds something that px takes for a secret
    #[arg(long)]
    allow_secrets: bool,
}

impl Pr {
    pub async fn run(self) -> Result<Report> {
        let request = call::<WorktreePullRequest>(PullRequestParams {
            id: self.target.id(),
            draft: self.draft,
            allow_secrets: self.allow_secrets,
        })
        .await?;
        let done = if request.updated { "Updated" } else { "Opened" };
        let rest = request
            .todo
            .clone()
            .unwrap_or_else(|| format!("{done} {}", request.url.as_deref().unwrap_or("its pull request.")));
        let with = match request.other_commits {
            0 => String::new(),
            count => format!(", with {} that it did not have", plural(count, "earlier commit")),
        };
        Report::new(&request, format!("Pushed {} to {}{with}.\n{rest}", request.branch, request.remote))
    }
}
