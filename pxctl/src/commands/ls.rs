use px_proto::method::SessionList;
use px_proto::{ListParams, Result, Session};

use super::{call, from_one};
use crate::render::paint::{dim, plain};
use crate::render::session::{standing, test_counts, waiting};
use crate::render::{Table, clip, diffstat, plural, spend, time};
use crate::report::Report;

const HEADINGS: [&str; 9] = ["ID", "STARTED", "STATE", "VERDICT", "TESTS", "CHANGED", ">COST", "REPO", "TASK"];
/// What a narrow terminal goes without, in this order, to leave room for the task.
const DISPENSABLE: [&str; 2] = ["STARTED", "REPO"];
const TASK_ROOM: usize = 20;

/// List sessions with their verdicts, costs and what they wait for
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pxctl ls\n  pxctl ls --here --limit 10")]
pub struct Ls {
    /// Only this repository's sessions
    #[arg(long)]
    here: bool,
    /// Also list planners, and the attempts of best-of jobs
    #[arg(long)]
    all: bool,
    /// How many of the newest to list
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = from_one())]
    limit: u32,
}

impl Ls {
    pub async fn run(self) -> Result<Report> {
        let cwd = self.here.then(crate::input::cwd).transpose()?;
        let params = ListParams { cwd, children: self.all, limit: Some(self.limit), ..ListParams::default() };
        let sessions = call::<SessionList>(params).await?.sessions;
        let columns = console::Term::stdout().size_checked().map(|(_, columns)| columns.into());
        let more = if sessions.len() == self.limit as usize { "; --limit lists older ones" } else { "" };
        Report::new(&sessions, listing(&sessions, columns) + more)
    }
}

fn listing(sessions: &[Session], columns: Option<usize>) -> String {
    if sessions.is_empty() {
        return "No sessions yet. Start one with `pxctl run TASK` or `pxctl chat`.".into();
    }
    let table = fitted(sessions, columns.unwrap_or(usize::MAX));
    let mut rows = table.lines();
    let mut lines: Vec<String> = rows.next().map(str::to_owned).into_iter().collect();
    for (row, session) in rows.zip(sessions) {
        lines.push(row.to_owned());
        let refusal = || session.error.as_ref().map(|error| error.message.clone());
        lines.extend(session.waiting.as_ref().map(waiting).or_else(refusal).map(|why| dim(format!("  └ {why}"))));
    }
    // A job's bill already holds those of its planner and attempts.
    let jobs = || sessions.iter().filter(|session| session.parent.is_none());
    let total = spend(jobs().map(|job| job.usd).sum(), jobs().map(|job| job.unpriced_calls).sum());
    format!("{}\n\n{}, {total}", lines.join("\n"), plural(sessions.len() as u64, "session"))
}

fn fitted(sessions: &[Session], columns: usize) -> String {
    let has_room = |table: &String| plain(table).find("TASK").is_some_and(|start| start + TASK_ROOM <= columns);
    let mut layouts = (0..DISPENSABLE.len()).map(|count| table(sessions, &DISPENSABLE[..count]));
    let table = layouts.find(has_room).unwrap_or_else(|| table(sessions, &DISPENSABLE));
    table.lines().map(|line| format!("{}\n", console::truncate_str(line, columns, "…"))).collect()
}

fn table(sessions: &[Session], without: &[&str]) -> String {
    let shown = |heading: &&str| !without.contains(heading);
    let mut table = Table::new(&HEADINGS.into_iter().filter(shown).collect::<Vec<_>>());
    for session in sessions {
        let cells = HEADINGS.into_iter().zip(row(session));
        table.row(cells.filter(|(heading, _)| shown(heading)).map(|(_, cell)| cell));
    }
    table.to_string()
}

fn row(session: &Session) -> [String; 9] {
    let or_dash = |text: String| if text.is_empty() { "-".into() } else { text };
    let judged = session.verdict.is_some() || crate::render::session::is_refused(session);
    [
        session.id.to_string(),
        time(session.created_at, "%b %d %H:%M"),
        if session.applied { "applied".into() } else { session.state.to_string() },
        if judged { standing(session) } else { "-".into() },
        or_dash(test_counts(&session.tests)),
        if session.diffstat.files > 0 { diffstat(session.diffstat) } else { "-".into() },
        // The total below the table says how many calls are unpriced.
        format!("{}{}", session.usd, if session.unpriced_calls > 0 { "+" } else { "" }),
        clip(&session.repo.file_name().unwrap_or_default().to_string_lossy(), 20),
        clip(&session.title, 40),
    ]
}

#[cfg(test)]
mod tests {
    use px_proto::{Money, State, Tests, Verdict, Waiting};

    use super::*;
    use crate::render::one_line;

    #[test]
    fn the_report_gives_each_verdict_each_wait_and_one_bill() {
        let job = Session { repo: "/src/calc".into(), usd: Money::from_nanos(10_000_000), ..Session::default() };
        let waiting = Some(Waiting { message: "waits for a key".into(), ..Waiting::default() });
        let tests = Tests { fixed: vec!["a".into(), "b".into()], ..Tests::default() };
        let passed = Session { state: State::Ended, verdict: Some(Verdict::Passed), tests, ..job.clone() };
        let attempt = Session { parent: Some("p".into()), ..job.clone() };
        let text = plain(&listing(
            &[Session { waiting, ..job }, Session { title: "Fix\nadd".into(), ..passed }, attempt],
            None,
        ));
        let lines: Vec<_> = text.lines().map(one_line).collect();
        assert_eq!(lines[2], "└ waits for a key");
        assert!(lines[3].ends_with("ended passed 2 fixed - $0.01 calc Fix add"), "{text}");
        assert_eq!(lines[6], "3 sessions, $0.02");
    }

    #[test]
    fn a_narrow_terminal_loses_columns_and_wraps_no_row() {
        let job = Session { title: "Fix add. ".repeat(9), ..Session::default() };
        let text = plain(&listing(&[job], Some(70)));
        assert!(!text.contains("STARTED") && text.contains("Fix add."), "{text}");
        assert!(text.lines().all(|line| line.chars().count() <= 70), "{text}");
    }
}
