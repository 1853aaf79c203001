//! Every method of the socket API, as a type.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::*;

/// A JSON-RPC method. Its parameters are the fields of `Params`, by name.
pub trait Method {
    const NAME: &'static str;
    const SUMMARY: &'static str;
    type Params: Serialize + DeserializeOwned + JsonSchema + Send + 'static;
    type Output: Serialize + DeserializeOwned + JsonSchema + Clone + Send + 'static;
}

pub(crate) trait Visitor {
    fn visit<M: Method>(&mut self);
}

macro_rules! methods {
    ($(#[doc = $summary:literal] $type:ident = $name:literal ($params:ty) -> $output:ty;)*) => {
        $(
            #[doc = $summary]
            #[derive(Debug)]
            pub enum $type {}

            impl Method for $type {
                const NAME: &'static str = $name;
                const SUMMARY: &'static str = $summary.trim_ascii();
                type Params = $params;
                type Output = $output;
            }
        )*

        pub const NAMES: &[&str] = &[$($name),*];

        pub(crate) fn visit_all(visitor: &mut impl Visitor) {
            $(visitor.visit::<$type>();)*
        }
    };
}

methods! {
    /// Returns the OpenRPC document for this API.
    RpcDiscover = "rpc.discover" (Nothing) -> serde_json::Value;

    /// Agrees on the protocol, and offers this connection's environment, key and endpoint.
    DaemonHello = "daemon.hello" (HelloParams) -> DaemonStatus;
    /// Describes the daemon.
    DaemonGetStatus = "daemon.status" (Nothing) -> DaemonStatus;
    /// Stops the daemon after answering. Unfinished runs go on when it next starts.
    DaemonStop = "daemon.stop" (StopParams) -> Nothing;
    /// Tries a key and keeps it in an owner-only file.
    DaemonLogin = "daemon.login" (LoginParams) -> LoggedIn;
    /// Checks the key, endpoint, canary, git, sandbox and disk.
    DaemonDoctor = "daemon.doctor" (DoctorParams) -> Checkup;

    /// Starts a run or a chat, and returns at once.
    SessionStart = "session.start" (StartParams) -> Session;
    /// Describes a session.
    SessionGet = "session.get" (IdParams) -> Session;
    /// Lists sessions, newest first.
    SessionList = "session.list" (ListParams) -> Sessions;
    /// Lists a session's turns with their prompts, tool calls and checkpoints.
    SessionTurns = "session.turns" (IdParams) -> Turns;
    /// Replays and follows a session's log as `session.event` notifications, up to an `end` event.
    SessionWatch = "session.watch" (WatchParams) -> Session;
    /// Ends this connection's watch of a session.
    SessionUnwatch = "session.unwatch" (IdParams) -> Nothing;
    /// Steers a working session between turns, or continues one that is at rest.
    SessionSend = "session.send" (SendParams) -> Sent;
    /// Takes back the messages that a session at rest stopped too soon to hear.
    SessionWithdraw = "session.withdraw" (IdParams) -> Withdrawn;
    /// Lists the skills that a message to the session can name.
    SessionSkills = "session.skills" (IdParams) -> Skills;
    /// Answers the session's question.
    SessionAnswer = "session.answer" (AnswerParams) -> Nothing;
    /// Stops the run or the exchange, and answers once the session is at rest.
    SessionCancel = "session.cancel" (IdParams) -> Session;
    /// Switches between editing and planning.
    SessionSetMode = "session.set_mode" (SetModeParams) -> Session;
    /// Sets or clears an objective that keeps a chat working until it is met.
    SessionSetGoal = "session.set_goal" (SetGoalParams) -> Session;
    /// Moves a session at rest to another lane, at the price of its cached prompt.
    SessionSetLane = "session.set_lane" (SetLaneParams) -> LaneQuote;
    /// Adds a note to the memory that later sessions start with.
    SessionRemember = "session.remember" (RememberParams) -> Remembered;
    /// Compacts the conversation of a session at rest.
    SessionCompact = "session.compact" (CompactParams) -> Compacted;
    /// Takes the files and conversation of a session at rest back to an earlier turn.
    SessionRewind = "session.rewind" (RewindParams) -> Rewound;
    /// Copies a session into an idle one with a worktree of its own.
    SessionFork = "session.fork" (ForkParams) -> Session;
    /// Moves a session at rest onto another commit and judges it there. It returns once the files have moved.
    SessionRebase = "session.rebase" (RebaseParams) -> Sent;

    /// Lists the worktrees that px keeps.
    WorktreeList = "worktree.list" (Nothing) -> Worktrees;
    /// Shows what a session changed.
    WorktreeDiff = "worktree.diff" (IdParams) -> Diff;
    /// Runs the verify commands on the files of a session at rest.
    WorktreeVerify = "worktree.verify" (VerifyParams) -> Verification;
    /// Brings a result onto the user's current branch.
    WorktreeApply = "worktree.apply" (ApplyParams) -> Applied;
    /// Applies several results, each verified on top of those before it, and names those that it leaves.
    WorktreeApplyMany = "worktree.apply_many" (ApplyManyParams) -> AppliedMany;
    /// Gives the commit message that an apply would use.
    WorktreeMessage = "worktree.message" (IdParams) -> CommitMessage;
    /// Pushes a session's branch, and opens or updates its pull request.
    WorktreePullRequest = "worktree.pull_request" (PullRequestParams) -> PullRequest;
    /// Saves a session's work under a ref, then removes its worktree and branch.
    WorktreeDiscard = "worktree.discard" (IdParams) -> Discarded;
    /// Discards applied, empty and old worktrees, and prunes logs and checkpoints.
    WorktreeGc = "worktree.gc" (GcParams) -> Collected;

    /// Judges a change that px did not make. It needs no key, and stops if this connection closes.
    RepoCheck = "repo.check" (CheckParams) -> Checked;
    /// Says what this connection's check is doing, once that has changed.
    RepoCheckProgress = "repo.check_progress" (CheckProgressParams) -> CheckProgress;
    /// Writes `.px/verify.toml` from what is in the tree, and tries it.
    RepoInit = "repo.init" (InitParams) -> Initialised;
    /// Lets the MCP servers in a repository's `.mcp.json` start, for as long as that file is unchanged.
    RepoTrust = "repo.trust" (TrustParams) -> Trusted;
    /// Makes one pass over the repository on GitHub: starts jobs for labelled issues, and answers their pull requests.
    RepoSync = "repo.sync" (SyncParams) -> Synced;

    /// Starts to try a repository's past commits as tasks, and returns at once. It stops if this connection closes.
    EvalStart = "eval.start" (EvalParams) -> Eval;
    /// Gives the report of this connection's eval so far.
    EvalGet = "eval.get" (EvalGetParams) -> Eval;
    /// Stops this connection's eval, and gives its last report.
    EvalCancel = "eval.cancel" (Nothing) -> Eval;

    /// Lists the prefix snapshots.
    PrefixList = "prefix.list" (Nothing) -> Prefixes;
    /// Shows one prefix snapshot.
    PrefixGet = "prefix.get" (PrefixParams) -> Prefix;
    /// Reports a session's hits and misses, turn by turn.
    PrefixReport = "prefix.report" (IdParams) -> CacheReport;

    /// Totals the ledger, and groups it.
    LedgerSummary = "ledger.summary" (SummaryParams) -> CostSummary;
    /// Lists the ledger's rows, oldest first.
    LedgerCalls = "ledger.calls" (CallsParams) -> Calls;
    /// Compares the ledger with how the account's balance moved since the last audit.
    LedgerAudit = "ledger.audit" (Nothing) -> Audit;
}
