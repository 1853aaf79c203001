use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::{params, results, words};

params! {
    /// No parameters, or no result.
    pub struct Nothing {}

    pub struct HelloParams {
        /// The API version that the client speaks.
        pub protocol: u32,
        /// The client's environment. pxd takes the key (`DEEPSEEK_API_KEY`), the endpoint
        /// (`DEEPSEEK_BASE_URL`) and the proxy from it, and gives commands all of it but the key.
        #[serde(default)]
        pub env: BTreeMap<String, String>,
        /// A session that this connection continues stays on its endpoint, where it would move to this one's.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub keep_endpoints: bool,
    }

    pub struct StopParams {
        /// Refuse, with a `busy` error, if any session is at work.
        #[serde(default)]
        pub only_if_idle: bool,
    }

    pub struct LoginParams {
        /// It is kept with this connection's endpoint, and is never sent to another.
        pub key: String,
    }

    pub struct DoctorParams {
        /// Also check px's assumptions about the service, which costs a fraction of a cent.
        #[serde(default)]
        pub live: bool,
    }
}

results! {
    pub struct DaemonStatus {
        pub pid: u32,
        pub socket: PathBuf,
        pub version: String,
        pub protocol: u32,
        /// The cache check for this connection's endpoint, or else the latest one.
        pub canary: Canary,
        /// Sessions that are queued, running or waiting.
        pub active_sessions: usize,
        /// What the sandbox cannot enforce on this machine.
        pub not_enforced: Vec<String>,
    }

    pub struct LoggedIn {
        pub file: PathBuf,
        pub endpoint: String,
        /// False when the endpoint could not be reached, or gave no clear answer about the key.
        pub checked: bool,
    }

    pub struct Checkup {
        pub checks: Vec<Check>,
    }

    pub struct Check {
        pub name: String,
        pub health: Health,
        /// For a live check, what px assumes.
        pub expected: Option<String>,
        pub found: String,
        pub remedy: Option<String>,
    }
}

words! {
    /// Whether the endpoint caches prompts.
    #[non_exhaustive]
    Canary {
        #[default]
        Pending = "pending",
        Ok = "ok",
        /// A repeated prompt was reported as a complete miss.
        Dead = "dead",
        Unreachable = "unreachable",
        /// The endpoint does not report hits.
        #[serde(other)]
        Unknown = "unknown",
    }
}

words! {
    Health {
        #[default]
        Ok = "ok",
        Warn = "warn",
        Fail = "fail",
    }
}
