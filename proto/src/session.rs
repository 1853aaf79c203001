use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Action, Band, Diffstat, Error, Group, Merge, Money, NextStep, Proof, Tokens, params, results, words};

/// Names a session. As a parameter, any unique beginning of an id will do.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct SessionId(String);

impl SessionId {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl<T: Into<String>> From<T> for SessionId {
    fn from(id: T) -> Self {
        Self(id.into())
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Milliseconds since the Unix epoch.
pub type UnixMillis = i64;

words! {
    /// What a session is waiting for.
    #[non_exhaustive]
    WaitCause {
        Slot = "slot",
        After = "after",
        OffPeak = "off_peak",
        Key = "key",
        Cache = "cache",
        Outage = "outage",
        Answer = "answer",
        #[default]
        #[serde(other)]
        Other = "other",
    }
}

impl WaitCause {
    /// Whether the wait will not end until a person does something.
    pub fn needs_a_person(self) -> bool {
        matches!(self, Self::Answer | Self::Key | Self::Cache)
    }
}

impl Session {
    /// Whether it ended before its first turn, with an error and no verdict.
    pub fn is_refused(&self) -> bool {
        self.kind != Kind::Chat && self.verdict.is_none() && self.error.is_some()
    }
}

results! {
    pub struct Session {
        pub id: SessionId,
        pub kind: Kind,
        pub state: State,
        pub verdict: Option<Verdict>,
        /// Why it `stopped`: `blocked`, `answered`, `budget`, `turns`, `cancelled`, `storm`, `provider`, `cache`,
        /// `context`, `storage` or a word still to come. For another verdict, a word for the rule that gave it.
        pub reason: Option<String>,
        /// This and the next three take `merge` into account where that is filled in.
        pub group: Group,
        /// Why it is in that group, in words: what it waits for or asks, or what is wrong with its result.
        pub explanation: Option<String>,
        pub actions: Vec<Action>,
        pub next: Option<NextStep>,
        /// Whether the merge queue tries it when it is not named, as for `pxctl apply --all`.
        pub applies_with_all: bool,
        pub summary: String,
        /// What a person should know about the verdict, a sentence each.
        pub notes: Vec<String>,
        /// What ended it. With no verdict, the run was refused and paid for no turn.
        pub error: Option<Error>,
        /// The first line of the first prompt.
        pub title: String,
        /// The root of the user's checkout.
        pub repo: PathBuf,
        pub branch: Option<String>,
        /// Null when the session works in place, or its worktree is gone.
        pub worktree: Option<PathBuf>,
        pub lane: Lane,
        pub mode: Mode,
        pub goal: Option<String>,
        pub turns: u32,
        /// The priced calls, with those of consults, a planner and other attempts.
        pub usd: Money,
        pub unpriced_calls: u64,
        pub tokens: Tokens,
        pub budget: Money,
        /// The price band at this moment.
        pub band: Band,
        pub tests: Tests,
        pub diffstat: Diffstat,
        /// Why it is `queued` or `waiting`.
        pub waiting: Option<Waiting>,
        /// What it needs `session.answer` for.
        pub question: Option<Question>,
        /// The job that this planner, test writer or attempt works for.
        pub parent: Option<SessionId>,
        /// A goal's steps, in the order of its plan. Empty for any other session.
        pub steps: Vec<crate::GoalStep>,
        /// The goal that this session is a step of, or that it works for a step of.
        pub step_of: Option<SessionId>,
        /// The job that it was started `after`, until it is rebased away from that one.
        pub after: Option<After>,
        /// The attempts of a best-of job. A job that was retried is its own first attempt.
        pub attempts: Vec<SessionId>,
        /// How each of those has done.
        pub attempt_results: Vec<AttemptResult>,
        /// Whether the result has been applied.
        pub applied: bool,
        pub discarded: bool,
        /// The ref that keeps the work of a discarded session.
        pub saved_as: Option<String>,
        /// Whether its conversation was deleted for its age.
        pub pruned: bool,
        /// The branch that px applied it to.
        pub applied_to: Option<String>,
        /// What the tests show about the change. Null until it is judged.
        pub proof: Option<Proof>,
        /// Whether a result that is not applied would merge. Only `session.get`, and `session.list` with `merges`, look.
        pub merge: Option<Merge>,
        /// The address of its pull request.
        pub pull_request: Option<String>,
        pub created_at: UnixMillis,
        pub updated_at: UnixMillis,
        /// The number of its latest event.
        pub last_seq: u64,
    }

    /// A job's leader. The job lands only once its leader has.
    pub struct After {
        pub id: SessionId,
        /// Whether the leader's result has been applied.
        pub applied: bool,
        /// Whether that result has changed since this job started from it. A rebase moves the job onto the new one.
        pub stale: bool,
    }

    pub struct AttemptResult {
        pub id: SessionId,
        pub lane: Lane,
        pub verdict: Option<Verdict>,
        pub reason: Option<String>,
        pub turns: u32,
        pub usd: Money,
        /// Whether its result is the job's.
        pub stands: bool,
    }

    /// Names of tests, by what the change did to them.
    pub struct Tests {
        pub fixed: Vec<String>,
        /// Those that passed before, or are new, and now fail.
        pub regressed: Vec<String>,
        /// Those that ran before, and are now gone or skipped.
        pub missing: Vec<String>,
        pub flaky: Vec<String>,
        pub still_failing: Vec<String>,
        /// The changed tests and test configuration that a `review` is about.
        pub changed: Vec<String>,
        /// True when px could see no more than the verify command's exit code.
        pub exit_code_only: bool,
    }

    pub struct Waiting {
        /// `slot`, `after`, `off_peak`, `key`, `cache`, `outage`, `answer` or a word still to come.
        #[schemars(with = "String")]
        pub cause: WaitCause,
        pub message: String,
        pub until: Option<UnixMillis>,
    }

    pub struct Question {
        pub id: String,
        pub kind: QuestionKind,
        pub text: String,
        /// The command, the arguments or the plan.
        pub detail: String,
        /// The tool call that it is about.
        pub call: Option<String>,
    }

    pub struct Sessions {
        /// Newest first.
        pub sessions: Vec<Session>,
    }

    pub struct Sent {
        pub session: Session,
        /// Watch from here to see what the message leads to.
        pub after_seq: u64,
    }

    pub struct Turns {
        pub turns: Vec<Turn>,
    }

    pub struct Turn {
        pub turn: u32,
        /// The user's words, when this turn was the first to see them.
        pub prompt: Option<String>,
        /// Checkpoints around its tools, when any of them could write.
        pub tree_before: Option<String>,
        pub tree_after: Option<String>,
        pub calls: Vec<ToolUse>,
    }

    pub struct ToolUse {
        pub name: String,
        pub title: String,
        pub ok: bool,
        pub at: UnixMillis,
        pub ms: u64,
    }

    pub struct Rewound {
        /// The turns that the session has afterwards.
        pub turns: u32,
        pub files: Vec<RestoredFile>,
        /// What is left as it is, and why.
        pub notes: Vec<String>,
        /// The prompt of an exchange that was taken back.
        pub prompt: Option<String>,
    }

    pub struct RestoredFile {
        pub path: String,
        pub action: Restore,
    }

    pub struct Compacted {
        /// Estimated prompt tokens.
        pub before: u64,
        pub after: u64,
        /// False when eliding old tool output was enough.
        pub summarised: bool,
    }

    pub struct LaneQuote {
        /// The cached prompt that another lane has to pay for again.
        pub lost_tokens: u64,
        pub usd: Option<Money>,
    }

    pub struct Remembered {
        pub file: PathBuf,
    }
}

params! {
    #[serde(default)]
    #[schemars(extend("required" = ["cwd"]))]
    pub struct StartParams {
        /// An absolute path in the repository.
        pub cwd: PathBuf,
        pub kind: Kind,
        /// A run needs one. A chat without one starts `idle`.
        pub task: Option<String>,
        /// Take the task from this issue on GitHub, and start from the remote's default branch.
        pub issue: Option<u64>,
        pub images: Vec<Image>,
        /// Gives a chat a worktree. A run always has one.
        pub worktree: bool,
        pub verify: Option<String>,
        /// Run no tests. The result is `review`, with the reason `unchecked`.
        pub no_verify: bool,
        pub lane: Option<Lane>,
        pub budget: Option<Money>,
        pub max_turns: Option<u32>,
        pub base: Option<String>,
        /// Start from the uncommitted work in the checkout.
        pub dirty: bool,
        pub plan_first: bool,
        /// The task is a plan, with a `##` heading for each step. The job is a goal, whose steps are its children.
        pub plan: bool,
        /// The task is a goal, which a planner splits into steps first. With `ask`, the summary is that plan.
        pub split: bool,
        /// Apply the result if it passes.
        pub apply: bool,
        pub allow_test_changes: bool,
        /// A pass that no test proves becomes `review`.
        pub require_proof: bool,
        /// Have a session of its own write failing tests first.
        pub test_first: bool,
        /// How many times to start afresh after `failed`, `partial` or getting stuck. Without a setting, 2 if `detach`.
        pub retries: Option<u32>,
        /// The task is a question. The session's kind is `plan`: it reads the checkout, and its summary is the answer.
        pub ask: bool,
        /// Nobody is watching: yield to sessions that are watched, and wait out what would stop those.
        pub detach: bool,
        pub off_peak: bool,
        /// Start from this job's branch, once it has passed.
        pub after: Option<SessionId>,
        pub best_of: Option<u32>,
        pub mcp_servers: BTreeMap<String, McpServer>,
    }

    pub struct Image {
        /// A PNG, JPEG, GIF or WebP file, in base64.
        pub data: String,
    }

    /// An MCP server: a `command` that speaks on stdio, or the `url` of one that speaks HTTP.
    #[serde(default)]
    pub struct McpServer {
        pub command: Option<String>,
        pub args: Vec<String>,
        pub env: BTreeMap<String, String>,
        pub url: Option<String>,
        pub headers: BTreeMap<String, String>,
    }

    pub struct IdParams {
        pub id: SessionId,
    }

    #[serde(default)]
    pub struct ListParams {
        /// Only the sessions of the repository that holds this path.
        pub cwd: Option<PathBuf>,
        pub kind: Option<Kind>,
        /// Include planners and the attempts of best-of jobs.
        pub children: bool,
        /// 100 unless given.
        pub limit: Option<u32>,
        pub verdict: Option<Verdict>,
        /// Look at the repositories too: fill in `merge`, and drop the verdicts of results that were edited since.
        pub merges: bool,
    }

    pub struct WatchParams {
        pub id: SessionId,
        /// Send the events numbered above this.
        #[serde(default)]
        pub after_seq: u64,
        /// Go on watching when the session comes to rest.
        #[serde(default)]
        pub keep_open: bool,
    }

    pub struct SendParams {
        pub id: SessionId,
        pub text: String,
        #[serde(default)]
        pub images: Vec<Image>,
        #[serde(default)]
        pub attachments: Vec<crate::Attachment>,
        /// The name of a skill to attach. `$ARGUMENTS` in it stands for `text`, less a leading `/NAME`.
        #[serde(default)]
        pub skill: Option<String>,
        /// What the session may spend from now on.
        #[serde(default)]
        pub budget: Option<Money>,
        #[serde(default)]
        pub max_turns: Option<u32>,
        /// Replaces the servers that the client gave before.
        #[serde(default)]
        pub mcp_servers: Option<BTreeMap<String, McpServer>>,
        /// For a session at rest: nobody will watch, so it queues like a job that was started with `detach`.
        #[serde(default)]
        pub detach: bool,
        /// From now on, let a result pass that depends on changed tests, also on those that `test_first` wrote.
        #[serde(default)]
        pub allow_test_changes: bool,
    }

    pub struct AnswerParams {
        pub id: SessionId,
        pub question: String,
        pub answer: Answer,
    }

    pub struct SetModeParams {
        pub id: SessionId,
        pub mode: Mode,
    }

    pub struct SetGoalParams {
        pub id: SessionId,
        /// Null clears it. Setting one does not start work: `session.send` does.
        #[serde(default)]
        pub goal: Option<String>,
    }

    pub struct SetLaneParams {
        pub id: SessionId,
        pub lane: Lane,
        /// Only quote the price.
        #[serde(default)]
        pub dry_run: bool,
    }

    pub struct RememberParams {
        pub id: SessionId,
        pub text: String,
        /// For all of the user's projects, not only this one.
        #[serde(default)]
        pub everywhere: bool,
    }

    pub struct CompactParams {
        pub id: SessionId,
        /// What the summary should take care to keep. With this, there is always a summary.
        #[serde(default)]
        pub focus: Option<String>,
    }

    /// Give one of `turn`, `exchanges` and `undo`.
    pub struct RewindParams {
        pub id: SessionId,
        /// Return to just before this reply.
        #[serde(default)]
        pub turn: Option<u32>,
        /// Take back this many of the user's latest prompts, with all that answered them.
        #[serde(default)]
        pub exchanges: Option<u32>,
        #[serde(default)]
        pub undo: bool,
        /// Only say what would happen.
        #[serde(default)]
        pub dry_run: bool,
    }

    pub struct ForkParams {
        pub id: SessionId,
        /// Start just before this reply, and not at the end.
        #[serde(default)]
        pub turn: Option<u32>,
    }
}

words! {
    Kind {
        /// Works until `finish`, and ends with a verdict.
        #[default]
        Run = "run",
        /// Rests after each exchange.
        Chat = "chat",
        /// Only reads, to write the plan for a run or to answer a question.
        Plan = "plan",
    }
}

words! {
    State {
        #[default]
        Queued = "queued",
        Running = "running",
        Waiting = "waiting",
        Idle = "idle",
        Ended = "ended",
    }
}

impl State {
    /// True when nothing more happens until someone sends a message.
    pub fn at_rest(self) -> bool {
        matches!(self, Self::Idle | Self::Ended)
    }
}

words! {
    Verdict {
        #[default]
        Stopped = "stopped",
        Failed = "failed",
        Review = "review",
        Partial = "partial",
        Passed = "passed",
    }
}

impl Verdict {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed => 1,
            Self::Partial => 3,
            Self::Stopped => 4,
            Self::Review => 5,
        }
    }
}

words! {
    /// A model with its thinking settings. Each lane has a cache of its own. `shell` is `think` with only a shell.
    Lane {
        #[default]
        Fast = "fast",
        Think = "think",
        Max = "max",
        Pro = "pro",
        Shell = "shell",
    }
}

words! {
    Mode {
        #[default]
        Edit = "edit",
        /// Writes are refused and commands run read-only.
        Plan = "plan",
    }
}

words! {
    QuestionKind {
        /// May this call leave the sandbox?
        #[default]
        Permission = "permission",
        /// Should this plan be carried out?
        Plan = "plan",
    }
}

words! {
    Answer {
        #[default]
        No = "no",
        Yes = "yes",
        /// Yes, and for these same arguments in this repository from now on.
        Always = "always",
    }
}

words! {
    Restore {
        #[default]
        Restored = "restored",
        Removed = "removed",
        /// Restored around edits that px did not make.
        Merged = "merged",
        /// Left alone, because edits that px did not make are in the way.
        Kept = "kept",
    }
}
