//! The number by which px knows which command a process descends from.
//!
//! Process groups, sessions, parents and the environment are all shed by an ordinary daemonising
//! program. So each command has a [`Mark`] that the kernel hands down through fork and exec.

use nix::unistd::Pid;

const COMMAND_BITS: u32 = 16;

/// All the processes of one shell or server. It is random, so a reused pid or a reboot cannot match it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Family(pub u64);

/// One command's processes: the family, the command's number, and whether it is confined.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Mark(pub u64);

#[derive(Debug, Clone, Copy)]
pub(super) struct Process {
    pub pid: Pid,
    pub parent: Pid,
    /// With the pid, this names a process for good.
    pub started: u64,
    pub zombie: bool,
    pub mark: Option<Mark>,
}

impl Family {
    const IDS: std::ops::Range<u64> = 1 << 44..1 << 45;

    pub fn random() -> Self {
        Self(fastrand::u64(Self::IDS))
    }

    pub fn mark(self, command: u32, confined: bool) -> Mark {
        let command = u64::from(command) % (1 << COMMAND_BITS);
        Mark((self.0 << COMMAND_BITS | command) << 1 | u64::from(confined))
    }
}

impl Mark {
    pub fn family(self) -> Family {
        Family(self.0 >> (COMMAND_BITS + 1))
    }

    pub fn is_confined(self) -> bool {
        Family::IDS.contains(&self.family().0) && self.0 & 1 == 1
    }
}
