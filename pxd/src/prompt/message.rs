//! One message, to and from its bytes. The wire structs list their fields in sorted order.

use px_proto::{Context, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::estimate;

/// A generous guess: the service does not say what an image costs until it has billed it.
const IMAGE_TOKENS: u64 = 2_000;
const FRAMING_TOKENS: u64 = 8;
const CALL_FRAMING_TOKENS: u64 = 50;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Message {
    /// `images` are data URLs.
    User {
        text: String,
        images: Vec<String>,
    },
    Assistant {
        text: String,
        reasoning: Option<Reasoning>,
        calls: Vec<ToolCall>,
    },
    Tool {
        call: String,
        text: String,
        images: Vec<String>,
    },
}

/// A reply's reasoning, which goes back to a server in the form in which it came.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reasoning {
    pub text: String,
    /// The server calls it `reasoning`, and not `reasoning_content`. Ollama reads no other name.
    pub short_name: bool,
    /// OpenRouter's `reasoning_details`.
    pub details: Vec<Value>,
}

impl Reasoning {
    /// Whether it has parts that only the provider can read, which it wants back with the results of calls.
    pub fn is_signed(&self) -> bool {
        self.details.iter().any(|detail| detail["signature"].is_string() || detail["data"].is_string())
    }
}

impl From<&str> for Reasoning {
    fn from(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// Exactly as the model streamed them.
    pub arguments: String,
}

/// How large a message is to the model.
#[derive(Debug, Clone, Copy, Default)]
pub struct Size {
    pub likely: u64,
    /// No token is shorter than a byte.
    pub at_most: u64,
}

impl ToolCall {
    /// An id for a call that came with none, or with one that is taken.
    pub fn fresh_id() -> String {
        format!("call_{:016x}", fastrand::u64(..))
    }

    pub fn is_whole(&self) -> bool {
        !self.name.is_empty() && serde_json::from_str::<serde_json::Value>(&self.arguments).is_ok()
    }
}

impl Message {
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into(), images: Vec::new() }
    }

    pub fn size(&self) -> Size {
        Size { likely: self.measure(estimate::tokens), at_most: self.measure(|text| text.len() as u64) }
    }

    fn measure(&self, tokens: fn(&str) -> u64) -> u64 {
        let content = match self {
            Self::User { text, images } | Self::Tool { text, images, .. } => {
                tokens(text) + images.len() as u64 * IMAGE_TOKENS
            }
            Self::Assistant { text, reasoning, calls } => {
                let calls: u64 = calls.iter().map(|call| CALL_FRAMING_TOKENS + tokens(&call.arguments)).sum();
                tokens(text) + reasoning.as_ref().map_or(0, |reasoning| tokens(&reasoning.text)) + calls
            }
        };
        FRAMING_TOKENS + content
    }

    pub(super) fn encode(self) -> Result<String> {
        let wire = match self {
            Self::User { text, images } => Wire::new(Role::User, text, images),
            Self::Tool { call, text, images } => {
                Wire { tool_call_id: Some(call), ..Wire::new(Role::Tool, text, images) }
            }
            Self::Assistant { text, reasoning, calls } => {
                let mut wire = Wire::new(Role::Assistant, text, Vec::new());
                wire.tool_calls = calls.into_iter().map(WireCall::from).collect();
                if let Some(Reasoning { text, short_name, details }) = reasoning {
                    wire.reasoning = short_name.then(|| text.clone());
                    // A gateway may pass the message on to DeepSeek, which insists on this name.
                    wire.reasoning_content = Some(text);
                    wire.reasoning_details = details;
                }
                wire
            }
        };
        serde_json::to_string(&wire).context(ErrorKind::Other, "cannot encode a message")
    }

    pub(super) fn decode(bytes: &str) -> Result<Self> {
        let wire: Wire = serde_json::from_str(bytes).context(ErrorKind::Storage, "a stored message is damaged")?;
        let (text, images) = wire.content.split();
        Ok(match wire.role {
            Role::User => Self::User { text, images },
            Role::Tool => Self::Tool { call: wire.tool_call_id.unwrap_or_default(), text, images },
            Role::Assistant => {
                let call =
                    |WireCall { function, id, .. }| ToolCall { id, name: function.name, arguments: function.arguments };
                let calls = wire.tool_calls.into_iter().map(call).collect();
                let short_name = wire.reasoning.is_some();
                let details = wire.reasoning_details;
                let reasoning = wire.reasoning_content.map(|text| Reasoning { text, short_name, details });
                Self::Assistant { text, reasoning, calls }
            }
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Wire {
    content: Content,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<Value>,
    role: Role,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<WireCall>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    User,
    Assistant,
    Tool,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Blocks(Vec<Block>),
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Block {
    Text { text: String, r#type: String },
    Image { image_url: Url, r#type: String },
}

#[derive(Serialize, Deserialize)]
struct Url {
    url: String,
}

#[derive(Serialize, Deserialize)]
struct WireCall {
    function: Function,
    id: String,
    r#type: String,
}

#[derive(Serialize, Deserialize)]
struct Function {
    arguments: String,
    name: String,
}

impl Wire {
    fn new(role: Role, text: String, images: Vec<String>) -> Self {
        let content = if images.is_empty() {
            Content::Text(text)
        } else {
            let images =
                images.into_iter().map(|url| Block::Image { image_url: Url { url }, r#type: "image_url".into() });
            Content::Blocks([Block::Text { text, r#type: "text".into() }].into_iter().chain(images).collect())
        };
        Self {
            content,
            reasoning: None,
            reasoning_content: None,
            reasoning_details: Vec::new(),
            role,
            tool_call_id: None,
            tool_calls: Vec::new(),
        }
    }
}

impl Content {
    fn split(self) -> (String, Vec<String>) {
        let blocks = match self {
            Self::Text(text) => return (text, Vec::new()),
            Self::Blocks(blocks) => blocks,
        };
        let (mut all_text, mut images) = (String::new(), Vec::new());
        for block in blocks {
            match block {
                Block::Text { text, .. } => all_text += &text,
                Block::Image { image_url, .. } => images.push(image_url.url),
            }
        }
        (all_text, images)
    }
}

impl From<ToolCall> for WireCall {
    fn from(ToolCall { id, name, arguments }: ToolCall) -> Self {
        Self { function: Function { arguments, name }, id, r#type: "function".into() }
    }
}
