//! Finds and ends everything that a command started, however far it has wandered.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::mark::{Family, Mark, Process};
use super::{child, linux};

/// How long a process gets between SIGTERM and SIGKILL.
pub(super) const GRACE: Duration = Duration::from_secs(2);
/// A process in uninterruptible sleep outlasts even SIGKILL, and must not hold the session.
const KILL_PATIENCE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(10);

/// Ends the processes of a whole family, and blocks until they are gone.
pub(super) fn end_all(family: Family, grace: Duration) {
    let is_of_family = |mark: Mark| mark.family() == family;
    if linux::marks().any(is_of_family) {
        end(is_of_family, None, grace);
    }
}

/// Ends the processes with a `wanted` mark, their descendants and `group`, and blocks until they are gone.
/// The group's leader must not have been waited for, or its id could be another's by now.
pub(super) fn end(wanted: impl Fn(Mark) -> bool, group: Option<Pid>, grace: Duration) {
    let began = Instant::now();
    let mut known = HashSet::new();
    let mut living = members(&wanted, group, &mut known);
    let send = |living: &[Pid], signal| living.iter().for_each(|&pid| _ = kill(pid, signal));
    match group {
        Some(group) if living.is_empty() => _ = killpg(group, Signal::SIGTERM),
        _ => send(&living, Signal::SIGTERM),
    }
    send(&living, Signal::SIGCONT);
    while !living.is_empty() && began.elapsed() < grace + KILL_PATIENCE {
        std::thread::sleep(POLL);
        living = members(&wanted, group, &mut known);
        if began.elapsed() >= grace {
            send(&living, Signal::SIGKILL);
        }
    }
    child::reap_orphans();
}

/// `known` remembers members from one call to the next, as the parent that ties one in may die first.
fn members(wanted: &impl Fn(Mark) -> bool, leader: Option<Pid>, known: &mut HashSet<(Pid, u64)>) -> Vec<Pid> {
    let this = Pid::this();
    let mut others = linux::processes();
    others.retain(|process| !process.zombie && process.pid != this);
    let mut members = HashSet::new();
    loop {
        let belongs = |process: &mut Process| {
            process.mark.is_some_and(wanted)
                || Some(process.pid) == leader
                || members.contains(&process.parent)
                || known.contains(&(process.pid, process.started))
        };
        let found: Vec<Process> = others.extract_if(.., belongs).collect();
        if found.is_empty() {
            return members.into_iter().collect();
        }
        known.extend(found.iter().map(|process| (process.pid, process.started)));
        members.extend(found.iter().map(|process| process.pid));
    }
}

/// Whether the process at the other end of a socket descends from one of this daemon's sandboxed commands.
/// Orphans count, because [`adopt_orphans`](super::adopt_orphans) keeps them beneath the daemon.
pub fn is_sandboxed_peer(pid: i32) -> bool {
    let this = Pid::this();
    let Some(mut process) = linux::process(Pid::from_raw(pid)) else {
        // It may have left the connection to a child, just so as not to be traced.
        return pid > 0 && linux::vanished_peer_is_suspect();
    };
    // A mark can be taken off on purpose. `no_new_privs` cannot, but tells nothing if the daemon has it too.
    let mut confined = linux::no_new_privs(process.pid) && !linux::no_new_privs(this);
    loop {
        confined |= process.mark.is_some_and(Mark::is_confined);
        if process.parent == this {
            return confined;
        }
        // A parent that has just died has passed its children on, so ask the child again.
        let adopted = || linux::process(process.pid).filter(|now| now.parent != process.parent);
        match linux::process(process.parent).or_else(adopted) {
            Some(next) => process = next,
            None => return false,
        }
    }
}
