use std::time::Duration;

use jiff::SignedDuration;
use px_proto::method::RepoSync;
use px_proto::{ErrorKind, Result, SyncAction, SyncKind, SyncParams, Synced};
use px_ui::report::Report;

use super::call;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Start jobs for labelled issues on GitHub, and answer their pull requests
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pxctl sync --dry-run
  pxctl sync --label agent --every 5m

It makes one pass with your own git and gh, and waits for no job. It never merges.
Exit codes: 0 done, 1 an issue or a request met an error, 2 the pass was refused or cut short.")]
pub struct Sync {
    /// Work on the open issues that have this label [default: px]
    #[arg(long)]
    label: Option<String>,
    /// Make another pass after each such pause, until Ctrl-C
    #[arg(long, value_name = "DURATION", value_parser = pause, allow_hyphen_values = true)]
    every: Option<Duration>,
    /// Say what a pass would do, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Sync {
    pub async fn run(self, json: bool) -> Result<Report> {
        let params = SyncParams { cwd: px_ui::input::cwd()?, label: self.label, dry_run: self.dry_run };
        let Some(pause) = self.every else { return pass(&params).await };
        loop {
            match pass(&params).await {
                // A wrong label or repository does not get better by waiting, as an outage or a limit does.
                Err(error) if matches!(error.kind, ErrorKind::Usage | ErrorKind::Git) => return Err(error),
                done => done.unwrap_or_else(Report::failure).print(json),
            };
            tokio::time::sleep(pause).await;
        }
    }
}

async fn pass(params: &SyncParams) -> Result<Report> {
    let synced = call::<RepoSync>(params.clone()).await?;
    let failed = synced.actions.iter().any(|action| action.kind == SyncKind::Failed);
    Ok(Report::new(&synced, describe(&synced, params.dry_run))?.exit(failed.into()).with_error(synced.error.clone()))
}

fn describe(Synced { project, actions, notes, error }: &Synced, dry_run: bool) -> String {
    let mut lines = Vec::new();
    if actions.is_empty() && error.is_none() {
        lines.push(format!("Nothing to do in {project}."));
    } else if dry_run && !actions.is_empty() {
        lines.push(format!("In {project}, a pass would have:"));
    }
    for SyncAction { number, kind, id, message } in actions {
        let job = id.as_ref().map_or("", |id| id.as_str());
        lines.push(format!("#{number:<5} {kind:<8} {job:<8}  {}", message.replace('\n', "\n    ")));
    }
    lines.extend(notes.iter().cloned());
    lines.join("\n")
}

fn pause(text: &str) -> Result<Duration, &'static str> {
    let pause = text.parse::<SignedDuration>().ok().and_then(|pause| Duration::try_from(pause).ok());
    pause
        .filter(|pause| (SHORTEST_PAUSE..=LONGEST_PAUSE).contains(pause))
        .ok_or("give a time from 1s to 168h, such as 5m")
}
