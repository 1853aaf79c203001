//! The tests' harness, fitted with the build that is being measured, and with gauges.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Options;
use crate::harness::*;

pub struct Rig {
    pub px: Px,
    pxctl: PathBuf,
}

impl Rig {
    /// In the reference session's repository, on the real clock.
    pub fn new(options: &Options, script: Script) -> Self {
        let mut px = Px::with_defaults(script);
        px.env.remove("PX_CLOCK_FILE");
        px.repo = reference::repository(&px.path("units"));
        let rig = Self { px, pxctl: options.pxctl() };
        rig.configure("");
        rig
    }

    /// Writes the settings. The lane is always `fast`, as the other agents are measured with thinking off.
    pub fn configure(&self, toml: &str) {
        self.px.configure(format!("lane = 'fast'\n{toml}"));
    }

    /// Runs `pxctl ARGS` to its end, and asserts its exit code.
    pub fn ctl(&self, args: &[&str], exit: u8) -> Duration {
        let began = Instant::now();
        let output = self.px.program(text(&self.pxctl), args).into_command().output().unwrap();
        assert_eq!(output.status.code(), Some(exit.into()), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        began.elapsed()
    }

    /// A run with no tests to wait for.
    pub fn run(&self, flags: &[&str], verdict: Verdict) -> Duration {
        self.ctl(&[&["run", reference::TASK, "--verify", "true"], flags].concat(), verdict.exit_code())
    }

    /// Starts the daemon, and lets its canary finish.
    pub fn warm_up(&self) {
        self.ctl(&["daemon", "start"], 0);
        until("the canary is done", || self.px.status().canary == px_proto::Canary::Ok);
    }

    pub fn resident_mb(&self) -> f64 {
        self.memory_mb("VmRSS:")
    }

    pub fn peak_mb(&self) -> f64 {
        self.memory_mb("VmHWM:")
    }

    fn memory_mb(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.px.status().pid)).unwrap();
        let kib = status.lines().find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB")).unwrap();
        kib.parse::<f64>().unwrap() * 1024.0 / 1e6
    }
}

/// The agent's part of each turn: from the start of a reply to the arrival of the next request.
pub fn gaps(turns: &[Arc<Request>]) -> impl Iterator<Item = Duration> {
    turns.windows(2).map(|pair| pair[1].arrived - pair[0].answer().unwrap().at)
}

pub fn ms(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
