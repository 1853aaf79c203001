use std::path::PathBuf;

use crate::{Lane, Money, SessionId, Tokens, UnixMillis, params, results, words};

params! {
    #[serde(default)]
    pub struct SummaryParams {
        pub since: Option<UnixMillis>,
        pub by: Option<Grouping>,
    }

    #[serde(default)]
    pub struct CallsParams {
        pub since: Option<UnixMillis>,
        pub id: Option<SessionId>,
        /// Pass the last `row` of one page to get the next.
        pub after_row: u64,
        /// 1,000 unless given, and 10,000 at most.
        pub limit: Option<u32>,
    }

    pub struct PrefixParams {
        /// Any unique beginning of a snapshot's SHA-256.
        pub hash: String,
    }
}

results! {
    pub struct Totals {
        pub calls: u64,
        /// Calls whose usage or price is unknown. They are not in `usd`.
        pub unpriced_calls: u64,
        pub usd: Money,
        pub tokens: Tokens,
        /// What the hits would have cost as misses, less what they did cost.
        pub saved_usd: Money,
    }

    pub struct CostSummary {
        #[serde(flatten)]
        pub totals: Totals,
        pub groups: Vec<CostGroup>,
    }

    pub struct CostGroup {
        /// A local date, a repository, a session or a lane. Empty for calls that have none.
        pub key: String,
        #[serde(flatten)]
        pub totals: Totals,
    }

    pub struct Calls {
        pub calls: Vec<Call>,
    }

    /// One attempt at one request. What is not known is null, never zero.
    pub struct Call {
        pub row: u64,
        pub at: UnixMillis,
        pub session: Option<SessionId>,
        pub repo: Option<PathBuf>,
        pub turn: Option<u32>,
        pub purpose: Purpose,
        pub lane: Lane,
        pub model: String,
        pub served_model: Option<String>,
        pub fingerprint: Option<String>,
        /// `ok`, `rejected` (not billed), `cut`, `cancelled`, `pending` or `interrupted`.
        pub outcome: String,
        pub hit: Option<u64>,
        pub miss: Option<u64>,
        pub output: Option<u64>,
        pub reasoning: Option<u64>,
        pub band: Band,
        pub price: Option<Price>,
        pub usd: Option<Money>,
        pub excess_miss: Option<ExcessMiss>,
    }

    /// Dollars for a million tokens.
    #[derive(Copy, Eq)]
    pub struct Price {
        pub hit: Money,
        pub miss: Money,
        pub output: Money,
    }

    /// Prompt tokens that were paid for in full although an earlier request had sent them.
    #[derive(Copy, Eq)]
    pub struct ExcessMiss {
        pub tokens: u64,
        pub cause: MissCause,
        /// What they cost beyond the price of a hit.
        pub usd: Option<Money>,
    }

    /// The ledger beside the account's balance, which covers every key of the account.
    pub struct Audit {
        pub currency: String,
        pub balance: f64,
        /// When the balance was read before. Null the first time, when there is nothing to compare.
        pub since: Option<UnixMillis>,
        /// How far the balance fell since then.
        pub balance_spent: Option<f64>,
        /// What the ledger holds for that time, in the same currency.
        pub ledger_spent: Option<f64>,
        pub unpriced_calls: u64,
        pub notes: Vec<String>,
    }

    pub struct Prefixes {
        pub prefixes: Vec<Prefix>,
    }

    /// A snapshot of the bytes that open every request of a session.
    pub struct Prefix {
        pub hash: String,
        pub lane: Lane,
        pub bytes: u64,
        pub sessions: u64,
        pub created_at: UnixMillis,
        /// The bytes themselves, from `prefix.get`.
        pub text: Option<String>,
    }

    pub struct CacheReport {
        pub id: SessionId,
        #[serde(flatten)]
        pub totals: Totals,
        /// Over the whole session: compaction does not reset it.
        pub hit_rate: Option<f64>,
        /// The answered requests of the conversation, oldest first.
        pub turns: Vec<Call>,
    }
}

words! {
    Band {
        #[default]
        OffPeak = "off_peak",
        Peak = "peak",
    }
}

words! {
    #[non_exhaustive]
    Purpose {
        #[default]
        Turn = "turn",
        Canary = "canary",
        Consult = "consult",
        Opinion = "opinion",
        Compact = "compact",
        Doctor = "doctor",
        #[serde(other)]
        Other = "other",
    }
}

words! {
    Grouping {
        #[default]
        Day = "day",
        Repo = "repo",
        Session = "session",
        Lane = "lane",
    }
}

words! {
    #[non_exhaustive]
    MissCause {
        /// Nothing on px's side explains it.
        #[default]
        Server = "server",
        SystemText = "system_text",
        Tools = "tools",
        Lane = "lane",
        /// A compaction or a rewind.
        Epoch = "epoch",
        IdleExpiry = "idle_expiry",
        ModelSwapped = "model_swapped",
        #[serde(other)]
        Other = "other",
    }
}
