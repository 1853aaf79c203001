//! What a record knows about the conversation. The messages themselves are in the store.

use px_base::ids::TreeId;
use px_base::text::one_line;
use px_proto::{Event, Todo};
use serde::{Deserialize, Serialize};

use super::ending::Ending;
use crate::prompt::{Model, Status};

/// A point in the conversation. Rewinding is going back to an earlier one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    pub model: Model,
    /// The hash of Zone A.
    pub prefix: String,
    /// The context window, if the endpoint has said that it is smaller than the settings do.
    pub window: Option<u64>,
    /// The number of the last message.
    pub head: Option<u32>,
    pub steps: u32,
    pub turns: u32,
    /// The transcript ends in a request that has no reply yet.
    pub asking: bool,
    /// A digest of the status as the model knows it.
    pub told: Status,
    /// What px has to tell the model once, in the next request.
    pub notes: Vec<String>,
    pub todos: Vec<Todo>,
    /// What the last `finish` found.
    pub verified: Option<String>,
    /// The commit subject that the model gave.
    pub subject: Option<String>,
    /// The summary of each result that is part of the change, oldest first.
    pub summaries: Vec<String>,
    /// A key for each finding and request that the model has heard at a `finish`.
    pub heard: Vec<String>,
}

/// A message of the user's, or one that px sends in their place.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Prompt {
    pub text: String,
    /// Each image is a data URL.
    pub images: Vec<String>,
    /// Files, output and skills, each in its tag. Unlike the text, they are given up at a compaction.
    pub attachments: Vec<String>,
    pub by_px: bool,
    /// What px tells the model before the text: a goal's plan, or what an earlier job did. It is no part of the task.
    pub briefing: Option<String>,
}

impl Prompt {
    pub fn by_px(text: String) -> Self {
        Self { text, by_px: true, ..Self::default() }
    }

    pub fn event(&self) -> Event {
        Event::Prompt { text: self.text.clone(), by_px: self.by_px }
    }

    /// Whether the message only asks for the work to be taken up again.
    pub fn only_says_go_on(&self) -> bool {
        let letters: String = self.text.chars().filter(|c| c.is_alphanumeric()).collect();
        let is_bare = self.images.is_empty() && self.attachments.is_empty();
        is_bare && ["goon", "continue", "tryagain", "retry", "继续"].contains(&letters.to_lowercase().as_str())
    }

    /// The title of a session that starts with this message.
    pub fn title(&self) -> String {
        one_line(&self.text, 120)
    }
}

/// Counters that start again when a session at rest is continued.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Exchange {
    /// How many calls of `finish` did not pass.
    pub finishes: u32,
    /// How many passed, and were answered with advice.
    pub advised: u32,
    /// The last pass that did not end the work.
    pub pass: Option<Ending>,
    /// The last `review` that did not end the work.
    pub review: Option<Ending>,
    /// The last `failed` or `partial` that did not end the work.
    pub red: Option<Ending>,
    /// The files that a second opinion was last asked about.
    pub opinion_on: Option<TreeId>,
    /// Whether the model has heard an objection from a second opinion.
    pub objected: bool,
    /// How many replies in a row called no tool.
    pub idle_replies: u32,
    /// How many prompts in a row missed the cache entirely, for no reason on px's side.
    pub full_misses: u32,
    /// The calls that may have had an effect, and so must not run again after a crash.
    pub started: Vec<String>,
}

/// All that a rewind changes in a record.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Position {
    pub cursor: Cursor,
    pub inbox: Vec<Prompt>,
    pub ending: Option<Ending>,
}

/// What it takes to reverse the last rewind.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Undo {
    pub position: Position,
    /// The files before and after the rewind.
    pub trees: (TreeId, TreeId),
}
