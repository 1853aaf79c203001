//! Stops the daemon, whatever its version and whatever state it is in.

use std::time::Duration;

use nix::sys::signal::Signal;
use px_proto::method::DaemonStop;
use px_proto::{Error, ErrorKind, Paths, Result, StopParams};
use tokio::time::{sleep, timeout};

use crate::launch::hello;
use crate::line::{Connection, Failure};
use crate::process::{POLL, Process, is_locked};

/// How long a daemon gets to answer a simple request, or to obey a signal.
pub const PATIENCE: Duration = Duration::from_secs(3);
/// How long one that agreed to stop gets to put its sessions away.
const WIND_DOWN: Duration = Duration::from_secs(20);

/// Returns once pxd has exited, and says whether one was running.
pub async fn stop(paths: &Paths) -> Result<bool> {
    let connection = Connection::dial(&paths.socket, None).await?;
    if connection.is_none() && !is_locked(paths) {
        return Ok(false);
    }
    let peer = connection.as_ref().and_then(|connection| connection.peer);
    if let Some(connection) = &connection {
        // Under socket activation there may be no process until this is answered.
        let answers = timeout(PATIENCE, hello(connection)).await.is_ok();
        let process = Process::find(paths, peer);
        if answers && agrees(connection).await && timeout(WIND_DOWN, gone(paths, connection, process)).await.is_ok() {
            return Ok(true);
        }
    }
    match Process::find(paths, peer) {
        Some(process) => force(process).await.map(|()| true),
        None if !is_locked(paths) && connection.is_none_or(|connection| connection.is_closed()) => Ok(true),
        None => Err(Error::new(ErrorKind::Other, "pxd does not stop, and its process cannot be found")
            .hint(format!("end the process that holds {}", paths.lock_file().display()))),
    }
}

async fn agrees(connection: &Connection) -> bool {
    let answer = timeout(PATIENCE, connection.call::<DaemonStop>(StopParams::default())).await;
    matches!(answer, Ok(Ok(_) | Err(Failure::Lost)))
}

async fn gone(paths: &Paths, connection: &Connection, process: Option<Process>) {
    if let Some(process) = process {
        return process.exited().await;
    }
    connection.closed().await;
    while is_locked(paths) {
        sleep(POLL).await;
    }
}

async fn force(process: Process) -> Result<()> {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        process.signal(signal);
        // A suspended daemon can only act on SIGTERM once it runs again.
        process.signal(Signal::SIGCONT);
        if timeout(PATIENCE, process.exited()).await.is_ok() {
            return Ok(());
        }
    }
    Err(Error::new(ErrorKind::Other, format!("pxd (process {}) outlived SIGKILL", process.pid()))
        .hint("it is probably waiting for a disk or a network file system"))
}
