//! The second pass: the model sums the conversation up, and a new one starts from that.

use px_proto::{Purpose, Result};

use super::elide::{Keep, elide, last_reply};
use super::{ATTEMPTS, Compaction, MAX_SUMMARY_TOKENS};
use crate::agent::conversation::{Conversation, NO_REPLY};
use crate::model::retry::Request;
use crate::prompt::{Message, Sampling, Transcript};
use crate::state::{Stop, StopReason};
use px_ecosystems::condense::cap;

const MIN_SUMMARY_TOKENS: u64 = 256;
const MAX_FOCUS_BYTES: usize = 4_000;
const MAX_FILE_LIST_BYTES: usize = 2_000;

impl Compaction<'_> {
    /// An opening message with the summary, then the end of `elided` from the last reply on, if there is room.
    pub(super) async fn summarised(
        &self,
        conversation: &Conversation,
        elided: &Transcript,
    ) -> Result<Transcript, Stop> {
        let summary = self.summary(conversation).await?;
        let mut messages = elided.messages()?;
        let start = last_reply(&messages);
        let fits = elided.size_from(start).likely <= self.allowance / 3;
        let end = if fits { messages.split_off(start) } else { Vec::new() };
        let text = self.opening(conversation, &summary).await?;
        let opening = Message::User { text, images: self.latest_images(messages) };
        Ok(Transcript::of([opening].into_iter().chain(end))?)
    }

    /// Asks on the warm conversation. If that no longer fits, it gives up the newest output, which leaves
    /// the rest warm, and after that all output.
    async fn summary(&self, conversation: &Conversation) -> Result<String, Stop> {
        let Conversation { prefix, transcript: whole, .. } = conversation;
        let limit = (self.headroom / 8).clamp(MIN_SUMMARY_TOKENS, MAX_SUMMARY_TOKENS);
        let wanted = if prefix.model.thinks() { 4 * limit } else { limit };
        let (all, unseen) = (u64::MAX, whole.size_from(last_reply(&whole.messages()?) + 1).likely);
        let little = (unseen / 2).min(self.allowance / 8);
        let choices = [Keep { old: all, unseen: all }, Keep { old: all, unseen: little }, Keep { old: 0, unseen: 0 }];
        let mut refused = u64::MAX;
        for keep in choices {
            let transcript =
                self.with_instruction(conversation, elide(whole, keep, &self.verbatim(conversation))?, limit)?;
            let size = self.size_of(conversation, &transcript);
            let room = self.work.window().saturating_sub(size) / 4 * 3;
            if room < limit / 3 || size >= refused {
                continue;
            }
            match self.ask(conversation, &transcript, wanted.min(room)).await {
                Ok(Some(summary)) => return Ok(cap(summary.trim(), 4 * limit as usize).into_owned()),
                Ok(None) => return Err(self.failed("the model twice gave no summary")),
                Err(stop) if stop.reason == StopReason::Context => refused = size,
                Err(stop) => return Err(stop),
            }
        }
        Err(self.failed("it is too long to be summarised"))
    }

    fn with_instruction(&self, conversation: &Conversation, mut asked: Transcript, limit: u64) -> Result<Transcript> {
        // Two user messages in a row are rendered as one, and the model would answer the first.
        if matches!(asked.messages()?.last(), Some(Message::User { .. })) {
            asked.push(conversation.own_message(NO_REPLY))?;
        }
        let words = (limit / 2).min(600);
        let focus = self.focus.map(|focus| format!("\nThe user adds: {}", cap(focus, MAX_FOCUS_BYTES)));
        asked.push(Message::user(format!(
            "<compact>\nThis conversation is about to be replaced by your summary. Call no tool. Write what you need to \
             go on: what is done, what you learned (files, functions, causes), what failed and why, every constraint, \
             the plan if there is one, and the next steps. The user's messages are kept word for word. Stay under \
             {words} words.{}\n</compact>",
            focus.unwrap_or_default()
        )))?;
        Ok(asked)
    }

    /// None if the model gives nothing usable. A summary that the output cap cut short is usable.
    async fn ask(
        &self,
        conversation: &Conversation,
        transcript: &Transcript,
        max_tokens: u64,
    ) -> Result<Option<String>, Stop> {
        let prompt_bound = self.size.at_most + transcript.size_from(conversation.transcript.len()).at_most;
        for attempt in 0..ATTEMPTS {
            // At temperature 0 the same request would get the same reply.
            let sampling = Sampling { max_tokens, temperature: attempt as f32 };
            let prefix = &conversation.prefix;
            let request = Request { purpose: Purpose::Compact, prefix, transcript, prompt_bound, sampling };
            let reply = self.work.model().ask(request).await?.reply;
            if reply.flaw().is_none() && reply.calls.is_empty() {
                return Ok(Some(reply.content));
            }
        }
        Ok(None)
    }

    /// The project block, the user's words, the summary and the changed files. Zone C brings the rest.
    async fn opening(&self, conversation: &Conversation, summary: &str) -> Result<String> {
        let start = self.work.journal.read(|record| record.files().start_tree().cloned());
        let changes = self.work.workdir.git(move |workspace| match start {
            Some(start) => workspace.changes(&start, &workspace.checkpoint()?.tree),
            None => Ok(Vec::new()),
        });
        let files = changes.await?.into_iter().map(|change| change.path).collect::<Vec<_>>().join(", ");
        let mut parts: Vec<_> = self.project.iter().cloned().collect();
        parts.extend(conversation.words.iter().map(|words| format!("<user>\n{words}\n</user>")));
        parts.push(format!(
            "<px>\nThe conversation was compacted. Above are the user's messages, oldest first. Your summary:\n\
             {summary}\n\nfiles changed so far: [{}]\n</px>",
            cap(&files, MAX_FILE_LIST_BYTES)
        ));
        Ok(parts.join("\n\n"))
    }

    /// Those of the user's last message that had any, if there is room: unlike a file, they cannot be read again.
    fn latest_images(&self, messages: Vec<Message>) -> Vec<String> {
        let images = messages.into_iter().rev().find_map(|message| match message {
            Message::User { images, .. } if !images.is_empty() => Some(images),
            _ => None,
        });
        let size = |images: &Vec<String>| Message::User { text: String::new(), images: images.clone() }.size().likely;
        images.filter(|images| size(images) <= self.headroom / 8).unwrap_or_default()
    }

    fn failed(&self, why: &str) -> Stop {
        let hint =
            format!("nothing was lost: try again with `pxctl send {} 'Go on.'`, or rewind", self.work.journal.id);
        Stop::new(StopReason::Context, format!("the conversation needs compacting, and {why}"), hint)
    }
}
