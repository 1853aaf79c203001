//! The list of sessions as a report: what needs the user comes first, and the command to type next comes last.

use std::path::Path;

use px_proto::{Kind, Session, Verdict, WaitCause};
use px_ui::render::paint::{bold, dim, green, plain, red, yellow};
use px_ui::render::session::{is_refused, next_step, standing, test_counts, waiting};
use px_ui::render::{Table, clip, diffstat, plural, spend, time};

const HEADINGS: [&str; 11] =
    ["ID", "STARTED", "STATE", "VERDICT", "PROOF", "MERGE", "TESTS", "CHANGED", ">COST", "REPO", "TASK"];
/// What a narrow terminal goes without, in this order, to leave room for the task.
const DISPENSABLE: [&str; 5] = ["STARTED", "REPO", "TESTS", "MERGE", "CHANGED"];
const TASK_ROOM: usize = 20;
const FINDINGS_SHOWN: usize = 3;
/// How long a job that never began asks for a look. It has nothing to discard, so it has to leave by itself.
const UNBEGUN_MILLIS: i64 = 24 * 60 * 60 * 1000;

/// The parts of the report, in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Asking,
    NeedsLook,
    Ready,
    Working,
    Done,
}

impl Group {
    fn of(session: &Session) -> Self {
        let cause = session.waiting.as_ref().map(|waiting| waiting.cause);
        let over = session.applied || session.worktree.is_none() || session.parent.is_some();
        let age = jiff::Timestamp::now().as_millisecond() - session.updated_at;
        let never_began = is_refused(session) || session.reason.as_deref() == Some("after");
        match session.verdict {
            _ if matches!(cause, Some(WaitCause::Answer | WaitCause::Key | WaitCause::Cache)) => Self::Asking,
            _ if !session.state.at_rest() => Self::Working,
            _ if never_began && session.parent.is_none() && age < UNBEGUN_MILLIS => Self::NeedsLook,
            _ if over || (session.kind == Kind::Chat && session.verdict.is_none()) => Self::Done,
            _ if is_blocked(session) => Self::Asking,
            Some(Verdict::Passed) if session.pull_request.is_some() => Self::Done,
            Some(Verdict::Passed) if obstacle(session).is_none() => Self::Ready,
            _ => Self::NeedsLook,
        }
    }

    fn title(self) -> &'static str {
        match self {
            Self::Asking => "Waiting for you",
            Self::NeedsLook => "Needs a look",
            Self::Ready => "Ready to apply",
            Self::Working => "At work",
            Self::Done => "Done",
        }
    }
}

/// `sessions` are newest first, and there is at least one. `cwd` is where the user is.
pub fn listing(sessions: &[Session], columns: Option<usize>, cwd: &Path, limited: bool) -> String {
    let mut sorted: Vec<&Session> = sessions.iter().collect();
    sorted.sort_by_key(|session| Group::of(session));
    let columns = columns.unwrap_or(usize::MAX);
    let table = fitted(&sorted, columns);
    let mut rows = table.lines();
    let mut lines: Vec<String> = rows.next().map(str::to_owned).into_iter().collect();
    for group in sorted.chunk_by(|a, b| Group::of(a) == Group::of(b)) {
        lines.push(bold(Group::of(group[0]).title()));
        for (session, row) in group.iter().zip(&mut rows) {
            lines.push(row.to_owned());
            lines.extend(
                remarks(session).iter().map(|remark| dim(format!("  └ {}", clip(remark, columns.saturating_sub(4))))),
            );
        }
    }
    // A job's bill already holds those of its planner and attempts.
    let jobs = || sessions.iter().filter(|session| session.parent.is_none());
    let total = spend(jobs().map(|job| job.usd).sum(), jobs().map(|job| job.unpriced_calls).sum());
    let more = if limited { "; --limit lists older ones" } else { "" };
    lines.push(format!("\n{}, {total}{more}", plural(sessions.len() as u64, "session")));
    lines.extend(next_command(&sorted, cwd).map(|command| format!("{} {command}", dim("next:"))));
    lines.join("\n")
}

/// Whether the model stopped to ask the user something, which is then its summary.
fn is_blocked(session: &Session) -> bool {
    session.reason.as_deref() == Some("blocked")
}

/// Why a result does not fit the user's branch, in a word and in full.
fn obstacle(session: &Session) -> Option<(&'static str, String)> {
    Some(match session.merge.as_ref().filter(|merge| !merge.clean)?.conflicts.as_slice() {
        [] => ("red", "it failed the tests when merged with your branch".into()),
        paths => ("conflict", format!("conflicts in {}", paths.join(", "))),
    })
}

/// The lines below a session's row.
fn remarks(session: &Session) -> Vec<String> {
    let error = || session.error.as_ref().map(|error| error.message.clone());
    let question = || Some(session.summary.clone()).filter(|summary| is_blocked(session) && !summary.is_empty());
    let mut remarks = Vec::from_iter(session.waiting.as_ref().map(waiting).or_else(question).or_else(error));
    remarks.extend(session.pull_request.clone().filter(|_| !session.applied));
    if Group::of(session) == Group::Done {
        return remarks;
    }
    remarks.extend(obstacle(session).map(|(_, why)| why));
    let findings = session.proof.as_ref().map_or(&[][..], |proof| &proof.findings);
    remarks.extend(findings.iter().take(FINDINGS_SHOWN).map(ToString::to_string));
    if findings.len() > FINDINGS_SHOWN {
        remarks.push(format!("and {} more; `pxctl show {}` has them all", findings.len() - FINDINGS_SHOWN, session.id));
    }
    remarks
}

/// An answer unblocks a job, so it comes first. Then comes what can be applied, and then what has to be read.
fn next_command(sorted: &[&Session], cwd: &Path) -> Option<String> {
    let first = sorted.first()?;
    if Group::of(first) == Group::Asking {
        let has_no_key = first.waiting.as_ref().is_some_and(|waiting| waiting.cause == WaitCause::Key);
        return if has_no_key { Some("pxctl login".into()) } else { next_step(first) };
    }
    let mut passed: Vec<&Session> = sorted.to_vec();
    passed.retain(|job| job.verdict == Some(Verdict::Passed) && Group::of(job) != Group::Done);
    let here = passed.iter().any(|job| cwd.starts_with(&job.repo));
    passed.retain(|job| !here || cwd.starts_with(&job.repo));
    passed.sort_by_key(|job| job.created_at);
    let repair = if passed.iter().any(|job| obstacle(job).is_some()) { " --repair" } else { "" };
    match passed.as_slice() {
        [] if Group::of(first) == Group::Done => None,
        [] => next_step(first).or_else(|| Some(format!("pxctl show {}", first.id))),
        [_, _, ..] if here => Some(format!("pxctl apply --all{repair}")),
        jobs => Some(format!(
            "pxctl apply {}{repair}",
            jobs.iter().map(|job| job.id.as_str()).collect::<Vec<_>>().join(" ")
        )),
    }
}

fn fitted(sessions: &[&Session], columns: usize) -> String {
    let has_room = |table: &String| plain(table).find("TASK").is_some_and(|start| start + TASK_ROOM <= columns);
    let mut layouts = (0..DISPENSABLE.len()).map(|count| table(sessions, &DISPENSABLE[..count]));
    let table = layouts.find(has_room).unwrap_or_else(|| table(sessions, &DISPENSABLE));
    table.lines().map(|line| format!("{}\n", console::truncate_str(line, columns, "…"))).collect()
}

fn table(sessions: &[&Session], without: &[&str]) -> String {
    let shown = |heading: &&str| !without.contains(heading);
    let mut table = Table::new(&HEADINGS.into_iter().filter(shown).collect::<Vec<_>>());
    for session in sessions {
        let cells = HEADINGS.into_iter().zip(row(session));
        table.row(cells.filter(|(heading, _)| shown(heading)).map(|(_, cell)| cell));
    }
    table.to_string()
}

fn row(session: &Session) -> [String; 11] {
    let or_dash = |text: String| if text.is_empty() { "-".into() } else { text };
    let merge = session.merge.as_ref().map(|_| obstacle(session).map_or("clean".into(), |(word, _)| red(word)));
    let proof =
        session.proof.as_ref().map(|proof| if proof.is_proven() { green(proof.level) } else { yellow(proof.level) });
    [
        session.id.to_string(),
        time(session.created_at, "%b %d %H:%M"),
        if session.applied { "applied".into() } else { session.state.to_string() },
        if session.verdict.is_some() || is_refused(session) { standing(session) } else { "-".into() },
        or_dash(proof.unwrap_or_default()),
        or_dash(merge.unwrap_or_default()),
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
    use px_proto::{Finding, Merge, Money, Proof, State, Waiting};

    use super::*;
    use px_ui::render::one_line;

    fn passed(id: &str) -> Session {
        Session {
            id: id.into(),
            repo: "/src/calc".into(),
            worktree: Some("/w".into()),
            usd: Money::from_nanos(10_000_000),
            state: State::Ended,
            verdict: Some(Verdict::Passed),
            merge: Some(Merge { clean: true, conflicts: Vec::new() }),
            ..Session::default()
        }
    }

    fn report(sessions: &[Session], cwd: &str) -> Vec<String> {
        plain(&listing(sessions, None, cwd.as_ref(), false)).lines().map(one_line).collect()
    }

    #[test]
    fn what_needs_the_user_comes_first_and_the_next_command_last() {
        let finding = Finding { path: "a.py".into(), line: Some(3), message: "a stub".into(), ..Finding::default() };
        let proof = Some(Proof { findings: vec![finding], ..Proof::default() });
        let merge = Some(Merge { clean: false, conflicts: vec!["calc.py".into()] });
        let sessions = [
            Session { applied: true, ..passed("old") },
            Session { proof, title: "Fix\nadd".into(), ..passed("good") },
            Session { merge, ..passed("late") },
            Session { parent: Some("good".into()), ..passed("attempt") },
        ];
        let lines = report(&sessions, "/src/calc/lib");
        assert_eq!([&lines[1], &lines[3], &lines[4]], ["Needs a look", "└ conflicts in calc.py", "Ready to apply"]);
        assert!(lines[5].ends_with("ended passed unproven clean - - $0.01 calc Fix add"), "{lines:#?}");
        assert_eq!(lines[6..8], ["└ a.py:3: a stub", "Done"]);
        assert_eq!(lines[11..], ["4 sessions, $0.03", "next: pxctl apply --all --repair"]);
        assert_eq!(report(&sessions[..2], "/home").last().unwrap(), "next: pxctl apply good");
    }

    #[test]
    fn a_question_comes_before_anything_that_can_be_applied() {
        let waiting = Some(Waiting { cause: WaitCause::Answer, message: "May I?".into(), until: None });
        let lines = report(&[passed("good"), Session { id: "asks".into(), waiting, ..Session::default() }], "/");
        assert_eq!(
            [&lines[1], &lines[3], lines.last().unwrap()],
            ["Waiting for you", "└ May I?", "next: pxctl attach asks"]
        );
    }

    #[test]
    fn a_refused_job_needs_a_look_for_a_day() {
        let error = Some(px_proto::Error::usage("no tests ran"));
        let old = Session { id: "no".into(), state: State::Ended, error, ..Session::default() };
        let lines = report(&[Session { updated_at: jiff::Timestamp::now().as_millisecond(), ..old.clone() }], "/");
        assert_eq!(
            [&lines[1], &lines[3], lines.last().unwrap()],
            ["Needs a look", "└ no tests ran", "next: pxctl show no"]
        );
        assert_eq!(report(&[old], "/")[1], "Done");
    }

    #[test]
    fn a_blocked_job_shows_its_question_and_one_that_was_to_follow_it_needs_a_look() {
        let updated_at = jiff::Timestamp::now().as_millisecond();
        let stopped =
            |id: &str| Session { verdict: Some(Verdict::Stopped), reason: Some(id.into()), updated_at, ..passed(id) };
        let blocked = Session { summary: "Which port?".into(), ..stopped("blocked") };
        let lines = report(&[Session { worktree: None, ..stopped("after") }, blocked], "/");
        assert_eq!([&lines[1], &lines[3], &lines[4]], ["Waiting for you", "└ Which port?", "Needs a look"]);
        assert_eq!(lines.last().unwrap(), "next: pxctl send blocked \"your answer\"");
    }

    #[test]
    fn a_narrow_terminal_loses_columns_and_wraps_no_row() {
        let job = Session { title: "Fix add. ".repeat(9), ..Session::default() };
        let text = plain(&listing(&[job], Some(70), "/".as_ref(), false));
        assert!(!text.contains("STARTED") && text.contains("Fix add."), "{text}");
        assert!(text.lines().all(|line| line.chars().count() <= 70), "{text}");
    }
}
