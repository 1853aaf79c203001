//! What stands in for `linux/` elsewhere: no sandbox, and process groups in place of marks.

use std::io;

use nix::unistd::Pid;

use super::grants::Grants;
use super::mark::{Mark, Process};

pub const FOLLOWS_MARKS: bool = false;

/// What this system cannot enforce, in plain sentences.
pub fn not_enforced() -> Vec<String> {
    vec![
        "There is no sandbox on this system: commands can write all that you can, read px's key and use its socket."
            .into(),
        "A process that leaves its command's process group, or outlives a killed daemon, is not ended.".into(),
    ]
}

pub fn can_confine() -> bool {
    false
}

pub struct Jail;

impl Jail {
    pub fn new() -> io::Result<Self> {
        Ok(Self)
    }

    pub async fn run<T>(&self, _: impl FnOnce() -> Grants, _: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

pub fn isolate() -> io::Result<()> {
    Err(nix::errno::Errno::ENOSYS.into())
}

pub fn join(_: std::os::fd::BorrowedFd<'_>) -> io::Result<()> {
    isolate()
}

pub fn become_subreaper() -> io::Result<()> {
    Ok(())
}

pub fn has_zombie() -> bool {
    false
}

pub fn set_mark(_: Mark) {}

pub fn processes() -> Vec<Process> {
    Vec::new()
}

pub fn process(_: Pid) -> Option<Process> {
    None
}

pub fn no_new_privs(_: Pid) -> bool {
    false
}

pub fn vanished_peer_is_suspect() -> bool {
    false
}
