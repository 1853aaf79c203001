//! One invocation of `pxctl`, or of another client.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Write;
use std::ops::Deref;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use px_proto::{Session, Verdict};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{assert_contains, poll};

#[must_use]
pub struct Ctl(Command);

impl Ctl {
    pub(super) fn new(program: &str, args: &[&str], env: &BTreeMap<String, String>, cwd: &Path) -> Self {
        let mut command = Command::new(program);
        command.args(args).env_clear().envs(env).current_dir(cwd).stdin(Stdio::null());
        Self(command)
    }

    pub fn cwd(mut self, folder: &Path) -> Self {
        self.0.current_dir(folder);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.env_remove(name);
        self
    }

    pub fn stdin(mut self, content: impl AsRef<[u8]>) -> Self {
        let mut file = NamedTempFile::new().unwrap();
        file.write_all(content.as_ref()).unwrap();
        self.0.stdin(file.reopen().unwrap());
        self
    }

    /// For a test that brings its own pipes or terminal.
    pub fn into_command(self) -> Command {
        self.0
    }

    /// Output goes to files, which can be read at any time and never fill up.
    pub fn spawn(mut self) -> Running {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let child = self.0.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn().unwrap();
        Running { child, stdout, stderr }
    }

    #[track_caller]
    pub fn done(self) -> Done {
        self.spawn().wait()
    }

    /// Adds `--json`, and gives what it prints.
    #[track_caller]
    pub fn json(mut self) -> Value {
        self.0.arg("--json");
        self.done().json()
    }

    /// Adds `--json`, and gives the session that it prints.
    #[track_caller]
    pub fn session(mut self) -> Run {
        self.0.arg("--json");
        self.done().session()
    }
}

/// A `pxctl` in the background. It is killed when dropped.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        read(&self.stderr)
    }

    /// Ctrl-C.
    pub fn interrupt(&self) {
        kill(Pid::from_raw(self.child.id().cast_signed()), Signal::SIGINT).unwrap();
    }

    #[track_caller]
    pub fn wait(mut self) -> Done {
        let Some(done) = self.finish() else { panic!("pxctl did not exit:\n{}", self.stderr()) };
        done
    }

    pub(super) fn finish(&mut self) -> Option<Done> {
        let status = poll(|| self.child.try_wait().unwrap())?;
        Some(Done { exit: status.code().unwrap_or(-1), stdout: self.stdout(), stderr: self.stderr() })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).into()
}

#[derive(Debug)]
pub struct Done {
    /// -1 after a signal.
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Done {
    /// Asserts success, and gives stdout.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.exit, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts exit 2 with an error that names `cause` and has a hint, and gives stderr.
    #[track_caller]
    pub fn refused(self, cause: &str) -> String {
        assert_eq!(self.exit, 2, "{}{}", self.stdout, self.stderr);
        assert_contains(&self.stderr, cause);
        assert_contains(&self.stderr, "hint: ");
        self.stderr
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let Ok(json) = serde_json::from_str(&self.stdout) else { panic!("stdout is not one JSON value: {self:#?}") };
        json
    }

    #[track_caller]
    pub fn session(self) -> Run {
        let json = self.json();
        assert!(json["id"].is_string(), "stdout is not a session: {json:#}\n{}", self.stderr);
        Run { session: serde_json::from_value(json).unwrap(), exit: self.exit, stderr: self.stderr }
    }
}

/// A session as a command printed it. It has the session's fields.
#[derive(Debug)]
pub struct Run {
    pub session: Session,
    pub exit: i32,
    pub stderr: String,
}

impl Run {
    /// Asserts the verdict, and the exit code that goes with it.
    #[track_caller]
    pub fn ended(self, verdict: Verdict) -> Self {
        let expected = (Some(verdict), verdict.exit_code().into());
        assert_eq!((self.verdict, self.exit), expected, "{:#?}\n{}", self.session, self.stderr);
        self
    }

    #[track_caller]
    pub fn stopped(self, reason: &str) -> Self {
        assert_eq!(self.reason.as_deref(), Some(reason), "{:#?}\n{}", self.session, self.stderr);
        self.ended(Verdict::Stopped)
    }

    pub fn id(&self) -> &str {
        self.session.id.as_str()
    }

    #[track_caller]
    pub fn branch(&self) -> &str {
        self.session.branch.as_deref().expect("the session has a branch")
    }

    #[track_caller]
    pub fn worktree(&self) -> &Path {
        self.session.worktree.as_deref().expect("the session has a worktree")
    }
}

impl Deref for Run {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}
