//! Makes room in the context: by eliding old tool output, and by a summary if that is too little.
//!
//! Either way the whole prompt is paid for again, so it is done seldom and frees a lot.

mod elide;
mod images;
mod summary;

use px_proto::{Compacted, Error, ErrorKind, Event, Price, Result, Tokens};

use super::conversation::Conversation;
use super::work::Work;
use crate::pricing;
use crate::prompt::{self, Project, Size, Transcript};
use crate::state::{Record, Stop, StopReason};
use crate::store::attachment;
use elide::{Keep, elide};
pub use images::{drop_refused_images, limit_images};
use px_base::clock;

/// How often to try for a summary, or to compact after an overflow, before giving up.
pub const ATTEMPTS: u32 = 2;
const MAX_REPLY_TOKENS: u64 = 32_768;
const MAX_SUMMARY_TOKENS: u64 = 4_096;
/// Below this, carrying the context is always cheap enough.
const WORTH_PRICING: u64 = 100_000;

/// One compaction, and the sizes in tokens that shape it.
struct Compaction<'a> {
    work: &'a Work,
    project: Option<String>,
    size: Size,
    /// The prefix, the project block and the user's words, which are never given up.
    floor: u64,
    /// What the window has above the floor, once the messages that are waiting have been added.
    headroom: u64,
    /// What is kept above the floor is a fraction of this.
    allowance: u64,
    /// What the user wants the summary to dwell on.
    focus: Option<&'a str>,
}

/// `overflows` is how many times the service has just refused this request as too long.
pub async fn if_needed(work: &Work, conversation: &mut Conversation, overflows: u32) -> Result<(), Stop> {
    let (record, window) = (work.journal.record(), work.window());
    let size = conversation.size(&record).likely;
    let incoming: u64 = record.inbox().iter().map(|prompt| prompt::tokens(&prompt.text)).sum();
    let attached: u64 =
        record.inbox().iter().flat_map(|prompt| &prompt.attachments).map(|text| prompt::tokens(text)).sum();
    let crowded = size + incoming + attached > window / 4 * 3;
    if overflows == 0 && (record.cursor().asking || !(crowded || size >= WORTH_PRICING)) {
        return Ok(());
    }

    let mut compaction = Compaction::new(work, conversation)?;
    let needed = compaction.floor + incoming;
    if needed > window / 10 * 9 {
        return Err(too_large(work, &record, needed)?);
    }
    compaction.headroom = window - needed;
    compaction.allowance = match overflows {
        _ if record.cursor().turns == 0 => return Ok(()),
        // Where the user's words fill much of the window, waiting longer keeps compactions apart.
        0 if crowded && size + incoming + attached > needed + compaction.headroom / 2 => compaction.headroom,
        0 if compaction.pays_off(conversation, &record) => compaction.allowance,
        0 => return Ok(()),
        // The service has named its window, and it was the room for the reply that did not fit.
        1 if record.cursor().window.is_some() && size < window / 4 => return Ok(()),
        1 => compaction.allowance.min(compaction.headroom),
        2.. => 0,
    };
    compaction.run(conversation).await.map(drop)
}

/// Compacts because the user asked. With a `focus`, it always summarises.
pub async fn compact_now(work: &Work, focus: Option<&str>) -> Result<Compacted, Stop> {
    let mut conversation = Conversation::load_at_rest(&work.services.store, &work.journal)?;
    Compaction { focus, ..Compaction::new(work, &conversation)? }.run(&mut conversation).await
}

/// Notes the window that an overflow error names, if that is less than the settings say.
pub fn learn_window(work: &Work, overflow: &Error) -> Result<()> {
    let accepted = work.journal.read(|record| record.sent().map_or(0, |sent| sent.prompt_tokens));
    match overflow.detail.as_deref().and_then(named_window) {
        Some(window) if accepted < window && window < work.window() => {
            work.journal.commit(|record| record.learn_window(window))?;
            let hint = format!("`context_window = {window}` in config.toml saves a refused request in each session");
            work.journal.notice(format!("the endpoint's context window is {window} tokens"), Some(&hint))
        }
        _ => Ok(()),
    }
}

fn named_window(complaint: &str) -> Option<u64> {
    let (_, rest) = complaint.split_once("maximum context length is ")?;
    rest.split_whitespace().next()?.replace(',', "").parse().ok()
}

/// The output cap that fits beside the prompt, with a margin for the error in its estimate.
pub fn room_for_reply(work: &Work, conversation: &Conversation, size: Size) -> u64 {
    let window = work.window();
    let wanted = if conversation.prefix.model.thinks() { 2 * MAX_REPLY_TOKENS } else { MAX_REPLY_TOKENS };
    let (surely, likely) = (window.saturating_sub(size.at_most), window.saturating_sub(size.likely));
    surely.max(likely / 2).clamp(256, wanted)
}

impl<'a> Compaction<'a> {
    fn new(work: &'a Work, conversation: &Conversation) -> Result<Self> {
        let project: Option<Project> = work.services.store.attachment(&work.journal.id, attachment::PROJECT)?;
        let project = project.and_then(|project| project.block());
        let size = conversation.size(&work.journal.record());
        let verbatim: u64 = project.iter().chain(&conversation.words).map(|text| prompt::tokens(text)).sum();
        let floor = conversation.prefix_size().likely + verbatim;
        let (headroom, allowance) = (work.window().saturating_sub(floor), size.likely.saturating_sub(floor));
        Ok(Self { work, project, size, floor, headroom, allowance, focus: None })
    }

    async fn run(self, conversation: &mut Conversation) -> Result<Compacted, Stop> {
        let journal = &self.work.journal;
        journal.phase("compact", "")?;
        let keep = Keep { old: self.allowance / 8, unseen: self.allowance / 4 };
        let mut transcript = elide(&conversation.transcript, keep, &self.verbatim(conversation))?;
        let enough = (self.floor + self.allowance / 3).min(self.size.likely / 4 * 3);
        let summarised = self.focus.is_some() || self.size_of(conversation, &transcript) > enough;
        if summarised {
            transcript = self.summarised(conversation, &transcript).await?;
        }
        let compacted =
            Compacted { before: self.size.likely, after: self.size_of(conversation, &transcript), summarised };
        conversation.restart(journal, transcript, |_| Event::Compacted(compacted.clone()))?;
        Ok(compacted)
    }

    /// What has to survive whole.
    fn verbatim<'c>(&'c self, conversation: &'c Conversation) -> Vec<&'c str> {
        self.project.iter().chain(&conversation.words).map(String::as_str).collect()
    }

    /// The prompt with another transcript. The server's count of the whole corrects our estimate of the parts.
    fn size_of(&self, conversation: &Conversation, transcript: &Transcript) -> u64 {
        let estimate = |transcript: &Transcript| conversation.prefix_size().likely + transcript.size_from(0).likely;
        estimate(transcript) * self.size.likely / estimate(&conversation.transcript)
    }

    /// Whether carrying the context would cost more than twice what compacting it does, supposing
    /// that the session lasts as long again.
    fn pays_off(&self, conversation: &Conversation, record: &Record) -> bool {
        let allowed = u64::from(record.turns_left());
        let turns = allowed.min(conversation.transcript.len() as u64 / 2);
        let (size, kept) = (self.size.likely, self.floor + self.allowance / 4);
        let price = self
            .work
            .settings
            .prices()
            .at_endpoint(self.work.endpoint.url())
            .price(&conversation.prefix.model.id, clock::now());
        size >= WORTH_PRICING && price.is_some_and(|price| saves_money(price, size, kept, turns))
    }
}

fn saves_money(price: Price, size: u64, kept: u64, turns: u64) -> bool {
    let freed = size.saturating_sub(kept);
    let carrying = pricing::cost(price, Tokens { hit: freed * turns, miss: 0, output: 0 });
    // The model will read about a tenth of what it lost again.
    let compacting = pricing::cost(price, Tokens { hit: size, miss: kept + freed / 10, output: MAX_SUMMARY_TOKENS });
    carrying > compacting + compacting
}

/// Messages that were waiting are dropped, as they would stand in the way of every later one.
fn too_large(work: &Work, record: &Record, needed: u64) -> Result<Stop> {
    let (message, hint) = if record.inbox().is_empty() {
        let rewind =
            format!("pxctl rewind {} {}", record.id(), record.cursor().turns + u32::from(record.cursor().asking));
        (
            "the conversation does not fit the model's context window",
            format!("go back with `{rewind}`, or start afresh"),
        )
    } else {
        work.journal.commit(|latest| latest.drop_prompts(record.inbox().len()))?;
        let hint = "put long text in a file for the model to read, or start afresh";
        ("the message does not fit the model's context window, and was not sent", hint.into())
    };
    let detail = format!("what must be kept word for word is about {needed} tokens, and the window {}", work.window());
    Ok(StopReason::Context.because(Error::new(ErrorKind::Provider, message).detail(detail).hint(hint)))
}

#[cfg(test)]
mod tests {
    use px_proto::Money;

    use super::*;

    #[test]
    fn a_cheap_cache_makes_compaction_pay_only_in_a_long_session() {
        let [hit, miss, output] = [3, 150, 600].map(|thousandths| Money::from_nanos(thousandths * 1_000_000));
        let pays = |turns| saves_money(Price { hit, miss, output }, 200_000, 50_000, turns);
        assert_eq!([pays(20), pays(100)], [false, true]);
    }

    #[test]
    fn the_window_is_read_from_an_error_that_names_it() {
        let named = "HTTP 400: This model's maximum context length is 24000 tokens. However, you requested 34000";
        assert_eq!([named_window(named), named_window("HTTP 413: too large")], [Some(24_000), None]);
    }
}
