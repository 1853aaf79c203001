//! The daemon as a process, for when its socket is not enough.

use std::fs::{File, read_to_string};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use nix::fcntl::{Flock, FlockArg};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use px_proto::Paths;

pub const POLL: Duration = Duration::from_millis(2);

#[derive(Clone, Copy)]
pub struct Process(Pid);

impl Process {
    /// The socket's peer if that is pxd and not systemd, or else the holder of the lock.
    pub fn find(paths: &Paths, peer: Option<i32>) -> Option<Self> {
        let is_daemon = |pid: &i32| *pid > 1 && is_pxd(*pid);
        let holder = || if is_locked(paths) { lock_holder(&paths.lock_file()) } else { None };
        peer.filter(is_daemon).or_else(|| holder().filter(is_daemon)).map(|pid| Self(Pid::from_raw(pid)))
    }

    pub fn pid(self) -> i32 {
        self.0.as_raw()
    }

    pub fn signal(self, signal: Signal) {
        // It may have exited by itself just now.
        let _ = kill(self.0, signal);
    }

    pub async fn exited(self) {
        while kill(self.0, None).is_ok() && !is_zombie(self.pid()) {
            tokio::time::sleep(POLL).await;
        }
    }
}

pub fn is_locked(paths: &Paths) -> bool {
    File::open(paths.lock_file()).is_ok_and(|file| Flock::lock(file, FlockArg::LockSharedNonblock).is_err())
}

fn is_pxd(pid: i32) -> bool {
    read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|name| name.starts_with("pxd"))
}

/// The main thread is a zombie before the others have let go of the lock, so they are counted too.
fn is_zombie(pid: i32) -> bool {
    let status = read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n")
}

/// Goes by the inode alone, since some file systems list another device than `stat` gives,
/// and so names nobody when two processes fit.
fn lock_holder(file: &Path) -> Option<i32> {
    let inode = format!(":{}", file.metadata().ok()?.ino());
    let locks = read_to_string("/proc/locks").ok()?;
    let mut holders = locks.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "FLOCK", _, "WRITE", pid, place, ..] if place.ends_with(&inode) => pid.parse().ok(),
        _ => None,
    });
    let first = holders.next()?;
    if holders.next().is_none() { Some(first) } else { None }
}
