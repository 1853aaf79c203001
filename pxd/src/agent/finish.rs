//! `finish`: the model says that it is done, and the tests say whether it is.

use px_proto::{Error, ErrorKind, Event, Kind, Mode, Verdict};

use super::host::output_cap;
use crate::condense::cap;
use crate::store::{self, Record};
use crate::tools::ToolResult;
use crate::verify::{self, Baseline, Judgement, Recipe};
use crate::work::{Change, Stop, Work, attachment};

const ATTEMPTS: u32 = 3;

/// The answer to a `finish`. It takes effect in the same commit as the call's result.
pub struct Finish {
    pub result: ToolResult,
    judgement: Option<Judgement>,
    summary: String,
    ends: bool,
}

pub async fn finish(work: &Work, summary: String) -> Result<Finish, Stop> {
    let record = work.journal.record();
    if record.kind != Kind::Run {
        return Ok(Finish { result: ToolResult::ok("ok", ""), judgement: None, summary, ends: true });
    }
    let judgement = judge(work, &record).await?;
    let left = ATTEMPTS.saturating_sub(record.exchange.finishes + 1);
    let verdict = judgement.verdict;
    let ends =
        left == 0 || verdict == Verdict::Passed || (verdict == Verdict::Review && record.exchange.told_of_review);
    let mut text = format!("{verdict}\n{}", cap(judgement.feedback.trim_end(), output_cap(work)));
    if !ends {
        text += &format!("\n[px: attempts left: {left}]");
    }
    if !ends && record.mode == Mode::Plan {
        text += "\n[px: you are in plan mode; switch to edit with use]";
    }
    let ok = matches!(verdict, Verdict::Passed | Verdict::Review);
    // People hear the verdict from the `Verified` event.
    let result = ToolResult { ok, ..ToolResult::ok(text.trim_end(), "") };
    Ok(Finish { result, judgement: Some(judgement), summary, ends })
}

async fn judge(work: &Work, record: &Record) -> Result<Judgement, Stop> {
    let store = &work.services.store;
    let recipe: Option<Recipe> = store.attachment(&record.id, attachment::RECIPE)?;
    let baseline: Option<Baseline> = store.attachment(&record.id, attachment::BASELINE)?;
    let (recipe, baseline) =
        recipe.zip(baseline).ok_or(Error::new(ErrorKind::Storage, "the run has lost its baseline"))?;
    // A background command could otherwise change the files while they are being judged.
    work.workdir.shell.kill_all().await;
    work.journal.phase("verify", &recipe)?;
    let _slot = work.services.verify_slot(&work.settings, !record.job.detached, &work.cancel).await?;
    Ok(verify::judge(&work.workdir, &recipe, &baseline, record.job.allow_test_changes).await?)
}

impl Finish {
    pub fn take_effect(self, change: &mut Change) {
        change.exchange.finishes += 1;
        if let Some(Judgement { verdict, tests, reason, .. }) = &self.judgement {
            change.exchange.told_of_review |= *verdict == Verdict::Review;
            let status = format!("the last finish gave {verdict} ({reason})");
            change.cursor.told.note_told(VERIFY, &status);
            change.cursor.verified = Some(status);
            change.emit(Event::Verified { verdict: *verdict, tests: tests.clone() });
        }
        if !self.ends {
            return;
        }
        if change.mode == Mode::Edit && change.goal.take().is_some() {
            change.emit(Event::Goal { goal: None });
        }
        let judged = self.judgement.map(judged).unwrap_or_default();
        change.outcome = Some(store::Outcome { summary: self.summary, ..judged });
    }
}

/// The name of the verify status in Zone C.
pub const VERIFY: &str = "verify";

pub fn judged(Judgement { tree, verdict, reason, tests, notes, .. }: Judgement) -> store::Outcome {
    let reason = Some(reason).filter(|reason| !reason.is_empty());
    store::Outcome { verdict: Some(verdict), reason, tests, notes, tree: Some(tree), ..store::Outcome::default() }
}
