use px_client::Client;
use px_proto::method::{EvalCancel, EvalGet, EvalStart};
use px_proto::{Error, ErrorKind, EvalGetParams, EvalParams, Lane, Money, Nothing, Result};
use px_ui::follow::interrupts;
use px_ui::render::eval::{news, plan, scores};
use px_ui::render::paint::dim;
use px_ui::report::Report;
use px_ui::terminal::{Screen, Stream};
use px_ui::{exit, input};
use tokio::signal::unix::Signal;

use super::from_one;
use super::run::lanes;

/// Measure px on your own past commits, judged by their tests
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pxctl eval
  pxctl eval --commits 20 --lanes think,shell --test-first --budget 5

Each commit's message is the task. The model starts from the parent, and sees neither the commit nor its tests.
Ctrl-C stops the eval, and prints what it has.")]
pub struct Eval {
    /// How many commits to use as tasks, up to 200 [default: 10]
    #[arg(long, value_name = "N", value_parser = from_one(), allow_negative_numbers = true)]
    commits: Option<u32>,
    /// The lanes to compare, with commas between them [default: your default lane]
    #[arg(long, value_name = "LANES", value_parser = lanes(), value_delimiter = ',')]
    lanes: Vec<Lane>,
    /// Also try each lane with --test-first
    #[arg(long)]
    test_first: bool,
    /// The most to spend on all runs together, in US dollars [default: 2]
    #[arg(long, value_name = "USD", allow_negative_numbers = true)]
    budget: Option<Money>,
    /// The command that runs the tests [default: from .px/verify.toml or the tree]
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    /// How often a run that fails is tried again
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    retries: u32,
}

impl Eval {
    pub async fn run(self) -> Result<Report> {
        let Self { commits, lanes, test_first, budget, verify, retries } = self;
        let client = Client::open().await?.without_restarts();
        let params = EvalParams { cwd: input::cwd()?, commits, lanes, test_first, budget, verify, retries };
        let mut eval = client.call::<EvalStart>(params).await?;
        let mut interrupts = interrupts()?;
        Stream::Err.say(plan(&eval));
        while !eval.ended {
            let next = next_report(&client, &eval, &mut interrupts).await;
            let next = next.unwrap_or_else(|error| px_proto::Eval {
                ended: true,
                reason: Some("error".into()),
                error: Some(error),
                ..eval.clone()
            });
            news(&eval, &next).into_iter().for_each(|line| Stream::Err.say(line));
            eval = next;
        }
        let code = if eval.reason.as_deref() == Some("cancelled") { exit::INTERRUPTED } else { exit::OK };
        let is_empty = eval.error.is_some() && eval.runs.is_empty() && eval.usd == Money::ZERO;
        let text = if is_empty { String::new() } else { scores(&eval) };
        Ok(Report::new(&eval, text)?.exit(code).with_error(eval.error))
    }
}

/// One Ctrl-C stops the eval, and a second gives up waiting for that.
async fn next_report(client: &Client, eval: &px_proto::Eval, interrupts: &mut Signal) -> Result<px_proto::Eval> {
    let status = Screen::busy(&eval.activity);
    tokio::select! {
        next = client.call::<EvalGet>(EvalGetParams { after_seq: Some(eval.seq) }) => return next,
        _ = interrupts.recv() => drop(status),
    }
    Stream::Err.say(dim("· stopping (Ctrl-C again to stop waiting for that)"));
    tokio::select! {
        last = client.call::<EvalCancel>(Nothing {}) => last,
        _ = interrupts.recv() => Err(Error::new(ErrorKind::Other, "pxd had not stopped the eval yet")
            .hint("it does so by itself; `pxctl cost` has what the last run spent")),
    }
}
