//! An eval's plan, progress and scores.

use px_proto::{Eval, EvalRun, Verdict};

use super::paint::{dim, green, red};
use super::{Table, clip, plural, spend};

const SUBJECT_COLUMNS: usize = 60;

pub fn plan(eval: &Eval) -> String {
    let lanes: Vec<&str> = eval.lanes.iter().map(|score| score.lane.as_str()).collect();
    let tasks = plural(eval.commits.into(), "past commit");
    let plan = format!("Trying {tasks} on {}, judged by `{}`.", lanes.join(" and "), eval.verify);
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
    format!("{word} on {}: {:.8} {} {details}", run.lane, run.commit, clip(&run.subject, SUBJECT_COLUMNS))
}

pub fn scores(eval: &Eval) -> String {
    let mut table = Table::new(&["lane", ">tasks", ">solved", ">false passes", ">spent", ">per solved task"]);
    for score in &eval.lanes {
        let [tasks, solved, false_passes] = [score.tasks, score.solved, score.false_passes].map(|it| it.to_string());
        let each = score.usd_per_solved.map_or("-".into(), |usd| usd.to_string());
        table.row([score.lane.to_string(), tasks, solved, false_passes, score.usd.to_string(), each]);
    }
    let early = match eval.reason.as_deref() {
        None => "",
        Some("budget") => " The budget ended the eval early; a run that it cut short is not counted as a task.",
        Some(_) => " The eval was stopped early.",
    };
    let spent = format!("Spent {} of {}.{early}", spend(eval.usd, eval.unpriced_calls), eval.budget);
    let replay = eval.runs.iter().find(|run| !run.solved);
    let replay =
        replay.map(|run| format!("`pxctl attach {}` replays the first run that did not solve its task.", run.session));
    [table.to_string(), spent].into_iter().chain(eval.notes.clone()).chain(replay).collect::<Vec<_>>().join("\n")
}
