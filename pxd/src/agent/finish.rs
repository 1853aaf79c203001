//! `finish`: the model says that it is done, and the tests say whether it is.

use px_proto::{Error, Kind, Mode, Rule, Verdict};

use super::advice::Advice;
use super::goal;
use super::host::output_cap;
use super::work::Work;
use crate::state::{Ending, Events, Outcome, Record, Role, Stop, StopReason};
use crate::store::attachment;
use crate::tools::{FinishArgs, FinishStatus, ToolResult};
use px_ecosystems::condense::cap;
use px_judge::{Baseline, Recipe, TestFirst};
use px_workspace::git::Workspace;

const ATTEMPTS: u32 = 3;
const SAME_FILES: &str = "no file has changed since the last finish";
const OLD_FAILURES: &str = "[px: your new test proves the change, and those failures were there before. Mend them \
                            only if the task calls for it, then finish again]";
const ACCEPT_OLD_FAILURES: &str =
    "only old failures are left; if they may stay red, `pxctl init --force --known-failures` accepts them";

/// The answer to a `finish`. It takes effect in the same commit as the call's result.
pub struct Finish {
    pub result: ToolResult,
    ending: Ending,
    ends: bool,
    advice: Advice,
    subject: Option<String>,
}

/// `task` is all that the user has said.
pub async fn finish(work: &Work, args: FinishArgs, task: &[String]) -> Result<Finish, Stop> {
    let FinishArgs { summary, status, title } = args;
    let record = work.journal.record();
    let stopped = |reason| Outcome::Stopped { reason, error: None };
    let finish = match (record.kind(), status) {
        (Kind::Run | Kind::Plan, FinishStatus::Blocked) => Finish::ending(stopped(StopReason::Blocked), summary),
        (Kind::Run, FinishStatus::Answered) => Finish::ending(stopped(StopReason::Answered), summary),
        (Kind::Chat, FinishStatus::Blocked) if record.goal().is_some() => Finish::ending(Outcome::GoalBlocked, summary),
        (Kind::Chat, _) if record.goal().is_some() && record.mode() == Mode::Edit => {
            check_goal(work, &record, summary).await?
        }
        (Kind::Chat | Kind::Plan, _) => Finish::ending(Outcome::Unjudged, summary),
        (Kind::Run, _) if matches!(record.role(), Role::TestWriter { .. }) => {
            check_tests(work, &record, summary).await?
        }
        (Kind::Run, _) => judge(work, &record, summary, task).await?,
    };
    Ok(Finish { subject: title.and_then(|title| Some(title.trim().lines().next()?.into())), ..finish })
}

async fn judge(work: &Work, record: &Record, summary: String, task: &[String]) -> Result<Finish, Stop> {
    let exchange = record.exchange();
    let (mut ending, feedback, mut advice) = match earlier_verdict(work, record).await? {
        Some(earlier) => {
            let feedback = format!("{}: {SAME_FILES}", earlier.verdict().unwrap_or_default());
            (Ending { summary, ..earlier }, feedback, Advice::default())
        }
        None => {
            let (recipe, baseline) = begin_verify(work).await?;
            let judgement = work.gate(record).judge(&recipe, &baseline).await?;
            let advice = Advice::about(&judgement, record);
            let feedback = cap(judgement.feedback.trim_end(), output_cap(work)).into_owned();
            let mut ending = Ending::of_judgement(judgement, summary);
            if ending.has_only_old_failures() {
                ending.notes.push(ACCEPT_OLD_FAILURES.into());
            }
            (ending, feedback, advice)
        }
    };
    if advice.is_empty() {
        advice.add_second_opinion(work, record, task, &mut ending).await?;
    }
    let verdict = ending.verdict().unwrap_or_default();
    let left = ATTEMPTS.saturating_sub(exchange.finishes + 1);
    let knows_old_failures = exchange.red.as_ref().is_some_and(Ending::has_only_old_failures);
    let is_unchecked = ending.judged().is_some_and(|judged| judged.rule == Rule::Unchecked);
    let ends = match verdict {
        Verdict::Passed => advice.is_empty(),
        // No edit can change which commands run.
        Verdict::Review if is_unchecked => left == 0 || advice.is_empty(),
        Verdict::Review => left == 0 || (advice.is_empty() && exchange.review.is_some()),
        _ => left == 0 || (knows_old_failures && ending.has_only_old_failures()),
    };
    let mut lines = vec![feedback, advice.text()];
    if !ends && ending.has_only_old_failures() {
        lines.push(OLD_FAILURES.into());
    } else if !ends && verdict != Verdict::Passed {
        lines.push(format!("[px: attempts left: {left}]"));
    }
    if !ends && record.mode() == Mode::Plan {
        lines.push("[px: you are in plan mode; switch to edit with use]".into());
    }
    lines.retain(|line| !line.is_empty());
    let ok = matches!(verdict, Verdict::Passed | Verdict::Review);
    // People hear the verdict from the `Verified` event.
    let result = ToolResult { ok, ..ToolResult::ok(lines.join("\n"), advice.note()) };
    Ok(Finish { result, ending, ends, advice, subject: None })
}

/// The verdict that these very files got a moment ago, so that the tests need not run again.
async fn earlier_verdict(work: &Work, record: &Record) -> Result<Option<Ending>, Stop> {
    let exchange = record.exchange();
    let mut earlier: Vec<_> = [&exchange.pass, &exchange.review, &exchange.red].into_iter().flatten().collect();
    // An install can fail for reasons that are not in the files, such as the network.
    earlier.retain(|ending| ending.judged().is_some_and(|judged| judged.rule != Rule::Setup));
    if earlier.is_empty() {
        return Ok(None);
    }
    let tree = work.workdir.git(Workspace::checkpoint).await?.tree;
    Ok(earlier.into_iter().find(|ending| ending.judged().is_some_and(|judged| judged.tree == tree)).cloned())
}

/// A test writer is done when it has changed only tests, and some of them fail.
async fn check_tests(work: &Work, record: &Record, summary: String) -> Result<Finish, Stop> {
    let (recipe, baseline) = begin_verify(work).await?;
    match work.gate(record).failing_tests(&recipe, &baseline).await? {
        TestFirst::Accepted(failing) => {
            work.services.store.attach(record.id(), attachment::FAILING_TESTS, &failing)?;
            Ok(Finish::ending(Outcome::Unjudged, summary))
        }
        TestFirst::Rejected(objection) => Ok(Finish {
            result: ToolResult::error(objection),
            ends: record.exchange().finishes + 1 >= ATTEMPTS,
            ..Finish::ending(Outcome::Unjudged, "none of the tests that were written fails".into())
        }),
    }
}

/// A goal that verify keeps refusing counts as blocked.
async fn check_goal(work: &Work, record: &Record, summary: String) -> Result<Finish, Stop> {
    Ok(match goal::objection(work).await? {
        None => Finish::ending(Outcome::Unjudged, summary),
        Some(objection) => Finish {
            result: ToolResult::error(objection),
            ends: record.exchange().finishes + 1 >= ATTEMPTS,
            ..Finish::ending(Outcome::GoalBlocked, summary)
        },
    })
}

async fn begin_verify(work: &Work) -> Result<(Recipe, Baseline), Error> {
    // A background command must not meet the starting files, if those still have to be tested in this worktree.
    work.workdir.shell.kill_all().await;
    let recipe = work.recipe()?;
    let baseline = work.baseline(&recipe).await?;
    work.journal.phase("verify", &recipe)?;
    Ok((recipe, baseline))
}

impl Finish {
    fn ending(outcome: Outcome, summary: String) -> Self {
        let ending = Ending::new(outcome, summary);
        Self { result: ToolResult::ok("ok", ""), ending, ends: true, advice: Advice::default(), subject: None }
    }

    pub fn take_effect(self, record: &mut Record) -> Events {
        self.advice.take_effect(record);
        if let Some(subject) = self.subject {
            record.set_subject(subject);
        }
        let fell_short = matches!(self.ending.outcome, Outcome::GoalBlocked | Outcome::Stopped { .. })
            || self.ending.verdict() == Some(Verdict::Failed);
        let meets_goal = self.ends && !fell_short && record.mode() == Mode::Edit && record.goal().is_some();
        let events = record.note_finish(self.ending, self.ends);
        if meets_goal { events.and(record.set_goal(None)) } else { events }
    }
}
