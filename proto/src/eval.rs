//! A benchmark made from a repository's own history.

use std::path::PathBuf;

use crate::{Error, Lane, Money, SessionId, Verdict, params, results};

params! {
    #[serde(default)]
    #[schemars(extend("required" = ["cwd"]))]
    pub struct EvalParams {
        /// An absolute path in the repository. Only commits that change something under it are used.
        pub cwd: PathBuf,
        /// How many commits to use as tasks: 10 unless given.
        pub commits: Option<u32>,
        /// The default lane unless given.
        pub lanes: Vec<Lane>,
        /// Also try each lane with `test_first`, in a row of its own.
        pub test_first: bool,
        /// For all runs together: $2 unless given.
        pub budget: Option<Money>,
        pub verify: Option<String>,
        /// How often a run that fails is tried again.
        pub retries: u32,
    }

    #[serde(default)]
    pub struct EvalGetParams {
        /// Answer only once the report is newer than the one with this `seq`, or the eval has ended.
        pub after_seq: Option<u64>,
    }
}

results! {
    pub struct Eval {
        /// It grows with each change to this report.
        pub seq: u64,
        pub ended: bool,
        /// What the eval is doing, until it ends.
        pub activity: String,
        /// Why it ended early: `budget`, `cancelled` or `error`.
        pub reason: Option<String>,
        pub error: Option<Error>,
        /// How many tasks it looks for.
        pub commits: u32,
        pub verify: String,
        /// The most that it may spend.
        pub budget: Money,
        /// What the rows and the canary spent.
        pub usd: Money,
        /// What it cost to check the endpoint's cache, if that was done for this eval.
        pub canary_usd: Money,
        pub unpriced_calls: u64,
        /// A row for each lane, and with `test_first` two.
        pub lanes: Vec<LaneScore>,
        /// Each row beside each later one.
        pub comparisons: Vec<Comparison>,
        /// The runs that were judged, in order.
        pub runs: Vec<EvalRun>,
        /// The commits that were tried, and made no task.
        pub skipped: Vec<SkippedCommit>,
        /// What a person should know about the figures, a sentence each.
        pub notes: Vec<String>,
    }

    pub struct LaneScore {
        pub lane: Lane,
        pub test_first: bool,
        pub tasks: u32,
        pub solved: u32,
        /// The runs that px called `passed`.
        pub passed: u32,
        /// The runs that px called `passed`, and the commit's tests did not.
        pub false_passes: u32,
        /// The passes that px called `proven`.
        pub proven: u32,
        /// Those of them that the commit's tests did not pass.
        pub false_proofs: u32,
        /// All that the row spent, also on a run that was cut short.
        pub usd: Money,
        /// Null when no task was solved, or some call has no price.
        pub usd_per_solved: Option<Money>,
    }

    /// Two rows, on the tasks that both were judged on.
    pub struct Comparison {
        /// An index in `lanes`.
        pub first: usize,
        pub second: usize,
        /// How many tasks the first solved, and the second did not.
        pub only_first: u32,
        pub only_second: u32,
        /// Whether chance is unlikely to explain that: an exact two-sided sign test at 5%.
        pub is_clear: bool,
    }

    pub struct EvalRun {
        pub commit: String,
        pub subject: String,
        pub lane: Lane,
        pub test_first: bool,
        /// Its log can still be watched. Its files are gone.
        pub session: SessionId,
        /// What px said, without the commit's tests.
        pub verdict: Option<Verdict>,
        /// Whether that was a pass which a test proves.
        pub proven: bool,
        pub solved: bool,
        /// Up to 20 of the commit's tests, or the verify commands, that did not pass on the result.
        pub failing: Vec<String>,
        pub usd: Money,
    }

    pub struct SkippedCommit {
        pub commit: String,
        pub subject: String,
        pub why: String,
    }
}

impl LaneScore {
    /// The row, as a user would ask for it.
    pub fn name(&self) -> String {
        row_name(self.lane, self.test_first)
    }

    pub fn has(&self, run: &EvalRun) -> bool {
        run.lane == self.lane && run.test_first == self.test_first
    }
}

impl EvalRun {
    pub fn row_name(&self) -> String {
        row_name(self.lane, self.test_first)
    }

    pub fn is_false_pass(&self) -> bool {
        self.verdict == Some(Verdict::Passed) && !self.solved
    }
}

fn row_name(lane: Lane, test_first: bool) -> String {
    if test_first { format!("{lane} --test-first") } else { lane.to_string() }
}
