//! The first pass: drops tool output and attachments, and keeps every word and call.

use px_proto::Result;

use crate::prompt::{Message, Transcript, attachments, tokens};
use px_ecosystems::condense::cap;

/// Shorter results than this are kept: the notice would save next to nothing.
const WORTH_ELIDING: u64 = 60;
const ELIDED: &str = "[px: old output elided; run it again if you need it]";
const ATTACHMENT_ELIDED: &str = "[px: old attachment elided; read it again if you need it]";
const CUT: &str = "[px: cut to fit the context window; ask for less at a time]";

/// Tokens of tool output to keep.
#[derive(Clone, Copy)]
pub struct Keep {
    /// Of the newest results that the model has seen, less what the unseen ones take.
    pub old: u64,
    /// Of the results of the last reply, which share it in proportion.
    pub unseen: u64,
}

/// A tool's result, or text that the user attached.
struct Output<'a> {
    size: u64,
    text: &'a str,
    /// What stands in its place once it is elided.
    notice: &'static str,
}

/// `verbatim` is what must survive whole, even where it looks like an attachment.
pub fn elide(transcript: &Transcript, keep: Keep, verbatim: &[&str]) -> Result<Transcript> {
    let mut messages = transcript.messages()?;
    let seen = last_reply(&messages);
    let (old, unseen) = messages.split_at_mut(seen);

    let mut unseen_size = 0;
    shorten(unseen, verbatim, |output| {
        unseen_size += output.size;
        None
    });
    if unseen_size > keep.unseen {
        shorten(unseen, verbatim, |Output { text, .. }| {
            let share = text.len() as u64 * keep.unseen / unseen_size;
            Some(format!("{}\n{CUT}", cap(text, share as usize)))
        });
    }
    let mut kept = unseen_size.min(keep.unseen);
    shorten(old, verbatim, |output| {
        kept += output.size;
        (kept > keep.old).then(|| output.notice.into())
    });
    Transcript::of(messages)
}

/// The index of the model's last message, or the length if it has none.
pub fn last_reply(messages: &[Message]) -> usize {
    messages.iter().rposition(|message| matches!(message, Message::Assistant { .. })).unwrap_or(messages.len())
}

/// Offers `replace` each output that is worth shortening, the newest first. A result that is replaced loses its images.
fn shorten(messages: &mut [Message], verbatim: &[&str], mut replace: impl FnMut(Output) -> Option<String>) {
    let mut offer =
        |size, text: &str, notice| (size > WORTH_ELIDING).then(|| replace(Output { size, text, notice }))?;
    for message in messages.iter_mut().rev() {
        match (message.size().likely, message) {
            (size, Message::Tool { text, images, .. }) => {
                if let Some(shorter) = offer(size, text, ELIDED) {
                    *text = shorter;
                    images.clear();
                }
            }
            (_, Message::User { text, .. }) => {
                for range in attachments(text, verbatim).into_iter().rev() {
                    let attached = &text[range.clone()];
                    if let Some(shorter) = offer(tokens(attached), attached, ATTACHMENT_ELIDED) {
                        text.replace_range(range, &shorter);
                    }
                }
            }
            (_, Message::Assistant { .. }) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prompt::ToolCall;

    fn conversation() -> Vec<Message> {
        let turn = |id: &str| {
            let calls = vec![ToolCall { id: id.into(), name: "bash".into(), arguments: "{}".into() }];
            let result = Message::Tool { call: id.into(), text: "word\n".repeat(500), images: Vec::new() };
            [Message::Assistant { text: String::new(), reasoning: None, calls }, result]
        };
        [&[Message::user("word ".repeat(500))][..], &turn("a"), &turn("b")].concat()
    }

    fn elided(keep: Keep) -> Vec<Message> {
        elide(&Transcript::of(conversation()).unwrap(), keep, &[]).unwrap().messages().unwrap()
    }

    #[test]
    fn eliding_keeps_the_words_the_calls_and_what_the_model_has_not_seen() {
        let mut expected = conversation();
        expected[2] = Message::Tool { call: "a".into(), text: ELIDED.into(), images: Vec::new() };
        assert_eq!(elided(Keep { old: 1, unseen: 2_000 }), expected);
    }

    #[test]
    fn unseen_output_that_is_too_much_is_cut_and_nothing_before_it_need_change() {
        let messages = elided(Keep { old: u64::MAX, unseen: 200 });
        assert_eq!(messages[..4], conversation()[..4]);
        assert!((100..300).contains(&messages[4].size().likely), "{:?}", messages[4]);
    }
}
