//! The process table, and marks.
//!
//! A mark is the soft value of `RLIMIT_LOCKS`. The kernel has not enforced that limit since 2.4, but still
//! hands it down to every descendant and shows it to the same user, with no need for privileges or cgroups.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io, ptr};

use nix::errno::Errno;
use nix::libc;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;

use crate::exec::mark::{Family, Mark, Process};
use px_base::fs::children;

pub fn become_subreaper() -> io::Result<()> {
    Ok(nix::sys::prctl::set_child_subreaper(true)?)
}

/// Whether any child has exited and not been waited for. It collects none.
pub fn has_zombie() -> bool {
    let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    !matches!(waitid(Id::All, peek), Ok(WaitStatus::StillAlive) | Err(Errno::ECHILD))
}

/// Marks the calling process. It is safe between fork and exec.
pub fn set_mark(mark: Mark) {
    if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_LOCKS) {
        let _ = setrlimit(Resource::RLIMIT_LOCKS, mark.0 as libc::rlim_t, hard);
    }
}

pub fn processes() -> Vec<Process> {
    pids().filter_map(process).collect()
}

/// The marks of all processes, which are far quicker to read than the rest.
pub fn marks() -> impl Iterator<Item = Mark> {
    pids().filter_map(mark)
}

fn pids() -> impl Iterator<Item = Pid> {
    let pid = |entry: fs::DirEntry| entry.file_name().to_str()?.parse().ok().map(Pid::from_raw);
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(pid)
}

pub fn process(pid: Pid) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The fields follow the program's name, which may hold anything.
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let (state, parent, threads, started) = (fields.first()?, fields.get(1)?, fields.get(17)?, fields.get(19)?);
    Some(Process {
        pid,
        parent: Pid::from_raw(parent.parse().ok()?),
        started: started.parse().ok()?,
        // A process whose first thread has exited looks the same, but its other threads live.
        zombie: matches!(*state, "Z" | "X") && matches!(*threads, "0" | "1"),
        mark: mark(pid),
    })
}

fn mark(pid: Pid) -> Option<Mark> {
    let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: nothing is set, and `limit` is valid to write.
    let status = unsafe { libc::prlimit64(pid.as_raw(), libc::RLIMIT_LOCKS, ptr::null(), &raw mut limit) };
    (status == 0).then_some(Mark(limit.rlim_cur))
}

pub fn no_new_privs(pid: Pid) -> bool {
    let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
    status.split(|&byte| byte == b'\n').any(|line| line == b"NoNewPrivs:\t1")
}

/// The TCP ports on which processes of `family` listen, and no others do.
pub fn own_ports(family: Family) -> BTreeSet<u16> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| fs::read_to_string(path).unwrap_or_default());
    let members = pids().filter(|&pid| mark(pid).is_some_and(|mark| mark.family() == family));
    let open_files = members.flat_map(|pid| Vec::from_iter(children(Path::new(&format!("/proc/{pid}/fd")))));
    let own_files: BTreeSet<PathBuf> = open_files.filter_map(|link| fs::read_link(link).ok()).collect();
    let listeners = tables.iter().flat_map(|table| table.lines()).filter_map(listener);
    let mut is_own = BTreeMap::new();
    for (port, socket) in listeners {
        *is_own.entry(port).or_insert(true) &= own_files.contains(&socket);
    }
    is_own.into_iter().filter_map(|(port, is_own)| is_own.then_some(port)).collect()
}

/// For the row of a socket that listens, its port and its name among a process's open files.
fn listener(row: &str) -> Option<(u16, PathBuf)> {
    const LISTENING: &str = "0A";
    let fields: Vec<&str> = row.split_whitespace().collect();
    let [_, address, _, LISTENING, _, _, _, _, _, inode, ..] = fields[..] else { return None };
    let (_, port) = address.split_once(':')?;
    Some((u16::from_str_radix(port, 16).ok()?, format!("socket:[{inode}]").into()))
}
