//! What the scripted model says, and how the server misbehaves while saying it.

use std::time::Duration;

use serde_json::{Value, json};

#[derive(Debug, Clone, Default)]
pub struct Reply {
    pub(crate) text: String,
    pub(crate) thought: Option<String>,
    pub(crate) calls: Vec<(String, Value)>,
    pub(crate) verbatim: Option<Value>,
    pub(crate) finish_reason: Option<String>,
    pub(crate) instead: Option<Instead>,
    pub(crate) retry_after: Option<u32>,
    pub(crate) delay: Duration,
    pub(crate) pace: Duration,
    pub(crate) ending: Ending,
}

/// An answer that the model has no part in, and that is not billed.
#[derive(Debug, Clone)]
pub(crate) enum Instead {
    Status(u16, String),
    Body(String),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Ending {
    #[default]
    Whole,
    /// The connection closes after this many events, and at the latest before the one with the usage.
    Cut(usize),
    /// The same, but it stays open.
    Stall(usize),
}

impl Reply {
    /// Words and no call. An empty text makes an empty reply.
    pub fn text(text: impl Into<String>) -> Self {
        Self::default().saying(text)
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self { calls: vec![(name.into(), arguments)], ..Self::default() }
    }

    pub fn read(path: &str) -> Self {
        Self::call("read_file", json!({"path": path}))
    }

    pub fn write(path: &str, content: &str) -> Self {
        Self::call("write_file", json!({"path": path, "content": content}))
    }

    pub fn replace(path: &str, old: &str, new: &str) -> Self {
        Self::call("edit_file", json!({"path": path, "old_string": old, "new_string": new}))
    }

    pub fn bash(command: &str) -> Self {
        Self::call("bash", json!({"command": command}))
    }

    pub fn finish() -> Self {
        Self::call("finish", json!({"summary": "Done."}))
    }

    /// Adds the calls of `other` to this reply.
    pub fn and(mut self, other: Self) -> Self {
        self.calls.extend(other.calls);
        self
    }

    pub fn saying(self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self }
    }

    /// The reasoning, if the request has thinking on.
    pub fn thinking(self, thought: impl Into<String>) -> Self {
        Self { thought: Some(thought.into()), ..self }
    }

    /// One `delta` as it stands, past the parser that would turn markup into calls.
    pub fn verbatim(delta: Value) -> Self {
        Self { verbatim: Some(delta), ..Self::default() }
    }

    /// A call whose arguments are exactly this text, JSON or not.
    pub fn raw_call(id: &str, name: &str, arguments: &str) -> Self {
        let call =
            json!({"index": 0, "id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
        Self::verbatim(json!({"tool_calls": [call]})).finish_reason("tool_calls")
    }

    pub fn finish_reason(self, reason: &str) -> Self {
        Self { finish_reason: Some(reason.into()), ..self }
    }

    pub fn status(status: u16, message: &str) -> Self {
        Self { instead: Some(Instead::Status(status, message.into())), ..Self::default() }
    }

    pub fn retry_after(self, seconds: u32) -> Self {
        Self { retry_after: Some(seconds), ..self }
    }

    /// A 200 with exactly this body.
    pub fn raw(body: impl Into<String>) -> Self {
        Self { instead: Some(Instead::Body(body.into())), ..Self::default() }
    }

    /// A 200 whose body is an error, as when a request has waited too long in the queue.
    pub fn late_error(message: &str) -> Self {
        Self::raw(format!(": keep-alive\n\n{}", error_body(message)))
    }

    /// Sends only keep-alive comments for this long first.
    pub fn delayed(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Waits this long between events.
    pub fn paced(self, pace: Duration) -> Self {
        Self { pace, ..self }
    }

    /// Closes the connection just before the last event.
    pub fn cut(self) -> Self {
        self.cut_after(usize::MAX)
    }

    pub fn cut_after(self, events: usize) -> Self {
        Self { ending: Ending::Cut(events), ..self }
    }

    /// Sends only keep-alive comments after this many events, until the client hangs up.
    pub fn stall_after(self, events: usize) -> Self {
        Self { ending: Ending::Stall(events), ..self }
    }

    /// Never answers.
    pub fn hang() -> Self {
        Self::default().stall_after(0)
    }
}

pub(crate) fn error_body(message: &str) -> String {
    json!({"error": {"message": message, "type": "error", "param": null, "code": "invalid_request_error"}}).to_string()
}
