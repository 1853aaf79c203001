//! Builds an attempt from the bytes of a 200 response. It does no I/O and knows no clock.

use super::calls::Calls;
use super::reply::{LONG_LOOP, ends_in_loop};
use super::sse::Decoder;
use super::wire::{Chunk, Message};
use super::{Failure, Reply, Usage, details};
use crate::prompt::Reasoning;

/// Several times what the largest `max_tokens` can produce.
const MAX_REPLY_BYTES: usize = 8 << 20;
/// Each token of reasoning can come in a detail of its own, with its field names.
const MAX_DETAIL_BYTES: usize = 32 << 20;
const MAX_CALLS: usize = 1024;
const MAX_NAME_BYTES: usize = 200;
const LOOP_CHECK_BYTES: usize = 2048;

/// A piece of the reply, as it arrives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delta<'a> {
    Text(&'a str),
    Thought(&'a str),
}

/// What came of one request. One that failed may still have been counted.
#[derive(Debug, Clone, PartialEq)]
pub struct Attempt {
    pub usage: Option<Usage>,
    /// The model that the server says it used.
    pub model: Option<String>,
    pub fingerprint: Option<String>,
    pub reply: Result<Reply, Failure>,
}

type OnDelta<'a> = &'a mut (dyn FnMut(Delta<'_>) + Send);

#[derive(Default)]
pub(super) struct Stream {
    decoder: Decoder,
    content: String,
    reasoning: Reasoning,
    calls: Calls,
    finish_reason: Option<String>,
    usage: Option<Usage>,
    model: Option<String>,
    fingerprint: Option<String>,
    output_bytes: usize,
    detail_bytes: usize,
    looping: bool,
    done: bool,
}

impl Stream {
    pub fn push(&mut self, bytes: &[u8], on_delta: OnDelta) -> Result<(), Failure> {
        for data in self.decoder.push(bytes) {
            self.event(&data, on_delta)?;
        }
        if self.decoder.is_overfull() { Err(too_large()) } else { Ok(()) }
    }

    /// The body has ended.
    pub fn close(&mut self, on_delta: OnDelta) -> Result<(), Failure> {
        // An event that was cut in half is no error of its own.
        if let Some(data) = self.decoder.close().filter(|data| data == b"[DONE]" || parse(data).is_ok()) {
            self.event(&data, on_delta)?;
        }
        let stray = self.decoder.take_stray();
        match parse(&stray) {
            _ if self.done => Ok(()),
            Ok(chunk) if chunk.is_error() => self.event(&stray, on_delta),
            Ok(chunk) if chunk.choices.is_some() && self.progress() == 0 => self.event(&stray, on_delta),
            _ if self.progress() == 0 && is_foreign(&stray) => Err(Failure::foreign(&stray)),
            _ => Err(Failure::interrupted("the model's reply was cut off")),
        }
    }

    /// Grows whenever the model has produced something.
    pub fn progress(&self) -> usize {
        self.output_bytes + self.detail_bytes + usize::from(self.finish_reason.is_some())
    }

    pub fn is_done(&self) -> bool {
        self.done
    }

    /// Whether the text has been repeating itself for a long while, and still is.
    pub fn is_looping(&self) -> bool {
        self.looping && self.finish_reason.is_none()
    }

    /// `received` says how reading ended.
    pub fn into_attempt(self, received: Result<(), Failure>) -> Attempt {
        let abandoned = received.is_err() && self.is_looping();
        let reply = match (received, self.finish_reason.as_deref()) {
            (Err(failure), _) if !abandoned => Err(failure),
            (_, Some("content_filter")) => Err(Failure::filtered().billed(true)),
            (_, Some(reason @ ("insufficient_system_resource" | "aborted" | "abort" | "error"))) => {
                Err(Failure::interrupted("the service gave up on the reply").detail(format!("finish_reason: {reason}")))
            }
            (_, reason) => {
                let truncated = abandoned || reason == Some("length");
                let calls = self.calls.finish(truncated);
                Ok(Reply { content: self.content, reasoning: self.reasoning, calls, truncated })
            }
        };
        Attempt { usage: self.usage, model: self.model, fingerprint: self.fingerprint, reply }
    }

    fn event(&mut self, data: &[u8], on_delta: OnDelta) -> Result<(), Failure> {
        self.done |= data == b"[DONE]";
        if self.done {
            return Ok(());
        }
        // Skipping a bad chunk could drop a piece from the middle of a file that the model is writing.
        let chunk = parse(data).map_err(|error| Failure::interrupted("the model's reply is garbled").detail(error))?;
        self.usage = chunk.usage().or(self.usage);
        if chunk.is_error() {
            return Err(Failure::answered(None, data).billed(self.progress() > 0 || self.usage.is_some()));
        }
        let is_name = |name: &String| (1..=MAX_NAME_BYTES).contains(&name.len());
        self.model = chunk.model.filter(is_name).or(self.model.take());
        self.fingerprint = chunk.system_fingerprint.filter(is_name).or(self.fingerprint.take());
        if let Some(choice) = chunk.choices.into_iter().flatten().next() {
            if let Some(message) = choice.delta.or(choice.message) {
                self.append(message, on_delta);
            }
            self.finish_reason = choice.finish_reason.filter(is_name).or(self.finish_reason.take());
        }
        let is_too_long = self.output_bytes > MAX_REPLY_BYTES || self.detail_bytes > MAX_DETAIL_BYTES;
        if is_too_long || self.calls.count() > MAX_CALLS { Err(too_large()) } else { Ok(()) }
    }

    fn append(&mut self, message: Message, on_delta: OnDelta) {
        let before = self.output_bytes;
        let said = |text: &String| !text.is_empty();
        self.reasoning.short_name |= message.reasoning.as_ref().is_some_and(said);
        for piece in message.reasoning_details.into_iter().flatten() {
            self.detail_bytes += piece.to_string().len();
            details::add(&mut self.reasoning.details, piece);
        }
        if let Some(thought) = message.reasoning_content.filter(said).or(message.reasoning.filter(said)) {
            on_delta(Delta::Thought(&thought));
            self.reasoning.text.push_str(&thought);
            self.output_bytes += thought.len();
        }
        if let Some(text) = message.content.filter(said) {
            on_delta(Delta::Text(&text));
            self.content.push_str(&text);
            self.output_bytes += text.len();
        }
        for piece in message.tool_calls.into_iter().flatten().take(MAX_CALLS + 1) {
            self.output_bytes += self.calls.add(piece);
        }
        if self.calls.count() > 0 {
            // Arguments are left to the output cap: a file may repeat itself for good reasons.
            self.looping = false;
        } else if before / LOOP_CHECK_BYTES != self.output_bytes / LOOP_CHECK_BYTES {
            let growing = if self.content.is_empty() { &self.reasoning.text } else { &self.content };
            self.looping = ends_in_loop(growing, LONG_LOOP);
        }
    }
}

fn parse(data: &[u8]) -> serde_json::Result<Chunk> {
    serde_json::from_str(&String::from_utf8_lossy(data))
}

/// Whether these lines are more than the first letters of an event that was cut.
fn is_foreign(stray: &[u8]) -> bool {
    !b"data:".starts_with(stray.trim_ascii())
}

fn too_large() -> Failure {
    Failure::interrupted("the endpoint sent more than any reply can hold")
}
