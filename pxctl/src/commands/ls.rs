mod listing;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use px_proto::method::SessionList;
use px_proto::{ListParams, Result, Verdict};
use px_ui::input;
use px_ui::report::Report;

use self::listing::listing;
use super::{call, from_one};

/// List sessions, those that need you first, with their verdicts, proofs and costs
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pxctl ls\n  pxctl ls --here --limit 10\n  pxctl ls --verdict review")]
pub struct Ls {
    /// Only this repository's sessions
    #[arg(long)]
    here: bool,
    /// Only the sessions with this verdict
    #[arg(long, value_parser = verdicts())]
    verdict: Option<Verdict>,
    /// Also list planners, the attempts of best-of jobs, and the runs of an eval
    #[arg(long)]
    all: bool,
    /// How many of the newest to list
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = from_one())]
    limit: u32,
}

impl Ls {
    pub async fn run(self) -> Result<Report> {
        let params = ListParams {
            cwd: self.here.then(input::cwd).transpose()?,
            children: self.all,
            limit: Some(self.limit),
            verdict: self.verdict,
            merges: true,
            ..ListParams::default()
        };
        let sessions = call::<SessionList>(params).await?.sessions;
        let columns = console::Term::stdout().size_checked().map(|(_, columns)| columns.into());
        let text = match (sessions.len(), self.verdict) {
            (0, Some(verdict)) => format!("No session has the verdict {verdict}."),
            (0, None) => "No sessions yet. Start one with `pxctl run TASK` or `pxctl chat`.".into(),
            (count, _) => listing(&sessions, columns, &input::cwd().unwrap_or_default(), count == self.limit as usize),
        };
        Report::new(&sessions, text)
    }
}

fn verdicts() -> impl TypedValueParser<Value = Verdict> {
    PossibleValuesParser::new(Verdict::ALL.iter().map(|verdict| verdict.as_str()))
        .try_map(|word| word.parse::<Verdict>())
}
