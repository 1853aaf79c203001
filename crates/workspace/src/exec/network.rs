//! A network with nothing in it but loopback, for `[sandbox] network = false`.
//!
//! Landlock can only close ports, and cannot tell loopback from the rest. So the commands of one session share
//! a network namespace, in which a test reaches the server that an earlier command started, and nothing else.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use nix::unistd::{getegid, geteuid};
use px_proto::{Error, ErrorKind, Result};

use super::{SandboxSettings, child, linux};

/// The user namespace and the network namespace that it owns. They last while these files are open.
#[derive(Clone)]
pub struct PrivateNetwork(Arc<[File; 2]>);

impl PrivateNetwork {
    /// None if the settings allow the network. It fails if they do not and that cannot be enforced.
    pub fn if_wanted(settings: &SandboxSettings) -> Result<Option<Self>> {
        let refusal = || Error::new(ErrorKind::Config, "`network = false` cannot be enforced");
        if settings.network {
            return Ok(None);
        }
        if !settings.enabled {
            return Err(refusal()
                .detail("the sandbox is switched off")
                .hint("remove `enabled = false` or `network = false` from [sandbox] in config.toml"));
        }
        Self::create().map(Some).map_err(|error| {
            refusal()
                .detail(format!("this system does not let px make a network namespace: {error}"))
                .hint("allow unprivileged user namespaces, or remove it from [sandbox] in config.toml")
        })
    }

    /// A process with threads cannot make a user namespace, so a short-lived child does.
    fn create() -> io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "echo; read line"]).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped());
        // SAFETY: `isolate` only makes system calls. It neither allocates nor locks.
        unsafe { command.pre_exec(linux::isolate) };
        let (mut maker, _claim) = child::spawn(command)?;
        // Its files in /proc are the daemon's to open only once it runs a program of its own.
        let running = maker.stdout.take().map_or(Ok(()), |mut output| output.read_exact(&mut [0]));
        let network = running.and_then(|()| Self::adopt(&Path::new("/proc").join(maker.id().to_string())));
        maker.wait()?;
        network
    }

    fn adopt(process: &Path) -> io::Result<Self> {
        for (map, own) in [("uid_map", geteuid().as_raw()), ("gid_map", getegid().as_raw())] {
            // Root keeps every id, and so its rights over others' files. Anyone else may only keep their own.
            fs::write(process.join(map), every_id(map)?).or_else(|_| {
                fs::write(process.join("setgroups"), "deny")?;
                fs::write(process.join(map), format!("{own} {own} 1"))
            })?;
        }
        Ok(Self(Arc::new([File::open(process.join("ns/user"))?, File::open(process.join("ns/net"))?])))
    }

    /// Has the command start in this network.
    pub(super) fn enclose(&self, command: &mut Command) {
        let namespaces = self.0.clone();
        // SAFETY: `join` only makes a system call. It neither allocates nor locks.
        unsafe { command.pre_exec(move || namespaces.iter().try_for_each(|file| linux::join(file.as_fd()))) };
    }
}

/// A map of each id that the daemon's own namespace has to itself.
fn every_id(map: &str) -> io::Result<String> {
    let unchanged = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [first, _, count] => format!("{first} {first} {count}\n"),
        _ => String::new(),
    };
    Ok(fs::read_to_string(Path::new("/proc/self").join(map))?.lines().map(unchanged).collect())
}
