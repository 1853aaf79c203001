use px_proto::{Error, Result};
use px_ui::report::Report;

/// Serve an editor over the Agent Client Protocol, on stdin and stdout
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  The editor runs `pxctl acp` itself. In Zed's settings.json:
    "agent_servers": { "px": { "type": "custom", "command": "pxctl", "args": ["acp"] } }
  In ~/.jetbrains/acp.json:
    "agent_servers": { "px": { "command": "/full/path/to/pxctl", "args": ["acp"] } }"#)]
pub struct Acp {}

impl Acp {
    pub async fn run(self, json: bool) -> Result<Report> {
        if json {
            return Err(Error::usage("`pxctl acp` keeps stdout for the protocol").hint("leave out --json"));
        }
        px_acp::serve().await.map(|()| Report::default())
    }
}
