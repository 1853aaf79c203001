//! A chat request as the server saw it, and what became of it.

use std::sync::OnceLock;
use std::time::Instant;

use deepseek_recipe::request::ConversationRequest;
use deepseek_recipe_core::messages::InputMessage;
use serde_json::{Value, json};

use crate::{Hits, Reply};

/// Of one that could not be read, only the first four fields are filled in.
pub struct Request {
    pub body: String,
    pub key: Option<String>,
    /// The number of the TCP connection that it came on.
    pub connection: usize,
    pub arrived: Instant,
    pub model: String,
    pub thinking: bool,
    pub max_tokens: Option<u32>,
    /// The names of the tools.
    pub tools: Vec<String>,
    /// The text that the model would see.
    pub prompt: String,
    pub prompt_tokens: u64,
    /// The number of assistant messages.
    pub replies: usize,
    /// The tool results since the last assistant message.
    pub new_results: Vec<String>,
    /// The user messages since the last assistant message.
    pub new_words: Vec<String>,
    pub(crate) answer: OnceLock<Answer>,
}

#[derive(Debug, Clone)]
pub struct Answer {
    /// When the first event, or the error, went out.
    pub at: Instant,
    pub status: u16,
    pub error: Option<String>,
    /// Under both readings, whichever was reported.
    pub hits: Hits,
    /// What usage said, or would have said had the stream not been cut. All zero for an error.
    pub hit: u64,
    pub miss: u64,
    pub output: u64,
}

impl Request {
    /// False for a canary, a consult and a request for a summary.
    pub fn is_turn(&self) -> bool {
        !self.tools.is_empty() && !self.is_canary() && !self.is_compaction()
    }

    pub fn is_canary(&self) -> bool {
        self.max_tokens == Some(1)
    }

    pub fn is_opinion(&self) -> bool {
        self.tools.is_empty() && self.prompt.contains("You give a second opinion")
    }

    pub fn is_compaction(&self) -> bool {
        self.new_words.last().is_some_and(|words| words.starts_with("<compact>"))
    }

    pub fn extends(&self, earlier: &Self) -> bool {
        self.prompt.starts_with(&earlier.prompt)
    }

    /// None until the server has started to answer.
    pub fn answer(&self) -> Option<&Answer> {
        self.answer.get()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    /// The result of the last call of the last reply.
    #[track_caller]
    pub fn result(&self) -> &str {
        self.new_results.last().expect("the request brings no tool result")
    }

    /// Every tool result, oldest first.
    pub fn results(&self) -> Vec<String> {
        let body = self.json();
        let results = body["messages"].as_array().into_iter().flatten().filter(|message| message["role"] == "tool");
        let text = |content: &Value| match content.as_array() {
            Some(blocks) => blocks.iter().filter_map(|block| block["text"].as_str()).collect(),
            None => content.as_str().unwrap_or_default().to_owned(),
        };
        results.map(|message| text(&message["content"])).collect()
    }

    /// The anchors of the first and last line of `text`, from the newest result that shows it.
    #[track_caller]
    pub fn anchors(&self, text: &str) -> (String, String) {
        let wanted: Vec<_> = text.lines().collect();
        let found = self.results().iter().rev().find_map(|result| {
            let shown: Vec<_> = result.lines().filter_map(anchored).collect();
            let run = shown.windows(wanted.len()).find(|run| run.iter().map(|(_, line)| line).eq(&wanted))?;
            Some((run.first()?.0.to_owned(), run.last()?.0.to_owned()))
        });
        found.unwrap_or_else(|| panic!("no tool result shows anchors for {text:?}"))
    }

    /// An `edit_lines` call that replaces the whole lines `old`, which the model must have been shown.
    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) -> Reply {
        let (from, to) = self.anchors(old);
        Reply::call("edit_lines", json!({"path": path, "from": from, "to": to, "new_text": new}))
    }

    pub(crate) fn new(body: String, key: Option<String>, connection: usize) -> Self {
        Self {
            body,
            key,
            connection,
            arrived: Instant::now(),
            model: String::new(),
            thinking: false,
            max_tokens: None,
            tools: Vec::new(),
            prompt: String::new(),
            prompt_tokens: 0,
            replies: 0,
            new_results: Vec::new(),
            new_words: Vec::new(),
            answer: OnceLock::new(),
        }
    }

    pub(crate) fn describe(&mut self, converted: &ConversationRequest) {
        let conversation = &converted.conversation;
        self.thinking = conversation.thinking_mode;
        self.max_tokens = converted.inference_options.max_tokens;
        self.tools = conversation.tools.iter().map(|tool| tool.name.clone()).collect();
        let is_reply = |message: &InputMessage| matches!(message, InputMessage::Assistant { .. });
        self.replies = conversation.messages.iter().filter(|message| is_reply(message)).count();
        for message in conversation.messages.rsplit(is_reply).next().unwrap_or_default() {
            match message {
                InputMessage::Tool { content, .. } => self.new_results.push(content.as_str().into()),
                InputMessage::User { content, .. } => self.new_words.push(content.as_str().into()),
                _ => {}
            }
        }
    }
}

/// Splits `12ab<TAB>text`.
fn anchored(line: &str) -> Option<(&str, &str)> {
    let (anchor, text) = line.split_once('\t')?;
    let letters = anchor.trim_start_matches(|c: char| c.is_ascii_digit());
    (anchor.len() > 2 && letters.len() == 2 && letters.bytes().all(|byte| byte.is_ascii_lowercase()))
        .then_some((anchor, text))
}

impl Answer {
    pub(crate) fn unbilled(status: u16, error: Option<String>) -> Self {
        Self { at: Instant::now(), status, error, hits: Hits::default(), hit: 0, miss: 0, output: 0 }
    }
}
