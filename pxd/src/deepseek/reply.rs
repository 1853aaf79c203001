//! What the model said, and the ways in which that can be unusable.

use std::fmt;

use serde_json::Value;

use super::markup::leaks_into_words;
use crate::prompt::{Reasoning, ToolCall};
use px_base::secrets::Secrets;

/// This many bytes of repetition show a loop in a reply that ran into its output cap.
const SHORT_LOOP: usize = 1024;
/// This many show one in a reply that is still coming.
pub(super) const LONG_LOOP: usize = 16 << 10;
const MIN_REPEATS: usize = 4;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reply {
    pub content: String,
    pub reasoning: Reasoning,
    pub calls: Vec<ToolCall>,
    /// It ran into `max_tokens`, or px hung up on it.
    pub truncated: bool,
}

/// Why a reply must not be acted on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    Empty,
    /// It reached the output limit with nothing but reasoning.
    EndlessReasoning,
    LeakedMarkup,
    /// It reached the output limit inside a call.
    CutArguments,
    BrokenArguments,
    Repetition,
}

impl Reply {
    pub fn flaw(&self) -> Option<Flaw> {
        if self.truncated && self.is_repeating() {
            Some(Flaw::Repetition)
        } else if !self.calls.iter().all(ToolCall::is_whole) {
            Some(if self.truncated { Flaw::CutArguments } else { Flaw::BrokenArguments })
        } else if self.leaks_markup() {
            Some(Flaw::LeakedMarkup)
        } else if self.calls.is_empty() && self.content.trim().is_empty() {
            Some(if self.truncated { Flaw::EndlessReasoning } else { Flaw::Empty })
        } else {
            None
        }
    }

    pub fn lacks_reasoning(&self) -> bool {
        self.reasoning.text.is_empty() && self.reasoning.details.is_empty()
    }

    /// The model is never sent a secret, but can work one out, as from its base64.
    pub(super) fn masked(mut self, secrets: &Secrets) -> Self {
        let arguments = self.calls.iter_mut().map(|call| &mut call.arguments);
        let details = self.reasoning.details.iter_mut().filter_map(Value::as_object_mut).flat_map(|it| it.values_mut());
        let details = details.filter_map(|value| if let Value::String(text) = value { Some(text) } else { None });
        for text in arguments.chain(details).chain([&mut self.content, &mut self.reasoning.text]) {
            *text = secrets.mask_known(text).into();
        }
        self
    }

    fn is_repeating(&self) -> bool {
        let arguments = self.calls.last().map(|call| &call.arguments);
        let last = arguments.unwrap_or(if self.content.is_empty() { &self.reasoning.text } else { &self.content });
        ends_in_loop(last, SHORT_LOOP) || ends_in_loop(last, LONG_LOOP)
    }

    /// Markup in the reasoning is harmless when the calls were then made properly.
    fn leaks_markup(&self) -> bool {
        let no_calls = self.calls.is_empty();
        leaks_into_words(&self.content) || (no_calls && leaks_into_words(&self.reasoning.text))
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Empty => "the reply was empty",
            Self::LeakedMarkup => "the reply had tool-call markup as text",
            Self::EndlessReasoning => "the reasoning ran to the output limit",
            Self::CutArguments => "a tool call ran past the output limit",
            Self::BrokenArguments => "a tool call's arguments were not JSON",
            Self::Repetition => "the reply kept repeating itself",
        })
    }
}

/// Whether the last `window` bytes of `text` are one passage, over and over.
pub(super) fn ends_in_loop(text: &str, window: usize) -> bool {
    let Some(start) = text.len().checked_sub(window) else { return false };
    let tail = &text.as_bytes()[start..];
    (1..=window / MIN_REPEATS).any(|period| tail[period..] == tail[..window - period])
}
