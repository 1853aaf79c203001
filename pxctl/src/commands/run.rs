use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use px_client::Client;
use px_proto::method::SessionStart;
use px_proto::{Kind, Lane, Money, Result, StartParams};
use px_ui::follow::{Follower, OnInterrupt};
use px_ui::input;
use px_ui::render::paint::dim;
use px_ui::render::progress::Detail;
use px_ui::report::Report;
use px_ui::terminal::Stream;

use super::from_one;

/// The daemon has the real limit, which is for the decoded text.
const MAX_PLAN_FILE_BYTES: usize = 1 << 20;

/// Turn a task into a branch, judged by the tests
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pxctl run \"fix the failing tests\"
  pxctl run --file task.md --verify 'make test' --budget 0.25 --apply
  pxctl run \"port the parser\" --detach --off-peak --best-of 3
  pxctl run --plan plan.md --detach

Ctrl-C cancels the run.
Exit codes: 0 passed, 1 failed, 2 refused or an error, 3 partial, 4 stopped, 5 review.")]
pub struct Run {
    /// What to do, or - to read that from stdin
    #[arg(required_unless_present = "source", conflicts_with = "source")]
    task: Option<String>,
    /// Read the task from a file
    #[arg(long, group = "source")]
    file: Option<PathBuf>,
    /// Carry out the steps of this plan as one job; `pxctl plan` writes one
    #[arg(long, value_name = "FILE", group = "source")]
    plan: Option<PathBuf>,
    /// Have this goal split into steps, and carry them out as one job
    #[arg(long, value_name = "GOAL", group = "source")]
    split: Option<String>,
    /// Take the task from this issue on GitHub, and start from the remote's default branch
    #[arg(long, value_name = "N", group = "source", conflicts_with_all = ["base", "dirty", "after"])]
    issue: Option<u64>,
    /// The command that judges the work [default: from .px/verify.toml or the tree]
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    /// Run no tests, for a project that has none; the result is `review`
    #[arg(long)]
    no_verify: bool,
    /// The model and how hard it thinks
    #[arg(long, value_parser = lanes())]
    lane: Option<Lane>,
    /// The most to spend, in US dollars
    #[arg(long, value_name = "USD", allow_negative_numbers = true)]
    budget: Option<Money>,
    /// The most replies to ask the model for
    #[arg(long, value_name = "N", value_parser = from_one(), allow_negative_numbers = true)]
    max_turns: Option<u32>,
    /// Start from this commit and not from HEAD
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Start from your uncommitted work
    #[arg(long)]
    dirty: bool,
    /// Have a reasoning lane write a plan first
    #[arg(long)]
    plan_first: bool,
    /// Bring the result onto your branch if it passes
    #[arg(long)]
    apply: bool,
    /// Let a result pass that depends on changed tests
    #[arg(long)]
    allow_test_changes: bool,
    /// Give `review` to a result that no test proves
    #[arg(long)]
    require_proof: bool,
    /// Have a session of its own write failing tests first
    #[arg(long)]
    test_first: bool,
    /// Start afresh up to N times after failing [default: 2 with --detach, otherwise 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    retries: Option<u32>,
    /// Show the model a PNG, JPEG, GIF or WebP file; may be repeated
    #[arg(long, value_name = "FILE")]
    image: Vec<PathBuf>,
    /// Queue the job, print its id and return
    #[arg(long)]
    detach: bool,
    /// Work only while prices are off-peak
    #[arg(long)]
    off_peak: bool,
    /// Start from that job's branch, once it has passed
    #[arg(long, value_name = "ID")]
    after: Option<String>,
    /// Make N attempts on one budget; the first proven pass wins
    #[arg(long, value_name = "N", value_parser = from_one(), allow_negative_numbers = true)]
    best_of: Option<u32>,
}

impl Run {
    pub async fn run(self) -> Result<Report> {
        let params = self.params()?;
        let client = Client::open().await?;
        if params.detach {
            let session = client.call::<SessionStart>(params).await?;
            return Report::new(&session, session.id.as_str());
        }
        let mut follower = Follower::new(&client, OnInterrupt::Cancel, Detail::Steps)?;
        let session = follower.begin::<SessionStart>(params).await?;
        Stream::Err.say(dim(format!("· session {}", session.id)));
        Report::outcome(&follower.follow(&session, 0).await?)
    }

    fn params(self) -> Result<StartParams> {
        let task = match (&self.file, &self.plan) {
            // Blank lines at the top stay, so that an error has the right line.
            (_, Some(plan)) if plan.as_os_str() != "-" => Some(input::text_file(plan, MAX_PLAN_FILE_BYTES)?),
            (Some(file), _) | (_, Some(file)) => Some(input::task_file(file)?),
            (None, None) => self.task.as_deref().or(self.split.as_deref()).map(input::words).transpose()?,
        };
        Ok(StartParams {
            cwd: input::cwd()?,
            kind: Kind::Run,
            task,
            issue: self.issue,
            images: self.image.iter().map(|path| input::image(path)).collect::<Result<_>>()?,
            verify: self.verify,
            no_verify: self.no_verify,
            lane: self.lane,
            budget: self.budget,
            max_turns: self.max_turns,
            base: self.base,
            dirty: self.dirty,
            plan_first: self.plan_first,
            plan: self.plan.is_some(),
            split: self.split.is_some(),
            apply: self.apply,
            allow_test_changes: self.allow_test_changes,
            require_proof: self.require_proof,
            test_first: self.test_first,
            retries: self.retries,
            detach: self.detach,
            off_peak: self.off_peak,
            after: self.after.map(Into::into),
            best_of: self.best_of,
            ..StartParams::default()
        })
    }
}

pub fn lanes() -> impl TypedValueParser<Value = Lane> {
    PossibleValuesParser::new(Lane::ALL.iter().map(|lane| lane.as_str())).try_map(|word| word.parse::<Lane>())
}
