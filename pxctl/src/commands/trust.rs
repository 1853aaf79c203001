use px_proto::method::RepoTrust;
use px_proto::{Result, TrustParams};
use px_ui::render::indent;
use px_ui::report::Report;

use super::call;

/// Let this repository's MCP servers start, until its .mcp.json changes
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pxctl trust\n  pxctl trust --revoke\n\nThe servers run outside the sandbox.")]
pub struct Trust {
    /// Withdraw the trust
    #[arg(long)]
    revoke: bool,
}

impl Trust {
    pub async fn run(self) -> Result<Report> {
        let trusted = call::<RepoTrust>(TrustParams { cwd: px_ui::input::cwd()?, revoke: self.revoke }).await?;
        let repo = trusted.repo.display();
        let text = match &trusted.servers[..] {
            _ if self.revoke => format!("{repo} is no longer trusted."),
            [] => format!("{repo} names no MCP servers. Run this again once it does."),
            servers => format!("{repo} may now start, outside the sandbox:\n{}", indent(&servers.join("\n"))),
        };
        Report::new(&trusted, text)
    }
}
