//! Landlock. It restricts a thread and what that thread starts, so the daemon stays free.

use std::collections::BTreeSet;
use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{LazyLock, mpsc};
use std::{io, ptr, thread};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, NetPort, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope,
};
use nix::errno::Errno;
use nix::libc;
use tokio::sync::oneshot;

use crate::exec::grants::Grants;

/// The newest version whose rights px has been tested with. An older kernel enforces those that it has.
const TESTED: ABI = ABI::V9;
/// Before this, a sandboxed program could not move a file between folders, which breaks most builds.
pub const OLDEST_USABLE: i64 = 2;
const PORTS_SINCE: i64 = 4;
pub const SCOPES_SINCE: i64 = 6;
pub const SOCKETS_SINCE: i64 = 9;

/// The kernel's version of Landlock, or less than 1 if it has none.
static KERNEL: LazyLock<i64> = LazyLock::new(|| {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory and creates nothing.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, ptr::null::<u8>(), 0_usize, ASK_VERSION) as i64 }
});

pub fn landlock_version() -> i64 {
    *KERNEL
}

pub fn can_confine() -> bool {
    *KERNEL >= OLDEST_USABLE
}

pub fn can_close_ports() -> bool {
    *KERNEL >= PORTS_SINCE
}

pub fn vanished_peer_is_suspect() -> bool {
    (OLDEST_USABLE..SOCKETS_SINCE).contains(&*KERNEL)
}

/// What this kernel cannot enforce, in plain sentences.
pub fn not_enforced() -> Vec<String> {
    gaps(*KERNEL).into_iter().map(String::from).collect()
}

fn gaps(version: i64) -> Vec<&'static str> {
    if version < OLDEST_USABLE {
        return vec![
            "This kernel has no usable Landlock (Linux 5.19 or later, with it enabled), so there is no sandbox: \
             commands can write all that you can, and read px's key.",
        ];
    }
    let gaps = [
        (3, "This kernel cannot stop a command from emptying a file outside its folders (Landlock 3 can)."),
        (PORTS_SINCE, "This kernel cannot keep a command from the ports of your databases (Landlock 4 can)."),
        (SCOPES_SINCE, "This kernel cannot stop a command from signalling your other processes (Landlock 6 can)."),
        (
            SOCKETS_SINCE,
            "This kernel cannot keep a command from Unix sockets such as Docker's (Landlock 9 can). \
             px itself refuses commands on its own socket.",
        ),
    ];
    gaps.into_iter().filter(|(since, _)| version < *since).map(|(_, gap)| gap).collect()
}

type Task = Box<dyn FnOnce(io::Result<()>) + Send>;

/// One session's sandbox, in two layers. A lasting thread holds the limits on signals and abstract sockets,
/// so that a command can stop what an earlier one started, and nothing else. For each command it starts a
/// throwaway thread, which adds the limits on files.
pub struct Jail(mpsc::Sender<Task>);

impl Jail {
    pub fn new() -> io::Result<Self> {
        let (tasks, queue) = mpsc::channel::<Task>();
        thread::Builder::new().name("px-jail".into()).spawn(move || {
            let entered = drop_capabilities().map_err(io::Error::from).and_then(|()| scope());
            for task in queue {
                let entered = entered.as_ref().map_err(|error| io::Error::other(error.to_string())).copied();
                let _ = thread::Builder::new().spawn(move || task(entered));
            }
        })?;
        Ok(Self(tasks))
    }

    /// Calls `spawn` on a thread that has only `grants`.
    pub(in crate::exec) async fn run<T: Send + 'static>(
        &self,
        grants: impl FnOnce() -> Grants + Send + 'static,
        spawn: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (answer, answered) = oneshot::channel();
        let _ = self.0.send(Box::new(move |entered| {
            let confined = entered.and_then(|()| confine(&grants()).map_err(io::Error::other));
            let _ = answer.send(confined.and_then(|()| spawn()));
        }));
        answered.await.map_err(|_| io::Error::other("the sandbox's thread could not be started"))?
    }
}

fn scope() -> io::Result<()> {
    let restrict = || {
        // Every layer forbids moving files between folders unless it says otherwise.
        let ruleset = Ruleset::default().scope(Scope::from_all(TESTED))?.handle_access(AccessFs::Refer)?;
        allow(ruleset.create()?, Path::new("/"), AccessFs::Refer.into())?.restrict_self()
    };
    if *KERNEL < SCOPES_SINCE { Ok(()) } else { restrict().map(drop).map_err(io::Error::other) }
}

fn confine(grants: &Grants) -> Result<(), RulesetError> {
    let handled = (AccessFs::from_write(TESTED) | AccessFs::ReadFile) & !AccessFs::IoctlDev;
    let write = handled & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let mut ruleset = closing(Ruleset::default().handle_access(handled)?, &grants.closed_ports)?;
    let connect = if *KERNEL < SOCKETS_SINCE { &[][..] } else { &grants.connect };
    let rules = [
        (&grants.read[..], AccessFs::ReadFile.into()),
        (&grants.write, write),
        (connect, AccessFs::ResolveUnix.into()),
    ];
    for (paths, rights) in rules {
        for path in paths {
            ruleset = allow(ruleset, path, rights)?;
        }
    }
    ruleset.restrict_self().map(drop)
}

/// Landlock can only allow, so to close a port takes a rule for each of the others.
fn closing(ruleset: Ruleset, closed: &BTreeSet<u16>) -> Result<RulesetCreated, RulesetError> {
    if closed.is_empty() {
        return ruleset.create();
    }
    let open = (0..=u16::MAX).filter(|port| !closed.contains(port));
    let rules = open.map(|port| Ok(NetPort::new(port, AccessNet::ConnectTcp)));
    ruleset.handle_access(AccessNet::ConnectTcp)?.create()?.add_rules(rules)
}

/// A path that has gone since it was listed needs no rule. The crate drops the rights that do not apply to a file.
fn allow(ruleset: RulesetCreated, path: &Path, rights: BitFlags<AccessFs>) -> Result<RulesetCreated, RulesetError> {
    match OpenOptions::new().read(true).custom_flags(libc::O_PATH | libc::O_NOFOLLOW).open(path) {
        Ok(file) => ruleset.add_rule(PathBeneath::new(file, rights)),
        Err(_) => Ok(ruleset),
    }
}

/// Takes from this thread the powers by which root reads other processes' memory, and so a client's key,
/// or reaches into the kernel. Landlock's `no_new_privs` keeps exec from giving them back.
fn drop_capabilities() -> nix::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    const SYS_MODULE: usize = 16;
    const SYS_RAWIO: usize = 17;
    const SYS_PTRACE: usize = 19;
    const SYS_ADMIN: usize = 21;
    const SYS_BOOT: usize = 22;
    const PERFMON: usize = 38;
    const BPF: usize = 39;

    let mut header = [VERSION_3, 0];
    // The effective, permitted and inheritable sets, for capabilities 0 to 31 and 32 to 63.
    let mut sets = [[0_u32; 3]; 2];
    // SAFETY: both arrays have the layout that version 3 of the call reads and writes.
    Errno::result(unsafe { libc::syscall(libc::SYS_capget, header.as_mut_ptr(), sets.as_mut_ptr()) })?;
    let before = sets;
    for capability in [SYS_MODULE, SYS_RAWIO, SYS_PTRACE, SYS_ADMIN, SYS_BOOT, PERFMON, BPF] {
        sets[capability / 32].iter_mut().for_each(|set| *set &= !(1 << (capability % 32)));
    }
    if sets == before {
        return Ok(());
    }
    // SAFETY: as above.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr()) }).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_older_kernel_is_told_what_it_lacks() {
        assert!(gaps(-1)[0].contains("no sandbox"));
        assert_eq!([2, 3, 4, 6, 9, 11].map(|version| gaps(version).len()), [4, 3, 2, 1, 0, 0]);
    }
}
