//! Takes in a reply. One that cannot be used, or that calls no tool, is answered with a note, so that the next
//! request differs: the same request would bring the same reply.

use px_proto::{Event, Kind, Mode, Result, TodoStatus};

use super::Agent;
use crate::deepseek::{Flaw, Reply};
use crate::model::retry::Answered;
use crate::state::{Ending, Outcome, Record, Stop};
use crate::tools::FinishArgs;
use px_base::text::{Pattern, pattern};

const NUDGE: &str = "You made no tool call. Go on with the task, or call finish if it is done.";
const ACT_NUDGE: &str = "Words do nothing. Make the call for your next step now, or call finish if none is left.";
const PLAN_NUDGE: &str =
    "Nobody is there to approve a plan. When it is ready, switch to edit with use, and carry it out.";
const GOAL_NUDGE: &str = "The goal stands. Go on with it. Call finish once it is met, or to say what blocks it.";
/// Stands in the conversation for a reply that was of no use.
const VOID_REPLY: &str = "…";
/// Replies in a row without a call, after which a goal counts as blocked.
const GOAL_PATIENCE: u32 = 3;

/// What a reply with no call leads to.
enum Idle {
    /// The user speaks next, or has a message waiting.
    Answered,
    Nudged,
    Finishes,
}

impl Agent<'_> {
    pub(super) async fn take(&mut self, Answered { reply, full_miss }: Answered) -> Result<(), Stop> {
        self.report_missing_thought(&reply)?;
        self.storm.begin_reply();
        self.last_flaw = reply.flaw();
        if let Some(flaw) = self.last_flaw {
            return self.take_flawed(flaw, reply, full_miss);
        }
        let journal = &self.work.journal;
        let Reply { content, reasoning, calls, truncated } = reply;
        let is_idle = calls.is_empty();
        let summary = content.trim().to_owned();
        let mut idle = None;
        self.conversation.add_reply(journal, content, reasoning, calls, |record| {
            record.take_reply(is_idle, full_miss);
            if is_idle {
                idle = Some(answer_idle_reply(record, &summary, truncated));
            }
        })?;
        match idle {
            None | Some(Idle::Answered) => {}
            Some(Idle::Nudged) => self.storm.observe_wasted_reply("the reply made no tool call"),
            Some(Idle::Finishes) => {
                let (result, finish) = self.finish(FinishArgs { summary, ..FinishArgs::default() }).await?;
                journal.commit(|record| {
                    record.tell_model(format!("Your reply counted as finish: {}", result.text));
                    finish.map(|finish| finish.take_effect(record)).unwrap_or_default()
                })?;
            }
        }
        Ok(())
    }

    /// Some servers do not think unless they are asked in their own way, and say nothing of it.
    fn report_missing_thought(&self, reply: &Reply) -> Result<()> {
        let journal = &self.work.journal;
        let model = &self.conversation.prefix.model;
        let is_first = journal.read(|record| record.cursor().turns == 0);
        if !is_first || !model.thinks() || !reply.lacks_reasoning() {
            return Ok(());
        }
        journal.notice(
            format!("{} did not think, though the {} lane should", model.id, model.lane),
            Some(&model.thinking_hint()),
        )
    }

    fn take_flawed(&mut self, flaw: Flaw, reply: Reply, full_miss: bool) -> Result<(), Stop> {
        let journal = &self.work.journal;
        // Sound reasoning has been paid for, and the model can go on from it. Markup or a loop would be imitated.
        let is_catching = matches!(flaw, Flaw::LeakedMarkup | Flaw::Repetition);
        let reasoning = if is_catching { Default::default() } else { reply.reasoning };
        self.conversation.add_reply(journal, VOID_REPLY.into(), reasoning, Vec::new(), |record| {
            record.take_reply(false, full_miss);
            record.tell_model(correction(flaw));
        })?;
        self.storm.observe_wasted_reply(&flaw.to_string());
        journal.emit(Event::Retry { attempt: self.storm.wasted_in_a_row(), cause: flaw.to_string(), delay_ms: 0 })?;
        Ok(())
    }
}

fn correction(flaw: Flaw) -> &'static str {
    match flaw {
        Flaw::Empty => "Your reply had no words and no tool call. Take the next step now.",
        Flaw::EndlessReasoning => "Your reasoning hit the output limit. Act now on what you have, in one small step.",
        Flaw::LeakedMarkup => "Your reply had call markup as text, so nothing was run. Make a proper tool call.",
        Flaw::CutArguments => "Your reply hit the output limit, so its calls were not run. Work in smaller pieces.",
        Flaw::BrokenArguments => "A call's arguments were not JSON, so no call of that reply was run. Send them again.",
        Flaw::Repetition => "Your reply kept repeating itself, and was dropped. Take one different, small step.",
    }
}

/// Nudges the model or ends the exchange.
fn answer_idle_reply(record: &mut Record, text: &str, truncated: bool) -> Idle {
    if !record.inbox().is_empty() {
        return Idle::Answered;
    }
    let in_a_row = record.exchange().idle_replies;
    if record.kind() != Kind::Run {
        let has_goal = record.kind() == Kind::Chat && record.goal().is_some() && record.mode() == Mode::Edit;
        if has_goal && in_a_row < GOAL_PATIENCE {
            record.tell_model(GOAL_NUDGE);
        } else {
            record.end_with(Ending::new(if has_goal { Outcome::GoalBlocked } else { Outcome::Unjudged }, text));
        }
        return Idle::Answered;
    }
    let open_item = record.cursor().todos.iter().find(|todo| todo.status != TodoStatus::Done);
    let nudge = match open_item {
        _ if in_a_row == 1 && record.mode() == Mode::Plan => PLAN_NUDGE.into(),
        _ if in_a_row == 1 => NUDGE.into(),
        Some(todo) => format!("Your checklist still has \"{}\". {ACT_NUDGE}", todo.text),
        None if truncated || announces(text) => ACT_NUDGE.into(),
        None => return Idle::Finishes,
    };
    record.tell_model(nudge);
    Idle::Nudged
}

/// Whether words end by saying what comes next, and so are no account of finished work.
fn announces(text: &str) -> bool {
    static INTENT: Pattern = pattern!(
        r"(?-u:\b)(i will|i'll|i('m| am) (now |going to|about to)|i (still |now )?need to|let me|let's)",
        r"|(^|[.!] )(next[ ,]|now,? [a-z]+ing |[a-z]+ing .* (now|next)\.?$)"
    );
    const CHINESE_INTENT: [&str; 6] = ["接下来", "下一步", "让我", "我将", "我来", "现在我"];
    let last_line = text.lines().last().unwrap_or_default().trim().replace('’', "'");
    let last_line = last_line.to_lowercase().replace("let me know", "");
    [":", "：", "…", "..."].iter().any(|ending| last_line.ends_with(ending))
        || INTENT.is_match(&last_line)
        || CHINESE_INTENT.iter().any(|words| last_line.contains(words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_announcement_is_told_from_a_report() {
        for text in ["Next, the docs.", "Writing a.md now.", "Fixed. I’ll add a test.", "The test:", "接下来写测试。"]
        {
            assert!(announces(text), "{text}");
        }
        for text in ["Done.", "Changes:\n- add adds now", "Fixed. Let me know if more is needed.", "已修复。"] {
            assert!(!announces(text), "{text}");
        }
    }
}
