//! A chunk of a completion, as any of the known servers writes it. Every field may be absent or null.

use px_proto::Money;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::Usage;

#[derive(Deserialize)]
pub(super) struct Chunk {
    pub model: Option<String>,
    pub system_fingerprint: Option<String>,
    pub choices: Option<Vec<Choice>>,
    usage: Option<Value>,
    error: Option<IgnoredAny>,
    object: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Choice {
    pub delta: Option<Message>,
    /// In place of `delta`, from a server that does not stream.
    pub message: Option<Message>,
    pub finish_reason: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Message {
    pub content: Option<String>,
    pub reasoning_content: Option<String>,
    /// The same at vLLM, Ollama and OpenRouter. Some versions send both.
    pub reasoning: Option<String>,
    pub reasoning_details: Option<Vec<Value>>,
    pub tool_calls: Option<Vec<CallPiece>>,
}

#[derive(Deserialize)]
pub(super) struct CallPiece {
    pub index: Option<i64>,
    pub id: Option<String>,
    pub function: Option<Function>,
}

#[derive(Default, Deserialize)]
pub(super) struct Function {
    pub name: Option<String>,
    /// A piece of JSON text, or from some servers the whole object.
    pub arguments: Option<Value>,
}

impl Chunk {
    pub fn is_error(&self) -> bool {
        self.error.is_some() || self.object.as_deref() == Some("error")
    }

    pub fn usage(&self) -> Option<Usage> {
        let usage = self.usage.as_ref()?;
        // No request has billions of tokens, and sums of such counts must not overflow.
        let count = |pointer: &str| usage.pointer(pointer)?.as_u64().filter(|&count| count <= u32::MAX.into());
        let (hit, miss) = (count("/prompt_cache_hit_tokens"), count("/prompt_cache_miss_tokens"));
        let prompt = count("/prompt_tokens").or_else(|| Some(hit? + miss?))?;
        let hit = hit.or_else(|| count("/prompt_tokens_details/cached_tokens")).or_else(|| prompt.checked_sub(miss?));
        Some(Usage {
            prompt,
            hit: hit.map(|hit| hit.min(prompt)),
            output: count("/completion_tokens")?,
            reasoning: count("/completion_tokens_details/reasoning_tokens").or_else(|| count("/reasoning_tokens")),
            charge: charge(usage),
        })
    }
}

/// With the user's own key for the provider, OpenRouter's `cost` is only its fee.
fn charge(usage: &Value) -> Option<Money> {
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| usage["is_byok"] == true);
    let dollars = usage["cost"].as_f64()? + upstream.unwrap_or(0.0);
    // No request costs this much, and sums of such charges must not overflow.
    Money::try_from(dollars).ok().filter(|_| dollars < 1e6)
}
