//! `config.toml`. It is read again for each piece of work, so a change needs no restart.

use std::collections::{BTreeMap, HashMap};
use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::time::Duration;

use px_proto::{Lane, McpServer, Money, Result};
use serde::Deserialize;

use crate::config::home::Home;
use crate::config::hooks::Hooks;
use crate::deepseek::{DEFAULT_URL, Deadlines, Endpoint};
use crate::pricing::{Day, PriceSetting, Prices};
use crate::prompt::{LaneSettings, Prefix};
use px_base::userfile;
use px_workspace::exec::SandboxSettings;

const DEEPSEEK_WINDOW: u64 = 1 << 20;
/// A little longer than the service may queue a request.
const QUEUE_S: u32 = 930;
const STALL_S: u32 = 90;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    lane: Option<Lane>,
    consult_lane: Option<Lane>,
    planner_lane: Option<Lane>,
    pub canary: CanaryPolicy,
    context_window: Option<NonZeroU64>,
    budget: Option<Money>,
    pub daily_budget: Option<Money>,
    max_turns: Option<NonZeroU32>,
    max_jobs: Option<NonZeroUsize>,
    max_verify: Option<NonZeroUsize>,
    retries: Option<u32>,
    pub require_proof: bool,
    mutants: Option<u8>,
    second_opinion: Option<bool>,
    pub language: Option<String>,
    pub output_style: Option<String>,
    pub notify: Option<String>,
    pub base_url: Option<String>,
    pub headers: BTreeMap<String, String>,
    first_token_timeout_s: Option<NonZeroU32>,
    progress_timeout_s: Option<NonZeroU32>,
    lanes: HashMap<Lane, LaneSettings>,
    prices: Vec<PriceSetting>,
    holidays: Vec<Day>,
    pub sandbox: SandboxSettings,
    pub hooks: Hooks,
    pub mcp: BTreeMap<String, McpServer>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CanaryPolicy {
    #[default]
    Require,
    Warn,
    Off,
}

impl Settings {
    pub fn load(home: &Home) -> Result<Self> {
        let file = home.paths.config_file();
        userfile::read(&file)?
            .map_or_else(|| Ok(Self::default()), |text| userfile::parse_toml(&file, &text, "docs/configuration.md"))
    }

    /// Zone A for a new session on this lane.
    pub fn prefix(&self, lane: Lane) -> Prefix {
        Prefix::new(lane, &self.lane_settings(lane))
    }

    pub fn lane_settings(&self, lane: Lane) -> LaneSettings {
        let own = self.lanes.get(&lane).cloned().unwrap_or_default();
        if lane == Lane::Shell { own.based_on(self.lane_settings(Lane::Think)) } else { own }
    }

    pub fn window(&self, lane: Lane) -> u64 {
        let own = self.lane_settings(lane).context_window.map_or(DEEPSEEK_WINDOW, u64::from);
        self.context_window.map_or(own, |cap| own.min(cap.into()))
    }

    pub fn prices(&self) -> Prices {
        Prices::new(&self.prices, &self.holidays.iter().map(|day| day.0).collect::<Vec<_>>())
    }

    /// Settings that describe only the fast lane, as for a local server, have no other lane to default to.
    pub fn lane(&self) -> Lane {
        let only_fast = self.lanes.keys().eq([&Lane::Fast]);
        self.lane.unwrap_or(if only_fast { Lane::Fast } else { Lane::Think })
    }

    /// A retry thinks as hard as it can, unless the job's lane is another server's model and `max` is not described.
    pub fn retry_lane(&self, own: Lane) -> Lane {
        let elsewhere = self.lane_settings(own).names_a_model();
        if elsewhere && !self.lanes.contains_key(&Lane::Max) { own } else { Lane::Max }
    }

    /// The most mutants to try on a proven pass.
    pub fn mutants(&self) -> usize {
        self.mutants.unwrap_or(12).into()
    }

    pub fn retries(&self, detached: bool) -> u32 {
        self.retries.unwrap_or(if detached { 2 } else { 0 })
    }

    pub fn second_opinion(&self) -> bool {
        self.second_opinion.unwrap_or(true)
    }

    pub fn consult_lane(&self) -> Lane {
        self.consult_lane.unwrap_or(Lane::Think)
    }

    pub fn planner_lane(&self) -> Lane {
        self.planner_lane.unwrap_or(Lane::Think)
    }

    pub fn budget(&self) -> Money {
        self.budget.unwrap_or(Money::from_nanos(1_000_000_000))
    }

    pub fn max_turns(&self) -> u32 {
        self.max_turns.map_or(200, u32::from)
    }

    pub fn max_jobs(&self) -> usize {
        self.max_jobs.map_or(8, usize::from)
    }

    pub fn max_verify(&self) -> usize {
        self.max_verify.map_or(2, usize::from)
    }

    pub fn deadlines(&self, endpoint: &Endpoint) -> Deadlines {
        let seconds = |set: Option<NonZeroU32>, default| Duration::from_secs(set.map_or(default, u32::from).into());
        // Other servers, such as Ollama, are silent while the model writes a call, and send it whole at its end.
        let stall = if endpoint.url().starts_with(DEFAULT_URL) { STALL_S } else { QUEUE_S };
        Deadlines {
            first_token: seconds(self.first_token_timeout_s, QUEUE_S),
            progress: seconds(self.progress_timeout_s, stall),
        }
    }

    /// The thinking lanes that are the default or are described.
    pub fn thinking_lanes_in_use(&self) -> Vec<Lane> {
        let is_in_use = |lane: &Lane| *lane == self.lane() || self.lanes.contains_key(lane);
        Lane::ALL.iter().copied().filter(|lane| *lane != Lane::Fast && is_in_use(lane)).collect()
    }
}

#[cfg(test)]
mod tests {
    use px_base::env::Env;

    use super::*;

    #[test]
    fn only_deepseek_is_expected_to_stream_a_call_as_it_is_written() {
        let stall = |settings: &str, url| {
            let endpoint = Endpoint::new(url, "", &Env::default()).unwrap();
            toml::from_str::<Settings>(settings).unwrap().deadlines(&endpoint).progress.as_secs()
        };
        let local = "http://127.0.0.1:11434/v1";
        assert_eq!([stall("", DEFAULT_URL), stall("", local), stall("progress_timeout_s = 5", local)], [90, 930, 5]);
    }
}
