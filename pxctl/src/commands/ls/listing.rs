//! The list of sessions as a report: what needs the user comes first, and the command to type next comes last.

use std::path::Path;

use px_proto::{Action, Group, NextStep, Session};
use px_ui::render::paint::{bold, dim, green, plain, red, yellow};
use px_ui::render::session::{explanation, group_title, next_step, standing, test_counts};
use px_ui::render::{Table, clip, diffstat, plural, spend, time};

const HEADINGS: [&str; 11] =
    ["ID", "STARTED", "STATE", "VERDICT", "PROOF", "MERGE", "TESTS", "CHANGED", ">COST", "REPO", "TASK"];
/// What a narrow terminal goes without, in this order, to leave room for the task.
const DISPENSABLE: [&str; 5] = ["STARTED", "REPO", "TESTS", "MERGE", "CHANGED"];
const TASK_ROOM: usize = 20;
const FINDINGS_SHOWN: usize = 3;

/// `sessions` are newest first, and there is at least one. `cwd` is where the user is.
pub fn listing(sessions: &[Session], columns: Option<usize>, cwd: &Path, limited: bool) -> String {
    let mut sorted: Vec<&Session> = sessions.iter().collect();
    sorted.sort_by_key(|session| session.group);
    let columns = columns.unwrap_or(usize::MAX);
    let table = fitted(&sorted, columns);
    let mut rows = table.lines();
    let mut lines: Vec<String> = rows.next().map(str::to_owned).into_iter().collect();
    for group in sorted.chunk_by(|a, b| a.group == b.group) {
        lines.push(bold(group_title(group[0].group)));
        for (session, row) in group.iter().zip(&mut rows) {
            lines.push(row.to_owned());
            for remark in remarks(session) {
                lines.push(dim(format!("  └ {}", clip(&remark, columns.saturating_sub(4)))));
            }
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

/// The lines below a session's row.
fn remarks(session: &Session) -> Vec<String> {
    let mut remarks = Vec::new();
    if session.group != Group::Done {
        remarks.extend(explanation(session));
    }
    if !session.applied {
        remarks.extend(session.pull_request.clone());
    }
    if session.group == Group::Done {
        return remarks;
    }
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
    if first.group == Group::Asking {
        return next_step(first);
    }
    let mut passed = sorted.to_vec();
    passed.retain(|job| job.applies_with_all);
    let is_here = |job: &&Session| cwd.starts_with(&job.repo);
    let any_here = passed.iter().any(is_here);
    if any_here {
        passed.retain(is_here);
    }
    // Then each of them waits for a job that has to be read first.
    if !passed.iter().any(|job| job.actions.contains(&Action::Apply)) {
        passed.clear();
    }
    passed.sort_by_key(|job| job.created_at);
    let repair = if passed.iter().any(|job| job.next == Some(NextStep::Rebase)) { " --repair" } else { "" };
    let ids: Vec<&str> = passed.iter().map(|job| job.id.as_str()).collect();
    match ids.len() {
        0 if first.group == Group::Done => None,
        0 => next_step(first).or_else(|| Some(format!("pxctl show {}", first.id))),
        2.. if any_here => Some(format!("pxctl apply --all{repair}")),
        _ => Some(format!("pxctl apply {}{repair}", ids.join(" "))),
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
    let merge = session.merge.as_ref().map(|merge| match merge.conflicts.as_slice() {
        _ if merge.clean => "clean".into(),
        [] => red("red"),
        _ => red("conflict"),
    });
    let state = match session {
        Session { applied: true, .. } => "applied",
        Session { discarded: true, .. } => "discarded",
        _ => session.state.as_str(),
    };
    let proof =
        session.proof.as_ref().map(|proof| if proof.is_proven() { green(proof.level) } else { yellow(proof.level) });
    [
        session.id.to_string(),
        time(session.created_at, "%b %d %H:%M"),
        state.into(),
        if session.verdict.is_some() || session.is_refused() { standing(session) } else { "-".into() },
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
    use px_proto::{Finding, Merge, Money, Proof, State, Verdict};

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
            group: Group::Ready,
            actions: vec![Action::Apply],
            applies_with_all: true,
            merge: Some(Merge { clean: true, ..Merge::default() }),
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
        let merge = Some(Merge { conflicts: vec!["calc.py".into()], ..Merge::default() });
        let explanation = Some("conflicts in calc.py".into());
        let sessions = [
            Session { applied: true, applies_with_all: false, group: Group::Done, ..passed("old") },
            Session { proof, title: "Fix\nadd".into(), ..passed("good") },
            Session { merge, explanation, group: Group::NeedsLook, next: Some(NextStep::Rebase), ..passed("late") },
            Session { parent: Some("good".into()), applies_with_all: false, group: Group::Done, ..passed("attempt") },
        ];
        let lines = report(&sessions, "/src/calc/lib");
        assert_eq!([&lines[1], &lines[3], &lines[4]], ["Needs a look", "└ conflicts in calc.py", "Ready to apply"]);
        assert!(lines[5].ends_with("ended passed unproven clean - - $0.01 calc Fix add"), "{lines:#?}");
        assert_eq!(lines[6..8], ["└ a.py:3: a stub", "Done"]);
        assert_eq!(lines[11..], ["4 sessions, $0.03", "next: pxctl apply --all --repair"]);
        assert_eq!(report(&sessions[..2], "/home").last().unwrap(), "next: pxctl apply good");
    }

    #[test]
    fn it_proposes_to_apply_no_job_that_has_to_be_read_first_or_that_follows_one() {
        let to_read =
            |next| Session { applies_with_all: false, group: Group::NeedsLook, next: Some(next), ..passed("read") };
        let follower = Session { actions: Vec::new(), group: Group::NeedsLook, ..passed("follower") };
        for sessions in [&[to_read(NextStep::Rebase)][..], &[to_read(NextStep::Review), follower]] {
            let lines = report(sessions, "/src/calc");
            assert!(!lines.last().unwrap().starts_with("next: pxctl apply"), "{lines:#?}");
        }
    }

    #[test]
    fn a_question_comes_before_anything_that_can_be_applied() {
        let explanation = Some("May I?".into());
        let asks = Session { group: Group::Asking, explanation, next: Some(NextStep::Answer), ..passed("asks") };
        let lines = report(&[passed("good"), asks], "/");
        assert_eq!(
            [&lines[1], &lines[3], lines.last().unwrap()],
            ["Waiting for you", "└ May I?", "next: pxctl attach asks"]
        );
    }

    #[test]
    fn a_narrow_terminal_loses_columns_and_wraps_no_row() {
        let job = Session { title: "Fix add. ".repeat(9), ..Session::default() };
        let text = plain(&listing(&[job], Some(70), "/".as_ref(), false));
        assert!(!text.contains("STARTED") && text.contains("Fix add."), "{text}");
        assert!(text.lines().all(|line| line.chars().count() <= 70), "{text}");
    }
}
