//! Gives each call of a reply exactly one result, whatever happens meanwhile.

use std::collections::HashMap;
use std::time::Instant;

use px_proto::{Event, ToolEnded, ToolUse};

use super::Agent;
use super::finish::Finish;
use crate::state::{Events, Stop};
use crate::store::Batch;
use crate::tools::{Effect, FinishStatus, Invocation, Tool, ToolResult};
use px_base::clock;
use px_ecosystems::condense::cap;

/// How much of a result its event carries.
const SHOWN_BYTES: usize = 2_000;
const INTERRUPTED: &str = "px was restarted while this ran. It may have had some or all of its effect, and was not run \
                           again. Check before you repeat it.";
const BEHIND_A_FAILURE: &str = "not run: a call before it failed. Deal with that, then finish again";

/// A result that waits for the calls before it to get theirs.
struct Ready {
    result: ToolResult,
    finish: Option<Finish>,
    at: i64,
    ms: u64,
}

impl Agent<'_> {
    pub(super) async fn answer_calls(&mut self) -> Result<(), Stop> {
        let offered = self.conversation.prefix.model.tools;
        let unanswered = self.conversation.transcript.unanswered();
        let calls: Vec<_> = unanswered.iter().map(|call| Invocation::new(call, offered)).collect();
        let (mut ready, mut stop) = (HashMap::new(), None);
        for (index, call) in calls.iter().enumerate() {
            if !ready.contains_key(&call.id) {
                let later: Vec<_> = calls[index + 1..].iter().filter(|later| !ready.contains_key(&later.id)).collect();
                ready.extend(self.answer(call, &later, &mut stop).await);
            }
            if let Some(ready) = ready.remove(&call.id) {
                self.record_result(call, ready)?;
            }
        }
        if !calls.is_empty() && self.conversation.step.tree_before.is_some() {
            self.checkpoints.after_writes();
        }
        stop.map_or(Ok(()), Err)?;
        let named: Vec<_> = calls.iter().flat_map(|call| self.tools.paths_named(call)).collect();
        Ok(self.reporter.folders.add(self.work, &named).await?)
    }

    /// The results, by id, of `call` and of the `later` calls that run with it. What stops the work goes in `stop`.
    async fn answer(
        &mut self,
        call: &Invocation,
        later: &[&Invocation],
        stop: &mut Option<Stop>,
    ) -> Vec<(String, Ready)> {
        let (at, began) = (clock::millis(), Instant::now());
        let mut batch = vec![call];
        let ran = match self.why_not_run(call, stop.is_some()) {
            Some(why) => Ok(vec![(ToolResult::error(why), None)]),
            None => {
                batch.extend(self.companions(call, later));
                self.run_together(&batch).await
            }
        };
        let results = ran.unwrap_or_else(|cause| {
            let why = format!("interrupted: {}", cause.error.message);
            *stop = Some(cause);
            batch.iter().map(|_| (ToolResult::error(why.clone()), None)).collect()
        });
        let ms = began.elapsed().as_millis() as u64;
        let results = batch.iter().zip(results);
        results.map(|(call, (result, finish))| (call.id.clone(), Ready { result, finish, at, ms })).collect()
    }

    fn why_not_run(&self, call: &Invocation, stopped: bool) -> Option<&'static str> {
        // The summary was written before the model knew of the failure.
        let claims_success = matches!(&call.tool, Ok(Tool::Finish(args)) if args.status != FinishStatus::Blocked);
        let follows_failure = self.conversation.step.calls.iter().any(|earlier| !earlier.ok);
        self.work.journal.read(|record| {
            if record.exchange().started.contains(&call.id) {
                Some(INTERRUPTED)
            } else if stopped || self.work.cancel.is_cancelled() {
                Some("not run: the work was stopped")
            } else if record.ending().is_some() {
                Some("not run: it came after finish")
            } else {
                (claims_success && follows_failure).then_some(BEHIND_A_FAILURE)
            }
        })
    }

    /// The later calls that run with this one: the reads straight after a read, or the other edits
    /// to the same file up to the next call that could change it by other means.
    fn companions<'c>(&self, call: &Invocation, later: &[&'c Invocation]) -> Vec<&'c Invocation> {
        let later = later.iter().copied();
        match (call.effect(), self.tools.target(call)) {
            (Effect::Reads, _) => later.take_while(|other| other.effect() == Effect::Reads).collect(),
            (Effect::Edits, file @ Some(_)) => later
                .take_while(|other| !matches!(other.effect(), Effect::Writes | Effect::Finishes))
                .filter(|other| other.effect() == Effect::Edits && self.tools.target(other) == file)
                .collect(),
            _ => Vec::new(),
        }
    }

    async fn run_together(&mut self, batch: &[&Invocation]) -> Result<Vec<(ToolResult, Option<Finish>)>, Stop> {
        let [first, ..] = batch else { return Ok(Vec::new()) };
        let writes = matches!(first.effect(), Effect::Edits | Effect::Writes);
        if writes && self.conversation.step.tree_before.is_none() {
            self.conversation.step.tree_before = Some(self.checkpoints.before_writes().await?);
        }
        // Not even a power cut may make px forget that a command began.
        let durable = matches!(first.tool, Ok(Tool::Bash(_) | Tool::Use(_)));
        let step = writes.then(|| self.conversation.step.clone());
        self.work.journal.commit_with(&Batch { step, durable, ..Batch::default() }, |record| {
            record.mark_started(batch.iter().filter(|_| writes).map(|call| call.id.clone()));
            Events(batch.iter().map(|call| Event::ToolStarted(self.tools.describe(call))).collect())
        })?;
        if let Ok(Tool::Finish(args)) = &first.tool {
            return Ok(vec![self.finish(args.clone()).await?]);
        }
        let results = self.tools.run(batch, &self.conversation.seen).await?;
        Ok(results.into_iter().map(|result| (result, None)).collect())
    }

    fn record_result(&mut self, call: &Invocation, Ready { mut result, finish, at, ms }: Ready) -> Result<(), Stop> {
        result.mask(self.work.workdir.env.secrets());
        if call.effect() != Effect::Finishes {
            self.storm.observe(call, &result);
        }
        let ok = result.ok;
        self.conversation.step.calls.push(ToolUse { name: call.name.clone(), title: call.title.clone(), ok, at, ms });
        let (note, output) = (result.note.clone(), cap(&result.text, SHOWN_BYTES).into_owned());
        let ended = ToolEnded { call: call.id.clone(), ok, note, output, change: result.change.take(), ms };
        Ok(self.conversation.add_result(&self.work.journal, &call.id, result, |record| {
            Events::from(Event::ToolEnded(ended))
                .and(finish.map(|finish| finish.take_effect(record)).unwrap_or_default())
        })?)
    }
}
