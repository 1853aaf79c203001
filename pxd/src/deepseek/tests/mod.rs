mod flaws;
mod http;
mod parsing;
mod tls;

use serde_json::{Value, json};

use super::stream::Stream;
use super::*;
use crate::prompt::ToolCall;

const DONE: &str = "data: [DONE]\n\n";

fn event(chunk: Value) -> String {
    format!("data: {chunk}\n\n")
}

fn delta(delta: Value) -> String {
    event(json!({"choices": [{"delta": delta}]}))
}

fn text(content: &str) -> String {
    delta(json!({"content": content}))
}

/// The last chunk and `[DONE]`.
fn ending(reason: &str) -> String {
    let usage = json!({"prompt_tokens": 300, "prompt_cache_hit_tokens": 256, "completion_tokens": 7});
    event(json!({"model": "m", "system_fingerprint": "fp", "choices": [{"finish_reason": reason}], "usage": usage}))
        + DONE
}

fn call(id: &str, name: &str, arguments: &str) -> ToolCall {
    ToolCall { id: id.into(), name: name.into(), arguments: arguments.into() }
}
