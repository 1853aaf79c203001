mod markdown;

use px_client::Client;
use px_proto::method::{RepoCheck, RepoCheckProgress};
use px_proto::{CheckParams, CheckProgressParams, Checked, Result, Verdict};
use px_ui::follow::interrupts;
use px_ui::render::paint::{bold, dim};
use px_ui::render::session::{field, proof, tests, verdict};
use px_ui::render::{diffstat, indent};
use px_ui::report::Report;
use px_ui::terminal::{Screen, Stream};
use px_ui::{exit, input};

/// Judge a change that px did not make. It needs no key
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pxctl check                       your working tree, with what is uncommitted
  pxctl check colleague/feature
  pxctl check HEAD --base HEAD~1    the last commit
  pxctl check --markdown >> \"$GITHUB_STEP_SUMMARY\"

The tests run in a checkout of their own, with the base's commands.
Exit codes: 0 passed, 1 failed, 2 refused or an error, 3 partial, 5 review.")]
pub struct Check {
    /// The branch or commit to judge [default: the working tree]
    #[arg(value_name = "REF")]
    rev: Option<String>,
    /// Judge the change from where it left this [default: the default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// The command that runs the tests [default: from the base's .px/verify.toml or its files]
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    /// Ask for a review unless a test fails on the old code and passes on the new
    #[arg(long)]
    require_proof: bool,
    /// Accept a result that depends on changed tests
    #[arg(long)]
    allow_test_changes: bool,
    /// Print Markdown, for a pull request's comment or a job summary
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

impl Check {
    pub async fn run(self) -> Result<Report> {
        let Self { rev, base, verify, require_proof, allow_test_changes, markdown } = self;
        let params = CheckParams { cwd: input::cwd()?, rev, base, verify, require_proof, allow_test_changes };
        let client = Client::open().await?.without_restarts();
        let mut interrupts = interrupts()?;
        let checked = tokio::select! {
            checked = client.call::<RepoCheck>(params) => checked?,
            never = show_progress(&client) => match never {},
            // pxd stops the tests, and cleans up, when the connection closes.
            _ = interrupts.recv() => return Ok(Report::new((), "")?.exit(exit::INTERRUPTED)),
        };
        let text = if markdown { markdown::describe(&checked) } else { describe(&checked) };
        Ok(Report::new(&checked, text)?.exit(checked.verdict.exit_code()))
    }
}

/// A terminal gets one line that changes, and a log gets a line for each step.
async fn show_progress(client: &Client) -> std::convert::Infallible {
    let mut activity = String::new();
    let mut status = None;
    while let Ok(next) = client.call::<RepoCheckProgress>(CheckProgressParams { after: activity }).await {
        activity = next.activity;
        drop(status.take());
        if !Stream::Err.is_capable() {
            Stream::Err.say(dim(format!("· {activity}")));
        }
        status = Some(Screen::busy(&activity));
    }
    // The check's own call says what went wrong.
    std::future::pending().await
}

fn describe(checked: &Checked) -> String {
    let range = dim(format!("{:.8}..{:.8}", checked.base, checked.head));
    let mut lines = Vec::new();
    if checked.verdict != Verdict::Passed && !checked.output.is_empty() {
        lines.push(format!("{}\n", indent(&checked.output)));
    }
    lines.push(format!("{}  {range}", bold(verdict(checked.verdict))));
    lines.push(tests(&checked.tests));
    lines.push(proof(&checked.proof));
    lines.extend(checked.notes.iter().map(|note| field("note", note)));
    if checked.diffstat.files > 0 {
        lines.push(field("changed", &diffstat(checked.diffstat)));
        lines.push(field("verify", &checked.verify));
    }
    lines.retain(|line| !line.is_empty());
    lines.join("\n")
}
