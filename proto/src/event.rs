use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Answer, Band, Compacted, ExcessMiss, Mode, Money, Purpose, Question, Session, SessionId, State, Tests, Tokens,
    UnixMillis, Verdict, Waiting, results, words,
};

/// The method of the notifications that `session.watch` leads to. Their `params` is a [`Logged`].
pub const EVENT_METHOD: &str = "session.event";

/// An event in a session's log. They are numbered from 1, with no gaps.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Logged {
    pub id: SessionId,
    pub seq: u64,
    pub at: UnixMillis,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The user said this.
    Prompt {
        text: String,
        /// px wrote it in the user's place, as when a rebase needs the model.
        #[serde(default)]
        by_px: bool,
    },
    /// The last `count` prompts were taken back before the model saw them.
    Withdrawn {
        count: u32,
    },
    /// The session is now queued, running or waiting.
    State {
        state: State,
        waiting: Option<Waiting>,
    },
    /// px is busy with something other than the model, such as `setup`, `baseline` or `verify`.
    Phase {
        name: String,
        detail: String,
    },
    /// The model is being asked for this reply.
    Turn {
        turn: u32,
    },
    /// The next piece of the reply.
    Text {
        text: String,
    },
    /// The next piece of the model's reasoning.
    Thought {
        text: String,
    },
    /// The reply so far is void, and is being asked for again.
    Retry {
        attempt: u32,
        cause: String,
        delay_ms: u64,
    },
    Usage(Usage),
    ToolStarted(ToolStarted),
    /// The last lines that a running command has printed. They replace those before.
    Output {
        text: String,
    },
    ToolEnded(ToolEnded),
    Todos {
        todos: Vec<Todo>,
    },
    Mode {
        mode: Mode,
    },
    Goal {
        goal: Option<String>,
    },
    Question {
        question: Question,
    },
    Answered {
        question: String,
        answer: Answer,
    },
    /// The tests' word on one `finish`. The run goes on if it has attempts left.
    Verified {
        verdict: Verdict,
        tests: Tests,
    },
    Compacted(Compacted),
    /// Every turn after the first `turns` was taken back, or an undo brought them back.
    Rewound {
        turns: u32,
    },
    Notice {
        text: String,
        hint: Option<String>,
    },
    /// The run or the exchange is over.
    Rested {
        session: Box<Session>,
    },
    /// The last event of a watch. It is not in the log, and repeats the number of the one before.
    End {
        session: Box<Session>,
    },
    /// An event from a later release.
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

results! {
    /// What one request to the model came to.
    pub struct Usage {
        pub turn: u32,
        pub purpose: Purpose,
        /// Null when the endpoint did not say.
        pub tokens: Option<Tokens>,
        pub usd: Option<Money>,
        pub band: Band,
        pub excess_miss: Option<ExcessMiss>,
        pub session_tokens: Tokens,
        pub session_usd: Money,
        /// The context window of the session's model, in tokens.
        pub window: u64,
    }

    pub struct ToolStarted {
        pub call: String,
        pub name: String,
        pub kind: ToolKind,
        /// Its main argument in one line: a path, a pattern or a command.
        pub title: String,
        /// The absolute path of the file that it is about.
        pub path: Option<PathBuf>,
        pub line: Option<u32>,
    }

    pub struct ToolEnded {
        pub call: String,
        pub ok: bool,
        /// A few words for a person, such as `exit 1` or `+3 -1`.
        pub note: String,
        /// The beginning of what the model was told.
        pub output: String,
        pub change: Option<FileChange>,
        pub ms: u64,
    }

    pub struct FileChange {
        pub path: PathBuf,
        /// Unified hunks, without file headers. Long ones are cut.
        pub diff: String,
        /// The changed lines with some around them. Null for a new file.
        pub old_text: Option<String>,
        pub new_text: String,
    }

    pub struct Todo {
        pub text: String,
        pub status: TodoStatus,
    }
}

words! {
    #[non_exhaustive]
    ToolKind {
        Read = "read",
        Search = "search",
        Edit = "edit",
        Execute = "execute",
        Think = "think",
        #[default]
        #[serde(other)]
        Other = "other",
    }
}

words! {
    TodoStatus {
        #[default]
        Pending = "pending",
        Doing = "doing",
        Done = "done",
    }
}
