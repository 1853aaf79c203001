//! Starting a child of the daemon, and reaping the orphans that the daemon inherits.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Command};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, setsid};
use parking_lot::{Mutex, RwLock};
use tokio::signal::unix::SignalKind;

use super::linux;
use super::mark::Mark;
use px_base::env::Env;

/// Time for an exited child to be collected by whoever started it, which spares a look at every process.
const REAP_DELAY: Duration = Duration::from_millis(10);

static ADOPTING: AtomicBool = AtomicBool::new(false);
static CLAIMED: Mutex<BTreeSet<Pid>> = Mutex::new(BTreeSet::new());
/// Shared from before a child starts until it is claimed, so that the reaper never sees it in between.
static STARTING: RwLock<()> = RwLock::new(());

/// Makes this process the parent of its descendants' orphans, and reaps them. Call it once, inside the runtime.
pub fn adopt_orphans() {
    let exits = tokio::signal::unix::signal(SignalKind::child());
    let mut exits = match exits.and_then(|exits| linux::become_subreaper().map(|()| exits)) {
        Ok(exits) => exits,
        Err(error) => return tracing::warn!(%error, "cannot adopt orphaned processes"),
    };
    ADOPTING.store(true, Ordering::Relaxed);
    tokio::spawn(async move {
        while exits.recv().await.is_some() {
            tokio::time::sleep(REAP_DELAY).await;
            let _ = tokio::task::spawn_blocking(reap_orphans).await;
        }
    });
}

pub(super) fn reap_orphans() {
    if !ADOPTING.load(Ordering::Relaxed) || !linux::has_zombie() {
        return;
    }
    let zombies = linux::processes().into_iter().filter(|process| process.zombie && process.parent == Pid::this());
    let _no_starts = STARTING.write();
    let claimed = CLAIMED.lock();
    for zombie in zombies.filter(|zombie| !claimed.contains(&zombie.pid)) {
        let _ = waitpid(zombie.pid, Some(WaitPidFlag::WNOHANG));
    }
}

/// While this lives, the child's exit status is left for its holder.
pub(super) struct Claim(pub Pid);

impl Claim {
    fn new(id: u32) -> Self {
        let pid = Pid::from_raw(id.cast_signed());
        CLAIMED.lock().insert(pid);
        Self(pid)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        CLAIMED.lock().remove(&self.0);
    }
}

pub(super) fn spawn(mut command: Command) -> io::Result<(process::Child, Claim)> {
    let _starting = STARTING.read();
    let child = command.spawn()?;
    let claim = Claim::new(child.id());
    Ok((child, claim))
}

pub(super) fn spawn_async(command: Command) -> io::Result<(tokio::process::Child, Claim)> {
    let _starting = STARTING.read();
    let child = tokio::process::Command::from(command).spawn()?;
    let claim = Claim::new(child.id().ok_or_else(|| io::Error::other("the process has no id"))?);
    Ok((child, claim))
}

/// A process with exactly the client's environment, less its way back to the client's terminal.
pub(super) fn command(program: impl AsRef<OsStr>, cwd: &Path, env: &Env) -> Command {
    let mut command = Command::new(program);
    command.current_dir(cwd).env_clear().envs(env.iter()).env_remove("GPG_TTY").env("GIT_TERMINAL_PROMPT", "0");
    command
}

/// Gives the child a process group of its own and no terminal, without forking if the daemon has none either.
pub(super) fn detach(command: &mut Command) {
    static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| std::fs::File::open("/dev/tty").is_ok());
    if *HAS_TERMINAL {
        new_session(command, None);
    } else {
        command.process_group(0);
    }
}

pub(super) fn new_session(command: &mut Command, mark: Option<Mark>) {
    let enter = move || {
        setsid()?;
        // A daemon started by `nohup` or `&` would pass on that these are ignored.
        for inherited in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT] {
            // SAFETY: the default action runs none of this program's code.
            unsafe { signal(inherited, SigHandler::SigDfl) }?;
        }
        if let Some(mark) = mark {
            linux::set_mark(mark);
        }
        Ok(())
    };
    // SAFETY: `enter` only makes system calls. It neither allocates nor locks.
    unsafe { command.pre_exec(enter) };
}
