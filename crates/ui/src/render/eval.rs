//! An eval's plan, progress and scores.

use px_proto::{Comparison, Eval, EvalRun, LaneScore, Money, Verdict};

use super::paint::{dim, green, red};
use super::{Table, clip, plural, spend};

const SUBJECT_COLUMNS: usize = 60;

pub fn plan(eval: &Eval) -> String {
    let lanes: Vec<String> = eval.lanes.iter().map(LaneScore::name).collect();
    let tasks = plural(eval.commits.into(), "past commit");
    let plan = format!("Trying {tasks} on {}, judged by `{}`.", lanes.join(", "), eval.verify);
    let spending = format!("This may spend up to {}. Ctrl-C stops it, and prints what it has.", eval.budget);
    [plan, spending].into_iter().chain(eval.notes.clone()).collect::<Vec<_>>().join("\n")
}

/// The lines that say what has happened between two reports.
pub fn news(before: &Eval, now: &Eval) -> Vec<String> {
    let skipped = now.skipped.iter().skip(before.skipped.len());
    let skipped = skipped.map(|it| dim(format!("· skipped {:.8}: {}", it.commit, clip(&it.why, 100))));
    let has_moved_on = !now.ended && now.activity != before.activity;
    let activity = has_moved_on.then(|| dim(format!("· {}", clip(&now.activity, 100))));
    now.runs.iter().skip(before.runs.len()).map(outcome).chain(skipped).chain(activity).collect()
}

fn outcome(run: &EvalRun) -> String {
    let word = match (run.solved, run.is_false_pass()) {
        (true, _) => green("solved"),
        (false, true) => red("false pass"),
        (false, false) => red("not solved"),
    };
    let verdict = run.verdict.map_or("nothing", Verdict::as_str);
    let failing = run.failing.first().map(|name| format!(", fails {}", clip(name, 80))).unwrap_or_default();
    let details = dim(format!("(px said {verdict}, {}{failing})", run.usd));
    format!("{word} on {}: {:.8} {} {details}", run.row_name(), run.commit, clip(&run.subject, SUBJECT_COLUMNS))
}

pub fn scores(eval: &Eval) -> String {
    let headings =
        ["lane", ">tasks", ">solved", ">solved of passed", ">solved of proven", ">spent", ">per solved task"];
    let mut table = Table::new(&headings);
    for score in &eval.lanes {
        table.row([
            score.name(),
            score.tasks.to_string(),
            score.solved.to_string(),
            share_solved(score.passed, score.false_passes),
            share_solved(score.proven, score.false_proofs),
            score.usd.to_string(),
            score.usd_per_solved.map_or("-".into(), |usd| usd.to_string()),
        ]);
    }
    let early = match eval.reason.as_deref() {
        None => "",
        Some("budget") => " The budget ended the eval early; a run that it cut short is not counted as a task.",
        Some(_) => " The eval was stopped early.",
    };
    let canary = match eval.canary_usd {
        Money::ZERO => String::new(),
        usd => format!(", with {usd} to check the cache"),
    };
    let spent = format!("Spent {} of {}{canary}.{early}", spend(eval.usd, eval.unpriced_calls), eval.budget);
    let replay = eval.runs.iter().find(|run| !run.solved);
    let replay =
        replay.map(|run| format!("`pxctl attach {}` replays the first run that did not solve its task.", run.session));
    let mut lines = vec![table.to_string()];
    lines.extend(eval.comparisons.iter().filter_map(|pair| comparison(eval, pair)));
    lines.push(spent);
    lines.extend(eval.notes.clone());
    lines.extend(replay);
    lines.join("\n")
}

fn share_solved(claimed: u32, unsolved: u32) -> String {
    if claimed == 0 { "-".into() } else { format!("{}/{claimed}", claimed.saturating_sub(unsolved)) }
}

fn comparison(eval: &Eval, pair: &Comparison) -> Option<String> {
    let first = eval.lanes.get(pair.first)?.name();
    let second = eval.lanes.get(pair.second)?.name();
    let counts = format!("{} solved only by {first}, {} only by {second}", pair.only_first, pair.only_second);
    let better = if pair.only_first > pair.only_second { &first } else { &second };
    Some(if pair.is_clear {
        format!("{better} solves more: {counts}.")
    } else {
        format!("Too few tasks to tell apart: {counts}.")
    })
}
