//! `finish`: the model says that it is done, and the tests say whether it is.

use px_proto::{Error, ErrorKind, Kind, Mode, Verdict};

use super::host::output_cap;
use super::work::Work;
use crate::condense::cap;
use crate::state::{Ending, Events, Outcome, Record, Stop};
use crate::store::attachment;
use crate::tools::ToolResult;
use crate::verify::{Baseline, Judgement, Recipe};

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
    if record.kind() != Kind::Run {
        return Ok(Finish { result: ToolResult::ok("ok", ""), judgement: None, summary, ends: true });
    }
    let judgement = judge(work, &record).await?;
    let left = ATTEMPTS.saturating_sub(record.exchange().finishes + 1);
    let verdict = judgement.verdict;
    let ends =
        left == 0 || verdict == Verdict::Passed || (verdict == Verdict::Review && record.exchange().told_of_review);
    let mut text = format!("{verdict}\n{}", cap(judgement.feedback.trim_end(), output_cap(work)));
    if !ends {
        text += &format!("\n[px: attempts left: {left}]");
    }
    if !ends && record.mode() == Mode::Plan {
        text += "\n[px: you are in plan mode; switch to edit with use]";
    }
    let ok = matches!(verdict, Verdict::Passed | Verdict::Review);
    // People hear the verdict from the `Verified` event.
    let result = ToolResult { ok, ..ToolResult::ok(text.trim_end(), "") };
    Ok(Finish { result, judgement: Some(judgement), summary, ends })
}

async fn judge(work: &Work, record: &Record) -> Result<Judgement, Stop> {
    let store = &work.services.store;
    let recipe: Option<Recipe> = store.attachment(record.id(), attachment::RECIPE)?;
    let baseline: Option<Baseline> = store.attachment(record.id(), attachment::BASELINE)?;
    let (recipe, baseline) =
        recipe.zip(baseline).ok_or(Error::new(ErrorKind::Storage, "the run has lost its baseline"))?;
    work.journal.phase("verify", &recipe)?;
    Ok(work.services.gate(&work.settings, &work.workdir, record.options()).judge(&recipe, &baseline).await?)
}

impl Finish {
    pub fn take_effect(self, record: &mut Record) -> Events {
        let mut events = match &self.judgement {
            Some(judgement) => record.note_finish(judgement.verdict, &judgement.reason, judgement.tests.clone()),
            None => Events::default(),
        };
        if self.ends {
            if record.mode() == Mode::Edit && record.goal().is_some() {
                events = events.and(record.set_goal(None));
            }
            record.end_with(match self.judgement {
                Some(judgement) => judgement.into_ending(self.summary),
                None => Ending::new(Outcome::Unjudged, self.summary),
            });
        }
        events
    }
}
