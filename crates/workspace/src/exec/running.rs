//! Sees one started process through to its end.

use std::io::{self, PipeReader};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Child;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Exit;
use super::child::Claim;
use super::family::{self, GRACE};
use super::mark::Mark;

const CHUNK: usize = 64 << 10;
/// How long output may trail the shell's exit, as that of `> >(tee log)` does.
const LINGER: Duration = Duration::from_millis(50);
/// The most that an unprivileged process can make a pipe hold.
const MAX_PIPE: usize = 1 << 20;

pub(super) struct Running {
    process: Leader,
    output: Receiver,
}

/// The first process of a group.
struct Leader {
    child: Child,
    claim: Claim,
    mark: Option<Mark>,
}

impl Running {
    pub fn new((child, claim): (Child, Claim), mark: Option<Mark>, output: PipeReader) -> io::Result<Self> {
        Ok(Self { process: Leader { child, claim, mark }, output: Receiver::from_owned_fd(output.into())? })
    }

    /// Feeds `sink` until the process exits, whoever else still holds the pipe.
    pub async fn finish(self, limit: Duration, stop: &CancellationToken, mut sink: impl FnMut(&[u8])) -> Exit {
        let Self { mut process, mut output } = self;
        let mut exited = std::pin::pin!(process.wait(limit, stop));
        let mut chunk = vec![0; CHUNK];
        let pump = async {
            while let Ok(length @ 1..) = output.read(&mut chunk).await {
                sink(&chunk[..length]);
            }
        };
        let exit = {
            let mut pump = std::pin::pin!(pump);
            let exit = tokio::select! {
                exit = &mut exited => exit,
                () = &mut pump => return exited.await,
            };
            if timeout(LINGER, pump).await.is_ok() {
                return exit;
            }
            exit
        };
        // On a loaded machine the time can pass with the shell's own last words still unread.
        for _ in 0..MAX_PIPE / CHUNK {
            let Ok(length @ 1..) = nix::unistd::read(&output, &mut chunk) else { break };
            sink(&chunk[..length]);
        }
        tokio::spawn(discard(output, chunk));
        exit
    }
}

/// Closing the pipe would kill a server left by `cmd &` at its next line. The pause slows one that floods.
async fn discard(mut output: Receiver, mut chunk: Vec<u8>) {
    while let Ok(1..) = output.read(&mut chunk).await {
        sleep(Duration::from_millis(10)).await;
    }
}

impl Leader {
    async fn wait(&mut self, limit: Duration, stop: &CancellationToken) -> Exit {
        let exit = tokio::select! {
            biased;
            status = self.child.wait() => return status.map_or(Exit::Code(-1), Exit::from),
            () = stop.cancelled() => Exit::Cancelled,
            () = sleep(limit) => Exit::TimedOut,
        };
        let (mark, group) = (self.mark, self.claim.0);
        let _ = tokio::task::spawn_blocking(move || family::end(|found| Some(found) == mark, Some(group), GRACE)).await;
        let _ = timeout(GRACE, self.child.wait()).await;
        self.kill_group();
        exit
    }

    fn kill_group(&self) {
        let _ = killpg(self.claim.0, Signal::SIGKILL);
    }
}

impl Drop for Leader {
    fn drop(&mut self) {
        if self.child.id().is_some() {
            self.kill_group();
        }
    }
}
