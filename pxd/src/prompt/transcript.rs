//! Zone B: bytes that can be added to, and never changed.

use std::collections::HashSet;
use std::ops::Range;

use px_proto::{Error, ErrorKind, Result};

use super::message::{Message, Size, ToolCall};

/// A conversation that the service will accept. One bad message would get every later request
/// refused too, so each is checked before it is appended.
#[derive(Debug, Clone, Default)]
pub struct Transcript {
    /// Each message with a comma before it.
    text: String,
    entries: Vec<Entry>,
    call_ids: HashSet<String>,
    unanswered: Vec<ToolCall>,
}

#[derive(Debug, Clone)]
struct Entry {
    range: Range<usize>,
    size: Size,
}

impl Transcript {
    pub fn of(messages: impl IntoIterator<Item = Message>) -> Result<Self> {
        let mut transcript = Self::default();
        for message in messages {
            transcript.push(message)?;
        }
        Ok(transcript)
    }

    /// Appends a message, and returns its bytes for storing.
    pub fn push(&mut self, message: Message) -> Result<String> {
        self.admit(&message)?;
        let size = message.size();
        let bytes = message.encode()?;
        self.append(&bytes, size);
        Ok(bytes)
    }

    /// Appends stored bytes as they are, whichever release wrote them.
    pub fn push_stored(&mut self, bytes: &str) -> Result<()> {
        let message = Message::decode(bytes)?;
        self.admit(&message)?;
        self.append(bytes, message.size());
        Ok(())
    }

    fn admit(&mut self, message: &Message) -> Result<()> {
        match message {
            Message::Tool { call, .. } if self.unanswered.first().is_some_and(|next| next.id == *call) => {
                self.unanswered.remove(0);
            }
            Message::Tool { .. } => return Err(invalid("a result does not answer the next call")),
            _ if !self.unanswered.is_empty() => return Err(invalid("a call has no result")),
            Message::User { .. } => {}
            Message::Assistant { text, calls, .. } => {
                if text.is_empty() && calls.is_empty() {
                    return Err(invalid("a reply is empty"));
                }
                let ids: HashSet<_> = calls.iter().map(|call| call.id.clone()).collect();
                if ids.len() < calls.len() || ids.contains("") || !ids.is_disjoint(&self.call_ids) {
                    return Err(invalid("a call's id is missing or repeated"));
                }
                if !calls.iter().all(ToolCall::is_whole) {
                    return Err(invalid("a call's arguments are not JSON"));
                }
                self.call_ids.extend(ids);
                self.unanswered.clone_from(calls);
            }
        }
        Ok(())
    }

    fn append(&mut self, bytes: &str, size: Size) {
        self.text.push(',');
        let start = self.text.len();
        self.text.push_str(bytes);
        self.entries.push(Entry { range: start..self.text.len(), size });
    }

    /// Gives a new id to each call whose own the service would refuse. The others keep theirs.
    pub fn make_ids_unique(&self, calls: &mut [ToolCall]) {
        let mut taken = HashSet::new();
        for call in calls {
            while call.id.is_empty() || self.call_ids.contains(&call.id) || !taken.insert(call.id.clone()) {
                call.id = ToolCall::fresh_id();
            }
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The calls of the last reply that still need their result, in order.
    pub fn unanswered(&self) -> &[ToolCall] {
        &self.unanswered
    }

    /// The size of the messages from number `from` on.
    pub fn size_from(&self, from: usize) -> Size {
        let add = |sum: Size, entry: &Entry| Size {
            likely: sum.likely + entry.size.likely,
            at_most: sum.at_most + entry.size.at_most,
        };
        self.entries.iter().skip(from).fold(Size::default(), add)
    }

    pub fn stored(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| &self.text[entry.range.clone()])
    }

    /// Copies of the messages, from which to build a new epoch.
    pub fn messages(&self) -> Result<Vec<Message>> {
        self.stored().map(Message::decode).collect()
    }

    pub(super) fn complete_text(&self) -> Result<&str> {
        if self.unanswered.is_empty() { Ok(&self.text) } else { Err(invalid("a call has no result")) }
    }
}

fn invalid(why: &str) -> Error {
    Error::new(ErrorKind::Other, "px nearly made the conversation invalid").detail(why).hint("please report this bug")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn any_message() -> impl Strategy<Value = Message> {
        let (id, text) = ("[a-f]?", "(?s).{0,6}");
        let arguments = prop_oneof![9 => Just(r#"{ "a":1}"#), 1 => Just(r#"{"a":"#)];
        let call = (id, arguments).prop_map(|(id, raw)| ToolCall { id, name: "bash".into(), arguments: raw.into() });
        let images = || prop::collection::vec(Just("data:,".to_string()), 0..2);
        prop_oneof![
            1 => (text, images()).prop_map(|(text, images)| Message::User { text, images }),
            2 => (text, prop::option::of(text), prop::collection::vec(call, 0..3))
                .prop_map(|(text, reasoning, calls)| Message::Assistant { text, reasoning: reasoning.as_deref().map(Into::into), calls }),
            6 => (id, text, images()).prop_map(|(call, text, images)| Message::Tool { call, text, images }),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(64) })]

        #[test]
        fn whatever_is_offered_it_only_grows_and_stays_valid(offered in prop::collection::vec(any_message(), 0..60)) {
            let (mut transcript, mut accepted) = (Transcript::default(), Vec::new());
            for message in offered {
                let before = transcript.text.clone();
                match transcript.push(message.clone()) {
                    Ok(_) => accepted.push(message),
                    Err(_) => prop_assert_eq!(&transcript.text, &before),
                }
                prop_assert!(transcript.text.starts_with(&before));
            }
            prop_assert_eq!(&transcript.messages().unwrap(), &accepted);

            let (mut owed, mut ids) = (Vec::new(), HashSet::new());
            for message in &accepted {
                match message {
                    Message::Tool { call, .. } => prop_assert_eq!(owed.pop(), Some(call)),
                    Message::User { .. } => prop_assert!(owed.is_empty()),
                    Message::Assistant { calls, .. } => {
                        prop_assert!(owed.is_empty() && calls.iter().all(|call| ids.insert(&call.id)));
                        owed = calls.iter().rev().map(|call| &call.id).collect();
                    }
                }
            }
            prop_assert_eq!(transcript.complete_text().is_ok(), owed.is_empty());

            let mut reloaded = Transcript::default();
            transcript.stored().try_for_each(|bytes| reloaded.push_stored(bytes)).unwrap();
            prop_assert_eq!(reloaded.text, transcript.text);
        }
    }
}
