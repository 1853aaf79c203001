//! The loop: ask the model, run its calls, and go round again. It emits events and never prints.

mod advice;
mod baseline;
mod calls;
mod checkpoints;
mod compact;
mod conversation;
mod finish;
mod goal;
mod host;
mod instructions;
mod judged;
mod opinion;
mod replies;
mod status;
mod storm;
mod work;

use px_proto::{Answer, Event, Kind, Mode, Purpose, Question, QuestionKind};

pub use advice::add_second_opinion;
pub use baseline::baseline;
pub use compact::compact_now;
pub use conversation::{Conversation, MAX_IMAGES};
pub use instructions::warn_of_unread_instructions;
pub use work::Work;

use crate::config::settings::CanaryPolicy;
use crate::deepseek::Flaw;
use crate::model::retry::{Answered, Request};
use crate::prompt::Sampling;
use crate::state::{Ending, Record, Role, Stop, StopReason};
use crate::tools::hooks::{self, HookEvent};
use crate::tools::{FinishArgs, FinishStatus, ToolResult, Toolbox};
use checkpoints::Checkpoints;
use finish::Finish;
use host::SessionHost;
use status::Reporter;
use storm::Storm;

const APPROVED: &str = "The user approves the plan. Carry it out.";
/// The output limit after a reply that used up a whole one for nothing.
const MAX_TOKENS_AFTER_RUNAWAY: u64 = 16_384;
const MAX_FULL_MISSES: u32 = 3;
const MAX_REFUSED_FINISHES: u32 = 3;

struct Agent<'a> {
    work: &'a Work,
    conversation: Conversation,
    reporter: Reporter,
    tools: Toolbox<SessionHost<'a>>,
    checkpoints: Checkpoints<'a>,
    storm: Storm,
    /// What was wrong with the last reply.
    last_flaw: Option<Flaw>,
    refused_finishes: u32,
}

/// Works until the model has finished, or something stops it.
pub async fn run(work: &Work) -> Result<Ending, Stop> {
    let mut agent = Agent {
        work,
        conversation: Conversation::load(&work.services.store, &work.journal.record())?,
        reporter: Reporter::new(work).await?,
        tools: Toolbox::new(SessionHost(work)),
        checkpoints: Checkpoints::new(work),
        storm: Storm::default(),
        last_flaw: None,
        refused_finishes: 0,
    };
    let ended = agent.converse().await;
    let checkpointed = agent.checkpoints.settle().await;
    advice::keep_pass(work, ended.and_then(|ending| Ok(checkpointed.map(|()| ending)?))).await
}

impl Agent<'_> {
    async fn converse(&mut self) -> Result<Ending, Stop> {
        let work = self.work;
        loop {
            self.answer_calls().await?;
            let record = work.journal.record();
            if let Some(ending) = record.ending() {
                if self.plan_approved(ending.summary.clone()).await? {
                    continue;
                }
                return Ok(ending.clone());
            }
            if let Some(stop) = self.storm.stop(record.id()) {
                self.conversation.speak_for_model(&work.journal, &storm::explanation(&stop))?;
                // A message that is waiting may be the very help that the explanation asks for.
                if record.inbox().is_empty() {
                    return Err(stop);
                }
                self.storm = Storm::default();
            }
            if record.exchange().full_misses >= MAX_FULL_MISSES && work.settings.canary == CanaryPolicy::Require {
                let message = "the cache missed three whole prompts in a row, each at many times the usual price";
                return Err(Stop::new(
                    StopReason::Cache,
                    message,
                    "go on with `pxctl send`, or set `canary = \"warn\"`",
                ));
            }
            if record.turns_left() == 0 {
                let hint = format!("pxctl send {} 'Go on.'", record.id());
                return Err(Stop::new(
                    StopReason::Turns,
                    format!("it reached its limit at turn {}", record.cursor().turns),
                    hint,
                ));
            }
            work.model().keep_off_peak()?;
            let answered = self.ask_within_window().await?;
            self.take(answered).await?;
        }
    }

    /// Compacts when it is time to, or when the service says that the prompt is too long.
    async fn ask_within_window(&mut self) -> Result<Answered, Stop> {
        let mut overflows = 0;
        loop {
            compact::if_needed(self.work, &mut self.conversation, overflows).await?;
            compact::limit_images(self.work, &mut self.conversation)?;
            match self.ask().await {
                Err(stop) if compact::drop_refused_images(self.work, &mut self.conversation, &stop.error)? => {}
                Err(stop) if stop.reason == StopReason::Context && overflows < compact::ATTEMPTS => {
                    compact::learn_window(self.work, &stop.error)?;
                    overflows += 1;
                }
                answered => return answered,
            }
        }
    }

    async fn ask(&mut self) -> Result<Answered, Stop> {
        let work = self.work;
        if work.cancel.is_cancelled() {
            return Err(Stop::cancelled());
        }
        // A request that got no reply is sent again byte for byte.
        if !work.journal.read(|record| record.cursor().asking) {
            self.reporter.look_for_baseline(work, &self.conversation).await?;
            let (status, notes) = self.reporter.status(work, &self.conversation)?;
            let secrets = work.workdir.env.secrets();
            self.conversation.prepare_request(&work.journal, self.reporter.project(), &status, notes, secrets)?;
        }
        let record = work.journal.record();
        work.journal.emit(Event::Turn { turn: record.cursor().turns + 1 })?;
        let size = self.conversation.size(&record);
        let needs_variety = self.last_flaw.is_some() || self.storm.repeating() || record.role().attempt_number() > 0;
        let temperature = if needs_variety { 0.7 } else { 0.0 };
        let mut max_tokens = compact::room_for_reply(work, &self.conversation, size);
        if matches!(self.last_flaw, Some(Flaw::EndlessReasoning | Flaw::Repetition)) {
            max_tokens = max_tokens.min(MAX_TOKENS_AFTER_RUNAWAY);
        }
        let Conversation { prefix, transcript, .. } = &self.conversation;
        let sampling = Sampling { max_tokens, temperature };
        work.model()
            .ask(Request { purpose: Purpose::Turn, prefix, transcript, prompt_bound: size.at_most, sampling })
            .await
    }

    /// Answers a `finish`. The user's hooks come first, so that the tests judge what they leave.
    async fn finish(&mut self, args: FinishArgs) -> Result<(ToolResult, Option<Finish>), Stop> {
        let work = self.work;
        self.checkpoints.settle().await?;
        // A hook must not close the honest way out, and a plan or failing tests are not a result.
        let gives_result = |record: &Record| {
            args.status == FinishStatus::Done
                && !matches!(record.role(), Role::Planner { .. } | Role::Question | Role::TestWriter { .. })
        };
        let wanted = if work.journal.read(gives_result) { &work.settings.hooks.before_finish } else { &[][..] };
        let event = HookEvent::BeforeFinish { summary: &args.summary };
        let Err(why) = hooks::run(wanted, event, &work.journal.id, &work.workdir).await else {
            let mut finish = finish::finish(work, args, &self.conversation.words).await?;
            return Ok((std::mem::take(&mut finish.result), Some(finish)));
        };
        self.refused_finishes += 1;
        if work.cancel.is_cancelled() {
            Err(Stop::cancelled())
        } else if self.refused_finishes < MAX_REFUSED_FINISHES {
            Ok((ToolResult::error(format!("refused by {why}")), None))
        } else {
            let message = format!("finish was refused {MAX_REFUSED_FINISHES} times by {why}");
            Err(Stop::new(
                StopReason::Storm,
                message,
                "check `before_finish` in config.toml, and go on with `pxctl send`",
            ))
        }
    }

    /// A chat's exchange in plan mode ends by offering its plan. If that is approved, the work begins.
    async fn plan_approved(&self, plan: String) -> Result<bool, Stop> {
        let journal = &self.work.journal;
        if !journal.read(|record| record.kind() == Kind::Chat && record.mode() == Mode::Plan) || !is_numbered(&plan) {
            return Ok(false);
        }
        let question = Question {
            kind: QuestionKind::Plan,
            text: "Carry out this plan?".into(),
            detail: plan,
            ..Question::default()
        };
        if Stop::unless_cancelled(&self.work.cancel, journal.ask(question)).await?? == Answer::No {
            return Ok(false);
        }
        journal.commit(|record| {
            record.resume();
            record.tell_model(APPROVED);
            record.set_mode(Mode::Edit)
        })?;
        Ok(true)
    }
}

fn is_numbered(text: &str) -> bool {
    text.lines().any(|line| {
        let line = line.trim_start_matches([' ', '#', '*']);
        ["1.", "1)", "1、", "Step 1"].iter().any(|start| line.starts_with(start))
    })
}
