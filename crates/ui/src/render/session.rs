//! How a session stands, and what to type next.

use px_proto::{GoalStep, Group, MutantCounts, NextStep, Proof, Rewound, Session, Tests, Verdict, Waiting};

use super::paint::{bold, dim, green, red, yellow};
use super::{diffstat, hit_rate, indent, plural, spend, time};

const NAMES_SHOWN: usize = 10;

pub fn outcome(session: &Session) -> String {
    let mut lines = vec![format!("{}  {}", bold(standing(session)), dim(&session.id))];
    lines.extend(session.waiting.iter().map(|cause| indent(&waiting(cause))));
    lines.push(indent(session.summary.trim()));
    lines.extend(unsaid_explanation(session).map(|why| field("why", why)));
    lines.extend(session.steps.iter().map(|it| field("step", &step(it))));
    lines.extend(session.after.iter().map(|leader| field("after", leader.id.as_str())));
    lines.push(tests(&session.tests));
    lines.extend(session.proof.as_ref().map(proof));
    lines.extend(session.notes.iter().map(|note| field("note", note)));
    if session.diffstat.files > 0 {
        let applied = match &session.applied_to {
            Some(branch) => format!(", applied to {branch}"),
            None if session.applied => ", applied".into(),
            None => String::new(),
        };
        lines.push(field("changed", &format!("{}{applied}", diffstat(session.diffstat))));
    }
    lines.extend(session.branch.iter().map(|branch| field("branch", branch)));
    lines.push(field("cost", &cost(session)));
    lines.extend(next_step(session).map(|step| field("next", &step)));
    lines.retain(|line| !line.is_empty());
    lines.join("\n")
}

fn step(step: &GoalStep) -> String {
    let standing = match (step.verdict, &step.reason) {
        (Some(Verdict::Passed), _) => verdict(Verdict::Passed),
        (Some(word), Some(reason)) => format!("{} ({reason})", verdict(word)),
        _ => step.state.to_string(),
    };
    format!("{}  {}: {standing}{}", dim(&step.id), step.name, if step.merged { ", merged" } else { "" })
}

/// The explanation, unless it only repeats the wait, the summary, the error or a note, which are shown anyway.
fn unsaid_explanation(session: &Session) -> Option<&String> {
    let explanation = session.explanation.as_ref()?;
    let is_error = session.error.as_ref().is_some_and(|error| error.message == *explanation);
    let is_text = session.summary.trim() == explanation || session.notes.contains(explanation);
    if session.waiting.is_some() || is_error || is_text { None } else { Some(explanation) }
}

/// The explanation for a list, with the time at which a wait ends.
pub fn explanation(session: &Session) -> Option<String> {
    session.waiting.as_ref().map(waiting).or_else(|| session.explanation.clone())
}

pub fn group_title(group: Group) -> &'static str {
    match group {
        Group::Asking => "Waiting for you",
        Group::NeedsLook => "Needs a look",
        Group::Ready => "Ready to apply",
        Group::Working => "At work",
        Group::Done => "Done",
    }
}

/// Later lines of the value stay in its column, so that a test's name cannot pose as another field.
pub fn field(name: &str, value: &str) -> String {
    let value = value.replace('\n', &format!("\n{:16}", ""));
    format!("  {} {value}", dim(format!("{name:13}")))
}

/// The verdict, or the state while there is none.
pub fn standing(session: &Session) -> String {
    match (session.verdict, &session.reason) {
        (Some(Verdict::Stopped), Some(reason)) => yellow(format!("stopped ({reason})")),
        (Some(Verdict::Review), Some(reason)) if reason != "tests_changed" => yellow(format!("review ({reason})")),
        (Some(word), _) => verdict(word),
        _ if session.is_refused() => red("refused"),
        _ => session.state.to_string(),
    }
}

pub fn verdict(verdict: Verdict) -> String {
    match verdict {
        Verdict::Passed => green(verdict),
        Verdict::Failed => red(verdict),
        _ => yellow(verdict),
    }
}

pub fn cost(session: &Session) -> String {
    let spent = spend(session.usd, session.unpriced_calls);
    let turns = plural(session.turns.into(), "turn");
    let rate = session.tokens.hit_rate().map(|_| format!(", {} cached", hit_rate(session.tokens)));
    format!("{spent} for {turns}{}", rate.unwrap_or_default())
}

pub fn waiting(waiting: &Waiting) -> String {
    let until = waiting.until.map(|until| format!(" (goes on {})", time(until, "%a %H:%M %Z")));
    format!("{}{}", waiting.message, until.unwrap_or_default())
}

/// Whether the change is proven, by which tests or why not, its untested lines and the findings.
pub fn proof(proof: &Proof) -> String {
    let level = match proof.explanation() {
        Some(why) => field("unproven", why),
        None => list("proven by", &proof.tests),
    };
    let mut lines = vec![level];
    if !proof.untested.is_empty() {
        lines.push(list("untested", &proof.untested.iter().map(ToString::to_string).collect::<Vec<_>>()));
    }
    lines.extend(mutants(proof.mutants).map(|counts| field("mutants", &counts)));
    if !proof.findings.is_empty() {
        lines.push(list("findings", &proof.findings.iter().map(ToString::to_string).collect::<Vec<_>>()));
    }
    lines.join("\n")
}

/// `9 of 11 caught, no time for 1 more`. None if there were none.
pub fn mutants(counts: MutantCounts) -> Option<String> {
    let MutantCounts { tried, caught, skipped } = counts;
    match (tried, skipped) {
        (0, 0) => None,
        (_, 0) => Some(format!("{caught} of {tried} caught")),
        _ => Some(format!("{caught} of {tried} caught, no time for {skipped} more")),
    }
}

fn list(label: &str, names: &[String]) -> String {
    let (shown, more) = names.split_at(names.len().min(NAMES_SHOWN));
    let more = (!more.is_empty()).then(|| format!("\nand {} more", more.len()));
    field(label, &(shown.join("\n") + &more.unwrap_or_default()))
}

/// A line for each list that has names in it.
pub fn tests(tests: &Tests) -> String {
    let mut lines: Vec<_> = test_lists(tests).map(|(label, names)| list(label, names)).collect();
    if tests.exit_code_only {
        lines.push(field("tests", "px saw only the verify command's exit code"));
    }
    lines.join("\n")
}

/// `2 fixed, 1 regressed`.
pub fn test_counts(tests: &Tests) -> String {
    test_lists(tests).map(|(label, names)| format!("{} {label}", names.len())).collect::<Vec<_>>().join(", ")
}

/// The lists that have names in them, each with its label.
pub fn test_lists(tests: &Tests) -> impl Iterator<Item = (&'static str, &Vec<String>)> {
    let lists = [
        ("fixed", &tests.fixed),
        ("regressed", &tests.regressed),
        ("missing", &tests.missing),
        ("still failing", &tests.still_failing),
        ("flaky", &tests.flaky),
        ("to review", &tests.changed),
    ];
    lists.into_iter().filter(|(_, names)| !names.is_empty())
}

/// The command for the session's next step.
pub fn next_step(session: &Session) -> Option<String> {
    let id = &session.id;
    Some(match session.next? {
        NextStep::Watch | NextStep::Answer => format!("pxctl attach {id}"),
        NextStep::Login => "pxctl login".into(),
        NextStep::Reply => format!("pxctl send {id} \"your answer\""),
        NextStep::Continue => format!("pxctl send {id} \"go on\""),
        NextStep::AddBudget => format!("pxctl send {id} \"go on\" --budget 1"),
        NextStep::Instruct => format!("pxctl send {id} \"what to do next\""),
        NextStep::Review => format!("pxctl diff {id}, then pxctl apply {id}"),
        NextStep::Apply => format!("pxctl apply {id}"),
        NextStep::Rebase => format!("pxctl rebase {id}"),
        _ => return None,
    })
}

/// What a rewind does to the conversation and to each file.
pub fn rewound(rewound: &Rewound) -> String {
    let mut lines = vec![field("conversation", &format!("{} left", plural(rewound.turns.into(), "turn")))];
    lines.extend(rewound.files.iter().map(|file| field(file.action.as_str(), &file.path)));
    if rewound.files.is_empty() {
        lines.push(field("files", "no change"));
    }
    lines.extend(rewound.notes.iter().map(|note| field("note", note)));
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use px_proto::{Diffstat, Money, State, Tokens};

    use super::*;
    use crate::render::paint::plain;

    #[test]
    fn a_run_ends_with_its_verdict_tests_diffstat_cost_and_next_command() {
        let session = Session {
            id: "3f2a".into(),
            state: State::Ended,
            verdict: Some(Verdict::Passed),
            next: Some(NextStep::Apply),
            summary: "Fixed add.".into(),
            branch: Some("px/fix".into()),
            worktree: Some("/w".into()),
            turns: 3,
            usd: Money::from_nanos(1_200_000),
            tokens: Tokens { hit: 900, miss: 100, output: 5 },
            tests: Tests { fixed: vec!["test_add".into()], ..Tests::default() },
            diffstat: Diffstat { files: 1, insertions: 2, deletions: 1 },
            ..Session::default()
        };
        let expected = "passed  3f2a
  Fixed add.
  fixed         test_add
  changed       1 file +2 -1
  branch        px/fix
  cost          $0.0012 for 3 turns, 90.0% cached
  next          pxctl apply 3f2a";
        assert_eq!(plain(&outcome(&session)), expected);
    }

    #[test]
    fn a_name_of_several_lines_stays_in_its_column() {
        assert_eq!(plain(&field("missing", "a\npassed")), "  missing       a\n                passed");
    }

    #[test]
    fn a_long_list_of_tests_says_how_many_it_leaves_out() {
        let text = plain(&tests(&Tests { regressed: vec!["t".into(); 25], ..Tests::default() }));
        assert_eq!((text.lines().count(), text.ends_with("and 15 more")), (11, true));
    }
}
