//! A px of one's own for each test: a home, a repository, a clock and a stand-in for the API.
//!
//! ```ignore
//! use crate::harness::*;
//!
//! let px = Px::new([Reply::read("calc.py"), fix()]);
//! let run = px.run("Fix add.", &[]).ended(Verdict::Passed);
//! assert!(px.repo.show(run.branch(), "calc.py").contains("a + b"));
//! assert!(px.api.appends_only());
//! ```

mod ctl;
pub mod reference;
mod repo;
mod socket;

use std::collections::BTreeMap;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use px_proto::{Call, CallsParams, DaemonStatus, Nothing, Paths, Session};
use tempfile::TempDir;

pub use ctl::{Ctl, Done, Run, Running};
pub use px_proto::{State, Verdict, method};
pub use px_standin::{Cache, Reply, Request, Script, Settings, StandIn};
pub use repo::{CALC, Repo, TESTS, fix};
pub use serde_json::{Value, json};
pub use socket::Socket;

pub const KEY: &str = "sk-suite-0123456789abcdef";
/// A Monday at noon, and that Monday in the morning peak. The clock starts at the first.
pub const OFF_PEAK: &str = "2027-01-11T12:00:00Z";
pub const PEAK: &str = "2027-01-11T02:00:00Z";
/// How long anything may take before the test fails. Nothing that works comes near it.
const PATIENCE: Duration = Duration::from_secs(120);

/// When dropped, it stops the daemon, and fails the test if a request was invalid or the script panicked.
pub struct Px {
    pub api: StandIn,
    /// Where commands run: the sample repository, until a test changes it.
    pub repo: Repo,
    /// `HOME`.
    pub home: PathBuf,
    /// What `PX_HOME` leads to.
    pub paths: Paths,
    /// The whole environment of every command.
    pub env: BTreeMap<String, String>,
    root: PathBuf,
    _folder: TempDir,
}

impl Px {
    /// With no mutants, which saves two runs of pytest in a test that is not about untested lines.
    pub fn new(script: impl Into<Script>) -> Self {
        let px = Self::with_defaults(script);
        px.configure("mutants = 0\n");
        px
    }

    /// With no `config.toml`.
    pub fn with_defaults(script: impl Into<Script>) -> Self {
        let folder = tempfile::Builder::new().prefix("px-").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let [home, px_home, clock] = ["home", "px", "clock"].map(|name| root.join(name));
        fs::create_dir(&home).unwrap();
        let api = StandIn::start(script, Settings { key: Some(KEY.into()), ..Settings::default() }).unwrap();
        let own = [
            ("HOME", text(&home)),
            ("PX_HOME", text(&px_home)),
            ("PX_CLOCK_FILE", text(&clock)),
            ("DEEPSEEK_BASE_URL", &api.url()),
            ("DEEPSEEK_API_KEY", KEY),
            ("LANG", "C.UTF-8"),
            ("TZ", "UTC"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("npm_config_update_notifier", "false"),
        ];
        let env = toolchains().chain(own.map(|(name, value)| (name.into(), value.into()))).collect();
        let repo = Repo::sample(&root.join("repo"));
        let px = Self { api, repo, home, paths: Paths::under(&px_home), env, root, _folder: folder };
        px.set_clock(OFF_PEAK);
        px
    }

    /// With a verify command that only looks for [`fix`], for a test that is not about the sample's tests.
    /// It saves three runs of pytest.
    pub fn quick(script: impl Into<Script>) -> Self {
        let px = Self::with_defaults(script);
        px.repo.commit(&[(".px/verify.toml", "commands = [\"grep -q 'a + b' calc.py\"]\n")]);
        px
    }

    /// With a model that only ever calls `finish`.
    pub fn unscripted() -> Self {
        Self::with_defaults(Script::new())
    }

    /// `pxctl ARGS`, to be adjusted and then started.
    pub fn command(&self, args: &[&str]) -> Ctl {
        self.program(env!("CARGO_BIN_EXE_pxctl"), args)
    }

    /// Any program, in the same folder and environment.
    pub fn program(&self, program: &str, args: &[&str]) -> Ctl {
        Ctl::new(program, args, &self.env, &self.repo.root)
    }

    /// `pxctl ARGS`, however it ends.
    #[track_caller]
    pub fn ctl(&self, args: &[&str]) -> Done {
        self.command(args).done()
    }

    /// What `pxctl ARGS --json` prints.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.command(args).json()
    }

    /// `pxctl run TASK FLAGS --json`.
    #[track_caller]
    pub fn run(&self, task: &str, flags: &[&str]) -> Run {
        self.command(&[&["run", task], flags].concat()).session()
    }

    /// Another command that answers with a session: `send`, `wait`, `cancel` or `fork`.
    #[track_caller]
    pub fn session(&self, args: &[&str]) -> Run {
        self.command(args).session()
    }

    #[track_caller]
    pub fn show(&self, id: &str) -> Session {
        self.session(&["show", id]).session
    }

    /// A connection that has said nothing yet. Starts the daemon if need be.
    #[track_caller]
    pub fn socket(&self) -> Socket {
        self.ctl(&["daemon", "start"]).ok();
        Socket::connect(&self.paths.socket)
    }

    /// A connection that has said hello with this environment.
    #[track_caller]
    pub fn client(&self) -> Socket {
        let mut socket = self.socket();
        socket.call::<method::DaemonHello>(px_proto::HelloParams {
            protocol: px_proto::PROTOCOL,
            env: self.env.clone(),
            ..Default::default()
        });
        socket
    }

    #[track_caller]
    pub fn status(&self) -> DaemonStatus {
        Socket::connect(&self.paths.socket).call::<method::DaemonGetStatus>(Nothing {})
    }

    /// The ledger's rows, oldest first.
    #[track_caller]
    pub fn ledger(&self) -> Vec<Call> {
        self.socket().call::<method::LedgerCalls>(CallsParams { limit: Some(10_000), ..Default::default() }).calls
    }

    /// `kill -9`.
    #[track_caller]
    pub fn kill_daemon(&self) {
        kill(Pid::from_raw(self.status().pid.cast_signed()), Signal::SIGKILL).unwrap();
        until("the daemon is gone", || UnixStream::connect(&self.paths.socket).is_err());
    }

    /// Writes `config.toml`.
    pub fn configure(&self, toml: impl AsRef<[u8]>) {
        write(&self.paths.config_file(), toml);
    }

    /// Sets the daemon's time to an RFC 3339 instant, where it stays.
    pub fn set_clock(&self, now: &str) {
        write(&self.root.join("clock.new"), now);
        fs::rename(self.root.join("clock.new"), self.root.join("clock")).unwrap();
    }

    /// A path in the test's folder, outside the repository and both homes.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn log(&self) -> String {
        let mut files: Vec<_> = fs::read_dir(self.paths.logs()).into_iter().flatten().flatten().collect();
        files.sort_by_key(fs::DirEntry::file_name);
        files.iter().filter_map(|file| fs::read_to_string(file.path()).ok()).collect()
    }
}

impl Drop for Px {
    fn drop(&mut self) {
        let stopped = self.command(&["daemon", "stop"]).cwd(&self.root).spawn().finish();
        let problems = self.api.problems();
        if thread::panicking() {
            eprintln!("--- the stand-in's problems: {problems:#?}\n--- the daemon's log\n{}", self.log());
            return;
        }
        assert!(problems.is_empty(), "{problems:#?}");
        assert!(stopped.is_some() && UnixStream::connect(&self.paths.socket).is_err(), "no stop: {stopped:?}");
    }
}

/// Waits until `condition` holds, and fails the test, naming `what`, if it never does.
#[track_caller]
pub fn until(what: &str, mut condition: impl FnMut() -> bool) {
    assert!(poll(|| condition().then_some(())).is_some(), "gave up waiting until {what}");
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

/// Writes a file, and the folders that lead to it.
pub fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// A path as an argument.
pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn poll<T>(mut check: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        if let Some(found) = check() {
            return Some(found);
        }
        thread::sleep(Duration::from_millis(10));
    }
    None
}

/// All that is kept of the developer's environment: where their tools are, which a new `HOME` would hide, and
/// the options by which `scripts/test` makes pytest quicker.
fn toolchains() -> impl Iterator<Item = (String, String)> {
    let home = PathBuf::from(env::var_os("HOME").unwrap_or_default());
    let usual = [("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo"), ("PYTHONUSERBASE", ".local")];
    let usual = usual.map(|(name, folder)| (name, home.join(folder))).into_iter().filter(|(_, path)| path.is_dir());
    let kept = ["PATH", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "CARGO_HOME", "PYTHONUSERBASE", "PYTEST_ADDOPTS", "GOROOT"];
    let kept = kept.into_iter().filter_map(|name| Some((name.into(), env::var(name).ok()?)));
    usual.map(|(name, path)| (name.into(), text(&path).into())).chain(kept)
}
