mod install;
mod logs;

use px_proto::method::DaemonGetStatus;
use px_proto::{DaemonStatus, Nothing, Paths, Result};
use px_ui::render::session::field;
use px_ui::report::Report;

use super::call;

/// Start, stop or inspect pxd
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:\n  pxctl daemon status\n  pxctl daemon logs --lines 20\n  pxctl daemon stop")]
pub enum Daemon {
    /// Start pxd, as any command that needs it does
    Start,
    /// Stop pxd, and return once it has exited. Unfinished runs go on when it next starts
    Stop,
    /// Describe the running pxd, or exit 2 if there is none
    Status,
    /// Print the end of pxd's log
    Logs {
        /// How many lines to print
        #[arg(long, short = 'n', value_name = "N", default_value_t = 200)]
        lines: usize,
    },
    /// Write systemd user units that start pxd at login and on demand
    Install,
}

impl Daemon {
    pub async fn run(self) -> Result<Report> {
        let paths = Paths::from_env()?;
        match self {
            Self::Start => describe(&call::<DaemonGetStatus>(Nothing {}).await?),
            Self::Status => describe(&px_client::status(&paths).await?),
            Self::Stop => {
                let stopped = px_client::stop(&paths).await?;
                let text = if stopped { "pxd has stopped." } else { "pxd was not running." };
                Report::new(serde_json::json!({ "stopped": stopped }), text)
            }
            Self::Logs { lines } => logs::run(&paths.logs(), lines),
            Self::Install => install::run(&paths),
        }
    }
}

fn describe(status: &DaemonStatus) -> Result<Report> {
    let mut lines = vec![
        format!("pxd {} is running", status.version),
        field("pid", &status.pid.to_string()),
        field("socket", &status.socket.to_string_lossy()),
        field("canary", status.canary.as_str()),
        field("sessions", &format!("{} active", status.active_sessions)),
    ];
    lines.extend(status.not_enforced.iter().map(|gap| field("not enforced", gap)));
    Report::new(status, lines.join("\n"))
}
