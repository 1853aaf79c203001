//! What to run, and what came of it.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::Signal;
use tempfile::NamedTempFile;

use super::child;
use px_base::env::Env;

/// Linux refuses a single argument of 128 KiB.
const MAX_INLINE_SCRIPT: usize = 100_000;

/// Nobody is there to page, edit or answer.
const UNATTENDED: [(&str, &str); 13] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_ASKPASS", ""),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GCM_INTERACTIVE", "never"),
    ("PIP_NO_INPUT", "1"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    // Not `dumb`, under which line editors such as Node's ignore keys, and tests of them fail.
    ("TERM", "xterm"),
];

#[derive(Debug, Clone)]
pub struct Command {
    pub script: String,
    pub cwd: PathBuf,
    pub env: Env,
    pub timeout: Duration,
    pub access: Access,
    /// A pipeline fails when any of its stages does.
    pub pipefail: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Access {
    /// These folders, temporary files, package caches and what the settings add.
    Write(Vec<PathBuf>),
    /// The same for setup, which also has the network and the user's stores of credentials whatever the settings say.
    Install(Vec<PathBuf>),
    /// Only temporary files and package caches.
    ReadOnly,
    Unconfined,
}

#[derive(Debug, Clone)]
pub struct Finished {
    pub exit: Exit,
    /// stdout and stderr, in the order written. A flood loses its middle. Secrets are masked.
    pub output: String,
    pub log: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    Cancelled,
}

impl Command {
    /// The shell's process, and the file that holds a long script, which must outlive it.
    pub(super) fn process(&self, tmpdir: &Path) -> io::Result<(process::Command, Option<NamedTempFile>)> {
        let mut process = child::command(shell(&self.env), &self.cwd, &self.env);
        process.envs(UNATTENDED).env("TMPDIR", tmpdir).env("PWD", &self.cwd).stdin(Stdio::null());
        for alias in ["TMP", "TEMP"].into_iter().filter(|alias| self.env.get(alias).is_some()) {
            process.env(alias, tmpdir);
        }
        // An old sh exits on an option that it does not know, unless it is set through `command`.
        let prelude = if self.pipefail { "command set -o pipefail 2>/dev/null; " } else { "" };
        let script = format!("{prelude}{}", self.script);
        if script.len() <= MAX_INLINE_SCRIPT {
            process.args(["-c", "--", &script]);
            return Ok((process, None));
        }
        let mut file = NamedTempFile::new_in(tmpdir)?;
        file.write_all(script.as_bytes())?;
        process.arg(file.path());
        Ok((process, Some(file)))
    }
}

/// bash where there is one, and otherwise sh.
pub(super) fn shell(env: &Env) -> PathBuf {
    let system = || Some(PathBuf::from("/bin/bash")).filter(|bash| bash.exists());
    env.which("bash").or_else(system).unwrap_or_else(|| "/bin/sh".into())
}

impl Exit {
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }
}

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Self {
        status.signal().map_or_else(|| Self::Code(status.code().unwrap_or(-1)), Self::Signal)
    }
}

impl Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Code(code) => write!(f, "exit {code}"),
            Self::Signal(number) => match Signal::try_from(number) {
                Ok(signal) => write!(f, "killed by {signal}"),
                Err(_) => write!(f, "killed by signal {number}"),
            },
            Self::TimedOut => f.write_str("timed out"),
            Self::Cancelled => f.write_str("cancelled"),
        }
    }
}
