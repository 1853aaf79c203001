//! Makes room in the context: by eliding old tool output, and by a summary if that is too little.
//!
//! Either way the whole prompt is paid for again, so it is done seldom and frees a lot.

use px_proto::{Compacted, Error, ErrorKind, Event, Price, Purpose, Result, Tokens};

use super::Conversation;
use crate::condense::cap;
use crate::prompt::{self, Message, Project, Sampling, Size, Transcript};
use crate::store::Record;
use crate::work::{Reason, Request, Stop, Work, ask, attachment};
use crate::{clock, pricing};

/// How often to try for a summary, or to compact after an overflow, before giving up.
pub const ATTEMPTS: u32 = 2;
const MAX_REPLY_TOKENS: u64 = 32_768;
const MAX_SUMMARY_TOKENS: u64 = 4_096;
/// Below this, carrying the context is always cheap enough.
const WORTH_PRICING: u64 = 100_000;
/// Shorter results than this are kept: the notice would save next to nothing.
const WORTH_ELIDING: u64 = 60;
const ELIDED: &str = "[px: old output elided; run it again if you need it]";
const INSTRUCTION: &str = "<compact>\nThis conversation is about to be replaced by your summary. Call no tool. Write what \
                           you need to go on: what is done, what you learned (files, functions, causes), what failed \
                           and why, every constraint, and the next steps. The user's messages are kept word for word. \
                           Stay under 600 words.\n</compact>";

/// How far to go.
struct Aim {
    /// The prompt should end up no larger than this.
    target: u64,
    /// Tokens of the newest tool output to keep.
    keep: u64,
}

/// `overflows` is how many times the service has just refused this request as too long.
pub async fn if_needed(work: &Work, conversation: &mut Conversation, overflows: u32) -> Result<(), Stop> {
    let record = work.journal.record();
    let size = conversation.size(&record).likely;
    let window = work.settings.window(conversation.prefix.model.lane);
    let incoming: u64 = record.inbox.iter().map(|prompt| prompt::tokens(&prompt.text)).sum();
    if conversation.prefix_size().likely + incoming > window {
        return Err(too_large(&record, format!("the message is about {incoming} tokens, and the window {window}")));
    }
    if record.cursor.turns == 0 {
        return Ok(());
    }
    let aim = match overflows {
        // The real window is smaller than the settings say, so aim well under what was refused.
        1 => Aim { target: size / 2, keep: size / 8 },
        2.. => Aim { target: 0, keep: 0 },
        0 if record.cursor.asking => return Ok(()),
        0 if size + incoming > window / 4 * 3 => Aim { target: window / 5 * 2, keep: window / 8 },
        0 if pays_off(work, conversation, &record, size) => Aim { target: size / 4, keep: size / 10 },
        0 => return Ok(()),
    };
    compact(work, conversation, &aim, overflows == 0).await.map(drop)
}

/// Compacts because the user asked.
pub async fn compact_now(work: &Work) -> Result<Compacted, Stop> {
    let mut conversation = Conversation::load_at_rest(&work.services.store, &work.journal)?;
    let size = conversation.size(&work.journal.record()).likely;
    compact(work, &mut conversation, &Aim { target: size / 2, keep: size / 10 }, true).await
}

/// The output cap that fits beside the prompt, with a margin for the error in its estimate.
pub fn room_for_reply(work: &Work, conversation: &Conversation, size: Size) -> u64 {
    let window = work.settings.window(conversation.prefix.model.lane);
    let wanted = if conversation.prefix.model.thinks() { 2 * MAX_REPLY_TOKENS } else { MAX_REPLY_TOKENS };
    let (surely, likely) = (window.saturating_sub(size.at_most), window.saturating_sub(size.likely));
    surely.max(likely / 2).clamp(256, wanted)
}

/// Whether carrying the context would cost more than twice what compacting it does, supposing
/// that the session lasts as long again.
fn pays_off(work: &Work, conversation: &Conversation, record: &Record, size: u64) -> bool {
    if size < WORTH_PRICING {
        return false;
    }
    let turns =
        u64::from(record.turn_limit.saturating_sub(record.cursor.turns)).min(conversation.transcript.len() as u64 / 2);
    let kept = conversation.words.iter().map(|words| prompt::tokens(words)).sum::<u64>().max(size / 4);
    let price = work.settings.prices().price(&conversation.prefix.model.id, clock::now());
    price.is_some_and(|price| saves_money(price, size, kept, turns))
}

fn saves_money(price: Price, size: u64, kept: u64, turns: u64) -> bool {
    let freed = size.saturating_sub(kept);
    let carrying = pricing::cost(price, Tokens { hit: freed * turns, miss: 0, output: 0 });
    // The model will read about a tenth of what it lost again.
    let compacting = pricing::cost(price, Tokens { hit: size, miss: kept + freed / 10, output: MAX_SUMMARY_TOKENS });
    carrying > compacting + compacting
}

/// `fits` is false when the service has refused the conversation as it stands.
async fn compact(work: &Work, conversation: &mut Conversation, aim: &Aim, fits: bool) -> Result<Compacted, Stop> {
    let record = work.journal.record();
    work.journal.phase("compact", "")?;
    let before = conversation.size(&record);
    // The server's count of the whole corrects our estimate of the parts.
    let fixed = conversation.prefix_size().likely;
    let estimated = fixed + conversation.transcript.size_from(0).likely;
    let size_of = |transcript: &Transcript| (fixed + transcript.size_from(0).likely) * before.likely / estimated;

    let mut transcript = elide(&conversation.transcript, aim.keep)?;
    let summarised = size_of(&transcript) > aim.target;
    if summarised {
        let summary = summarise(work, conversation, before, fits).await?;
        transcript = Transcript::of([Message::user(opening(work, conversation, &record, &summary).await?)])?;
    }
    let (after, window) = (size_of(&transcript), work.settings.window(conversation.prefix.model.lane));
    if after > window / 4 * 3 {
        return Err(too_large(&record, format!("what must be kept is about {after} tokens, and the window {window}")));
    }
    let compacted = Compacted { before: before.likely, after, summarised };
    conversation.restart(&work.journal, transcript, |change| change.emit(Event::Compacted(compacted.clone())))?;
    Ok(compacted)
}

/// Drops tool output, but for the newest `keep` tokens and what the model has not seen yet.
fn elide(transcript: &Transcript, keep: u64) -> Result<Transcript> {
    let mut messages = transcript.messages()?;
    let (mut kept, mut unseen) = (0, keep > 0);
    for message in messages.iter_mut().rev() {
        let size = message.size().likely;
        match message {
            Message::Assistant { .. } => unseen = false,
            Message::Tool { text, images, .. } if size > WORTH_ELIDING => {
                kept += size;
                if kept > keep && !unseen {
                    (*text, *images) = (ELIDED.into(), Vec::new());
                }
            }
            _ => {}
        }
    }
    Transcript::of(messages)
}

/// Asks on the warm conversation, or on one without its tool output if that no longer fits.
async fn summarise(work: &Work, conversation: &Conversation, size: Size, mut fits: bool) -> Result<String, Stop> {
    let window = work.settings.window(conversation.prefix.model.lane);
    let limit = MAX_SUMMARY_TOKENS.min(window / 10);
    let wanted = if conversation.prefix.model.thinks() { 4 * limit } else { limit };
    let room = window.saturating_sub(size.likely + prompt::tokens(INSTRUCTION)) / 4 * 3;
    fits &= room >= limit / 3;
    let mut attempts = 0;
    while attempts < ATTEMPTS {
        let mut transcript = if fits { conversation.transcript.clone() } else { elide(&conversation.transcript, 0)? };
        transcript.push(Message::user(INSTRUCTION))?;
        let request = Request {
            purpose: Purpose::Compact,
            prefix: &conversation.prefix,
            transcript: &transcript,
            prompt_bound: size.at_most + INSTRUCTION.len() as u64,
            sampling: Sampling {
                max_tokens: if fits { wanted.min(room) } else { wanted },
                temperature: attempts as f32,
            },
        };
        match ask(work, request).await {
            Ok(answered) if answered.reply.content.trim().is_empty() || !answered.reply.calls.is_empty() => {
                attempts += 1
            }
            Ok(answered) => return Ok(cap(answered.reply.content.trim(), 3 * limit as usize).into_owned()),
            Err(stop) if stop.reason == Reason::Context && fits => fits = false,
            Err(stop) => return Err(stop),
        }
    }
    let message = "the conversation needs compacting, and the model twice gave no summary";
    Err(Stop::new(Reason::Context, message, "nothing was lost: try again with `pxctl send`, or rewind"))
}

/// The one message that a summarised conversation starts from.
async fn opening(work: &Work, conversation: &Conversation, record: &Record, summary: &str) -> Result<String> {
    let project: Option<Project> = work.services.store.attachment(&record.id, attachment::PROJECT)?;
    let start = record.start_tree.clone();
    let changes = work.bench.git(move |workspace| match start {
        Some(start) => workspace.changes(&start, &workspace.checkpoint()?.tree),
        None => Ok(Vec::new()),
    });
    let files = changes.await?.into_iter().map(|change| change.path).collect::<Vec<_>>().join(", ");
    let words = conversation.words.iter().map(|words| format!("<user>\n{words}\n</user>"));
    let closing = format!(
        "<px>\nThe conversation was compacted. Above are the user's messages, oldest first. Your summary:\n{summary}\n\n\
         files changed so far: [{}]\n</px>",
        cap(&files, 2_000)
    );
    Ok(project
        .and_then(|project| project.block())
        .into_iter()
        .chain(words)
        .chain([closing])
        .collect::<Vec<_>>()
        .join("\n\n"))
}

fn too_large(record: &Record, detail: String) -> Stop {
    let error =
        Error::new(ErrorKind::Provider, "the conversation does not fit the model's context window").detail(detail);
    let hint =
        format!("put long text in a file for the model to read, and `pxctl rewind {}` or start afresh", record.id);
    Reason::Context.because(error.hint(hint))
}

#[cfg(test)]
mod tests {
    use px_proto::Money;

    use super::*;
    use crate::prompt::Call;

    #[test]
    fn a_cheap_cache_makes_compaction_pay_only_in_a_long_session() {
        let [hit, miss, output] = [3, 150, 600].map(|thousandths| Money::from_nanos(thousandths * 1_000_000));
        let pays = |turns| saves_money(Price { hit, miss, output }, 200_000, 50_000, turns);
        assert_eq!([pays(20), pays(100)], [false, true]);
    }

    #[test]
    fn eliding_keeps_the_words_the_calls_and_what_the_model_has_not_seen() {
        let turn = |id: &str| {
            let calls = vec![Call { id: id.into(), name: "bash".into(), arguments: "{}".into() }];
            let result = Message::Tool { call: id.into(), text: "word ".repeat(500), images: Vec::new() };
            [Message::Assistant { text: String::new(), reasoning: None, calls }, result]
        };
        let mut expected = [&[Message::user("word ".repeat(500))][..], &turn("a"), &turn("b")].concat();
        let transcript = Transcript::of(expected.clone()).unwrap();
        expected[2] = Message::Tool { call: "a".into(), text: ELIDED.into(), images: Vec::new() };
        assert_eq!(elide(&transcript, 1).unwrap().messages().unwrap(), expected);
    }
}
