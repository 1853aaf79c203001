//! Gets a greeted connection to a suitable daemon, starting one if there is none.

use std::ffi::OsString;
use std::os::fd::RawFd;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use nix::libc;
use px_proto::method::{DaemonGetStatus, DaemonHello, DaemonStop};
use px_proto::{
    Context, DaemonStatus, Error, ErrorKind, HelloParams, Logged, Nothing, PROTOCOL, Paths, Result, StopParams, VERSION,
};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::line::{Connection, Failure};
use crate::process::{POLL, Process};

/// All that a daemon inherits, beside `PX_HOME`. It outlives the client that started it, and serves others.
const DAEMON_ENV: &[&str] = &[
    "HOME",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "XDG_DATA_HOME",
    "TZ",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "PX_LOG",
    "PX_CLOCK_FILE",
];
const START_DEADLINE: Duration = Duration::from_secs(30);
/// pxd's exit code when another one holds the lock.
const LOCK_IS_HELD: i32 = 3;
/// How long the holder of the lock gets to listen or leave before pxd is started again.
const RESTART_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    /// Replace a daemon of another release.
    Same,
    /// Take any that speaks our protocol: a client that was running before an upgrade must not undo it.
    Compatible,
    /// Take any that speaks our protocol, and start none.
    Running,
}

pub async fn connect(paths: &Paths, wanted: Wanted) -> Result<Connection> {
    connect_with_events(paths, wanted, None).await
}

pub async fn connect_with_events(
    paths: &Paths,
    wanted: Wanted,
    events: Option<mpsc::Sender<Logged>>,
) -> Result<Connection> {
    let mut starter = Starter::default();
    let attempts = async {
        loop {
            let Some(connection) = Connection::dial(&paths.socket, events.clone()).await? else {
                if wanted == Wanted::Running {
                    return Err(not_running());
                }
                starter.advance(paths).await?;
                continue;
            };
            match greet(&connection, wanted).await {
                Ok(None) => return Ok(connection),
                Ok(Some(other)) if starter.is_ours(&other) || wanted != Wanted::Same => {
                    return Err(mismatch(&other).hint("install pxctl and pxd from one release, and run this again"));
                }
                Ok(Some(other)) => retire(paths, &connection, &other).await?,
                // A dying daemon's socket still accepts.
                Err(Failure::Lost) => sleep(POLL).await,
                Err(Failure::Refused(error)) => return Err(error),
            }
        }
    };
    timeout(START_DEADLINE, attempts).await.unwrap_or_else(|_| Err(unresponsive(paths)))
}

pub async fn hello(connection: &Connection) -> Result<DaemonStatus, Failure> {
    connection.call::<DaemonHello>(greeting()).await
}

pub async fn keep_endpoints(connection: &Connection) -> Result<DaemonStatus, Failure> {
    connection.call::<DaemonHello>(HelloParams { keep_endpoints: true, ..greeting() }).await
}

fn greeting() -> HelloParams {
    let env = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    HelloParams { protocol: PROTOCOL, env: env.collect(), keep_endpoints: false }
}

/// Returns the daemon's status if its version will not do.
async fn greet(connection: &Connection, wanted: Wanted) -> Result<Option<DaemonStatus>, Failure> {
    let suits = |status: &DaemonStatus| match wanted {
        Wanted::Same => status.version == VERSION && status.protocol == PROTOCOL,
        Wanted::Compatible | Wanted::Running => status.protocol == PROTOCOL,
    };
    match hello(connection).await {
        Ok(status) => Ok((!suits(&status)).then_some(status)),
        Err(refusal) => match connection.call::<DaemonGetStatus>(Nothing {}).await {
            Ok(status) if !suits(&status) => Ok(Some(status)),
            _ => Err(refusal),
        },
    }
}

/// Stops a daemon of another version, unless it is at work.
async fn retire(paths: &Paths, connection: &Connection, status: &DaemonStatus) -> Result<()> {
    let process = Process::find(paths, connection.peer);
    if let Err(Failure::Refused(refusal)) = connection.call::<DaemonStop>(StopParams { only_if_idle: true }).await {
        return Err(mismatch(status)
            .detail(format!("it is not replaced while it is busy: {}", refusal.message))
            .hint("let its sessions end, or run `pxctl daemon stop`: unfinished runs go on in the new version"));
    }
    match process {
        Some(process) => process.exited().await,
        None => connection.closed().await,
    }
    Ok(())
}

fn mismatch(status: &DaemonStatus) -> Error {
    Error::new(ErrorKind::Busy, format!("pxd is version {}, and this pxctl is {VERSION}", status.version))
}

pub fn not_running() -> Error {
    Error::new(ErrorKind::NotFound, "pxd is not running").hint("`pxctl daemon start` starts it")
}

pub fn unresponsive(paths: &Paths) -> Error {
    Error::new(ErrorKind::Other, format!("pxd does not answer at {}", paths.socket.display()))
        .hint("`pxctl daemon logs` may say why, and `pxctl daemon stop` ends it")
}

/// The pxd that this client started, while it is not yet known to listen.
#[derive(Default)]
struct Starter {
    child: Option<Child>,
    kills: u32,
}

impl Starter {
    /// Starts pxd if ours is not running, and gives it a moment.
    async fn advance(&mut self, paths: &Paths) -> Result<()> {
        let child = match &mut self.child {
            Some(child) => child,
            none => none.insert(spawn(paths)?),
        };
        let Ok(exit) = timeout(POLL, child.wait()).await else { return Ok(()) };
        let exit = exit.context(ErrorKind::Other, "cannot wait for pxd")?;
        self.kills += u32::from(exit.code().is_none());
        match exit.code() {
            // Another one won, or ours was stopped or killed from outside before we reached it.
            Some(0 | LOCK_IS_HELD) | None if self.kills < 3 => sleep(RESTART_PAUSE).await,
            _ => return Err(last_words(child, exit).await),
        }
        self.child = None;
        Ok(())
    }

    fn is_ours(&self, status: &DaemonStatus) -> bool {
        self.child.as_ref().and_then(Child::id) == Some(status.pid)
    }
}

impl Drop for Starter {
    /// A client that outlives its daemon must not leave it a zombie.
    fn drop(&mut self) {
        if let (Some(mut child), Ok(runtime)) = (self.child.take(), tokio::runtime::Handle::try_current()) {
            child.stderr = None;
            runtime.spawn(async move { child.wait().await });
        }
    }
}

fn spawn(paths: &Paths) -> Result<Child> {
    let program = daemon_program()?;
    let mut command = Command::new(&program);
    command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).env_clear();
    command.envs(daemon_env(paths));
    let inherited = open_descriptors();
    // SAFETY: the closure allocates nothing, and `setsid` and `fcntl` are async-signal-safe.
    unsafe {
        command.pre_exec(move || {
            nix::unistd::setsid()?;
            for &descriptor in &inherited {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            Ok(())
        });
    }
    command.spawn().context(ErrorKind::Other, format!("cannot start {}", program.display()))
}

pub fn daemon_env(paths: &Paths) -> Vec<(&'static str, OsString)> {
    let home = (paths.config == paths.state).then(|| ("PX_HOME", paths.state.clone().into()));
    DAEMON_ENV.iter().filter_map(|&name| Some((name, std::env::var_os(name)?))).chain(home).collect()
}

/// Those above stderr. A pipe among them, kept open by the daemon, would hang whoever waits for its end.
fn open_descriptors() -> Vec<RawFd> {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(|&descriptor| descriptor > 2).collect()
}

pub fn daemon_program() -> Result<PathBuf> {
    program("pxd")
}

/// Finds one of px's programs beside this one, or else on the PATH.
pub fn program(name: &str) -> Result<PathBuf> {
    let beside = std::env::current_exe().ok().and_then(|exe| Some(exe.parent()?.to_owned()));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = beside.into_iter().chain(std::env::split_paths(&path).filter(|folder| folder.is_absolute()));
    folders.map(|folder| folder.join(name)).find(|program| program.is_file()).ok_or_else(|| {
        Error::new(ErrorKind::NotFound, format!("cannot find {name}")).hint("install it beside pxctl, or on your PATH")
    })
}

async fn last_words(child: &mut Child, exit: ExitStatus) -> Error {
    let mut bytes = Vec::new();
    if let Some(stderr) = child.stderr.take() {
        let _ = timeout(Duration::from_secs(1), stderr.take(64 << 10).read_to_end(&mut bytes)).await;
    }
    let text = String::from_utf8_lossy(&bytes);
    text.lines().rev().find_map(|line| serde_json::from_str(line).ok()).unwrap_or_else(|| {
        Error::new(ErrorKind::Other, format!("pxd did not start ({exit})"))
            .detail(text.trim())
            .hint("`pxctl daemon logs` may say why")
    })
}
