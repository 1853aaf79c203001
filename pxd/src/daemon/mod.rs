//! Start-up and shutdown.

mod crashes;
mod logging;
mod recovery;

use std::fs::{self, File};
use std::io::{IsTerminal, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use nix::fcntl::{Flock, FlockArg};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use px_proto::{Context, Error, ErrorKind, Paths, Result, VERSION};
use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::config::home::Home;
use crate::requests;
use crate::rpc;
use crate::services::Services;
use crate::session::{Hub, ScratchWorktree};
use crate::store::Store;
use px_base::fs::private_folder;
use px_workspace::exec;

/// A session's futures nest deeply, and outgrow the usual 2 MiB in a debug build. Untouched pages cost no memory.
const STACK_BYTES: usize = 16 << 20;
const USAGE: &str = "pxd is the daemon of px. It takes no arguments, and pxctl starts it when it is needed.";
const ALREADY_RUNNING: u8 = 3;
const LOCK_TRIES: u32 = 500;
const SWEEP_EVERY: Duration = Duration::from_secs(10);
const SWEEPS_A_DAY: u64 = 24 * 60 * 60 / SWEEP_EVERY.as_secs();

/// Runs the daemon in the foreground, until it is told to stop.
pub fn main() -> ExitCode {
    let ran = match std::env::args_os().nth(1).as_ref().map(|argument| argument.to_str()) {
        None => run(),
        Some(Some("--version" | "-V")) => return say(&format!("pxd {VERSION}")),
        Some(Some("--help" | "-h")) => return say(USAGE),
        Some(_) => Err(Error::usage(USAGE).hint("see `pxctl --help`")),
    };
    let Err(error) = ran else { return ExitCode::SUCCESS };
    // pxctl reads this line when the daemon that it started exits.
    let mut stderr = std::io::stderr();
    let text = if stderr.is_terminal() { format!("error: {error}") } else { serde_json::json!(error).to_string() };
    let _ = writeln!(stderr, "{text}");
    ExitCode::from(if error.kind == ErrorKind::Busy { ALREADY_RUNNING } else { 2 })
}

fn say(text: &str) -> ExitCode {
    writeln!(std::io::stdout(), "{text}").map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> Result<()> {
    harden();
    return_freed_memory();
    #[cfg(target_env = "gnu")]
    if cfg!(target_feature = "crt-static") {
        use_built_in_resolver();
    }
    let home = Home::create(Paths::from_env()?)?;
    let _lock = lock(&home.paths)?;
    logging::start(&home.paths.logs())?;
    let store = Store::open(&home.database()).map_err(|error| home.blame_disk(error))?;
    if let Err(error) = exec::outlast_earlier_programs(&home.processes().join("trusted.lock")) {
        tracing::warn!(%error, "an earlier daemon's git may still be running");
    }
    exec::kill_leftovers(&home.processes());
    ScratchWorktree::remove_leftovers(&home);
    let activated = listenfd::ListenFd::from_env().take_unix_listener(0);
    let activated = activated.context(ErrorKind::Config, "systemd passed something that is not a Unix socket")?;
    let own_socket = activated.is_none().then(|| home.paths.socket.clone());
    let listener = activated.map_or_else(|| bind(&home.paths), Ok)?;

    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.worker_threads(2).thread_stack_size(STACK_BYTES).enable_all().build();
    let runtime = runtime.context(ErrorKind::Other, "cannot start threads")?;
    let served = runtime.block_on(serve(Hub::new(Services::new(home, store)), listener));
    if let Some(socket) = own_socket {
        let _ = fs::remove_file(socket);
    }
    runtime.shutdown_timeout(Duration::from_secs(2));
    served
}

/// Keeps other processes out of this one's memory, which holds keys, and makes room for many sessions' files.
fn harden() {
    let _ = nix::sys::prctl::set_dumpable(false);
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(8192)), hard);
    }
}

/// Left alone, glibc keeps the free pages of each thread's heap, and after the first large free, large blocks too.
fn return_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: neither call takes a pointer, and both take the allocator's locks.
    unsafe {
        nix::libc::mallopt(nix::libc::M_MMAP_THRESHOLD, 128 << 10);
        nix::libc::malloc_trim(0);
    }
}

/// A client looks for a daemon by taking the lock for a moment, shared. Only a daemon's hold is exclusive.
fn lock(paths: &Paths) -> Result<Flock<File>> {
    let take = |kind| {
        let file = File::options().create(true).append(true).open(paths.lock_file());
        let file = file.context(ErrorKind::Storage, format!("cannot open {}", paths.lock_file().display()))?;
        Ok::<_, Error>(Flock::lock(file, kind).ok())
    };
    for _ in 0..LOCK_TRIES {
        if let Some(lock) = take(FlockArg::LockExclusiveNonblock)? {
            return Ok(lock);
        }
        if take(FlockArg::LockSharedNonblock)?.is_none() {
            break;
        }
        std::thread::sleep(Duration::from_millis(fastrand::u64(5..15)));
    }
    Err(Error::new(ErrorKind::Busy, "pxd is already running").hint("`pxctl daemon stop` stops it"))
}

/// The lock is held, so a socket that is already there is a dead one.
fn bind(paths: &Paths) -> Result<UnixListener> {
    let socket = &paths.socket;
    let folder = socket.parent().unwrap_or(socket);
    private_folder(folder)?;
    if fs::symlink_metadata(folder).is_ok_and(|found| found.uid() != nix::unistd::geteuid().as_raw()) {
        let error = Error::new(ErrorKind::Storage, format!("{} belongs to another user", folder.display()));
        return Err(error.hint("remove it, or set PX_HOME to a short path of your own"));
    }
    let _ = fs::remove_file(socket);
    let bound = UnixListener::bind(socket)
        .and_then(|listener| fs::set_permissions(socket, fs::Permissions::from_mode(0o600)).map(|()| listener));
    bound.context(ErrorKind::Storage, format!("cannot listen on {}", socket.display()))
}

async fn serve(hub: Arc<Hub>, listener: UnixListener) -> Result<()> {
    let listener = listener.set_nonblocking(true).and_then(|()| tokio::net::UnixListener::from_std(listener));
    let listener = listener.context(ErrorKind::Other, "cannot use the socket")?;
    let catch = |kind| signal(kind).context(ErrorKind::Other, "cannot catch signals");
    let (mut terminate, mut interrupt) = (catch(SignalKind::terminate())?, catch(SignalKind::interrupt())?);
    exec::adopt_orphans();
    recovery::recover(&hub).await?;
    tracing::info!(version = VERSION, pid = std::process::id(), "started");
    let _ = sd_notify::notify(&[NotifyState::Ready]);

    let closing = CancellationToken::new();
    let serving = tokio::spawn(rpc::serve(hub.clone(), listener, closing.clone()));
    tokio::select! {
        () = hub.shutdown.cancelled() => {}
        () = keep_house(&hub) => tracing::warn!("px's folder is gone"),
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    let _ = sd_notify::notify(&[NotifyState::Stopping]);
    recovery::shut_down(&hub).await;
    closing.cancel();
    tracing::info!("stopped");
    serving.await.context(ErrorKind::Other, "px hit a bug")
}

/// Returns if px's folder is deleted: no client could reach this daemon again, not even to stop it.
async fn keep_house(hub: &Hub) {
    for sweep in 0.. {
        tokio::time::sleep(SWEEP_EVERY).await;
        if !hub.services.home.paths.lock_file().exists() {
            return;
        }
        hub.sweep().await;
        return_freed_memory();
        if sweep % SWEEPS_A_DAY == 0
            && let Err(error) = requests::gc::prune(hub).await
        {
            tracing::warn!(%error, "old sessions were not pruned");
        }
    }
}

/// Left to itself, a static glibc loads the modules that /etc/nsswitch.conf names, and crashes on those of another
/// version. These two sources are built in.
#[cfg(target_env = "gnu")]
fn use_built_in_resolver() {
    use std::ffi::{c_char, c_int};
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
    }
    // SAFETY: this is the signature in <nss.h>, and both arguments are C strings that live for ever.
    unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
}
