//! The first pass: drops tool output, and keeps every word and call.

use px_proto::Result;

use crate::condense::cap;
use crate::prompt::{Message, Transcript};

/// Shorter results than this are kept: the notice would save next to nothing.
const WORTH_ELIDING: u64 = 60;
const ELIDED: &str = "[px: old output elided; run it again if you need it]";
const CUT: &str = "[px: cut to fit the context window; ask for less at a time]";

/// Tokens of tool output to keep.
#[derive(Clone, Copy)]
pub struct Keep {
    /// Of the newest results that the model has seen, less what the unseen ones take.
    pub old: u64,
    /// Of the results of the last reply, which share it in proportion.
    pub unseen: u64,
}

pub fn elide(transcript: &Transcript, keep: Keep) -> Result<Transcript> {
    let mut messages = transcript.messages()?;
    let seen = last_reply(&messages);
    let (old, unseen) = messages.split_at_mut(seen);

    let unseen_size: u64 = results(unseen).map(|(size, ..)| size).sum();
    if unseen_size > keep.unseen {
        for (_, text, images) in results(unseen) {
            let share = text.len() as u64 * keep.unseen / unseen_size;
            *text = format!("{}\n{CUT}", cap(text, share as usize));
            images.clear();
        }
    }
    let mut kept = unseen_size.min(keep.unseen);
    for (size, text, images) in results(old).rev() {
        kept += size;
        if kept > keep.old {
            *text = ELIDED.into();
            images.clear();
        }
    }
    Transcript::of(messages)
}

/// The index of the model's last message, or the length if it has none.
pub fn last_reply(messages: &[Message]) -> usize {
    messages.iter().rposition(|message| matches!(message, Message::Assistant { .. })).unwrap_or(messages.len())
}

/// The size, text and images of each result that is worth shortening.
fn results(messages: &mut [Message]) -> impl DoubleEndedIterator<Item = (u64, &mut String, &mut Vec<String>)> {
    messages.iter_mut().filter_map(|message| match (message.size().likely, message) {
        (size, Message::Tool { text, images, .. }) if size > WORTH_ELIDING => Some((size, text, images)),
        _ => None,
    })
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
        elide(&Transcript::of(conversation()).unwrap(), keep).unwrap().messages().unwrap()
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
