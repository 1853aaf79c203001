use px_client::Client;
use px_proto::method::{SessionGet, SessionTurns};
use px_proto::{AttemptResult, Result, Session, Turn};
use px_ui::render::session::{field, outcome};
use px_ui::render::{self, Table, clip, paint, time};
use px_ui::report::Report;
use serde::Serialize;

use super::Target;

/// Describe a session
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pxctl show 3f2a\n  pxctl show 3f2a --calls")]
pub struct Show {
    #[command(flatten)]
    target: Target,
    /// List every tool call, with its time and the tree before and after its turn
    #[arg(long)]
    calls: bool,
}

#[derive(Serialize)]
struct WithCalls {
    #[serde(flatten)]
    session: Session,
    calls: Vec<Turn>,
}

impl Show {
    pub async fn run(self) -> Result<Report> {
        let client = Client::open().await?;
        let session = client.call::<SessionGet>(self.target.params()).await?;
        let text = describe(&session);
        if !self.calls {
            return Report::new(session, text);
        }
        let turns = client.call::<SessionTurns>(self.target.params()).await?.turns;
        let text = format!("{text}\n\n{}", calls(&turns));
        Report::new(WithCalls { session, calls: turns }, text)
    }
}

fn describe(session: &Session) -> String {
    let mut lines = vec![
        outcome(session),
        String::new(),
        field("task", &session.title),
        field("started", &time(session.created_at, "%Y-%m-%d %H:%M")),
        field("repository", &session.repo.to_string_lossy()),
    ];
    lines.extend(session.worktree.iter().map(|path| field("worktree", &path.to_string_lossy())));
    lines.push(field("lane", &format!("{}, in {} mode", session.lane, session.mode)));
    lines.push(field("budget", &session.budget.to_string()));
    lines.extend(session.goal.iter().map(|goal| field("goal", goal)));
    lines.extend(session.question.iter().map(|question| field("asks", &question.text)));
    lines.extend(session.parent.iter().map(|id| field("works for", id.as_str())));
    lines.extend(session.attempt_results.iter().zip(1..).map(|(it, n)| field(&format!("attempt {n}"), &attempt(it))));
    lines.extend(session.error.iter().map(render::error));
    lines.join("\n")
}

fn attempt(AttemptResult { id, lane, verdict, reason, turns, usd, stands }: &AttemptResult) -> String {
    let verdict = verdict.map_or("no verdict".into(), render::session::verdict);
    let reason = reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    let turns = render::plural((*turns).into(), "turn");
    format!("{id}  {verdict}{reason} on {lane}, {usd} for {turns}{}", if *stands { "; this one stands" } else { "" })
}

fn calls(turns: &[Turn]) -> Table {
    let short = |tree: &Option<String>| tree.as_ref().map_or("-".into(), |tree| tree.chars().take(10).collect());
    let mut table = Table::new(&[">TURN", "TIME", ">TOOK", "BEFORE", "AFTER", "", "CALL"]);
    for turn in turns {
        for call in &turn.calls {
            table.row([
                turn.turn.to_string(),
                time(call.at, "%H:%M:%S"),
                format!("{} ms", render::count(call.ms)),
                short(&turn.tree_before),
                short(&turn.tree_after),
                if call.ok { paint::green("✓") } else { paint::red("✗") },
                clip(&format!("{} {}", call.name, call.title), 100),
            ]);
        }
    }
    table
}
