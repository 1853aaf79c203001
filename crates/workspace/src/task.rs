//! Keeps slow work off the runtime's two threads.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use px_proto::{Context, ErrorKind, Result};
use tokio_util::sync::CancellationToken;

/// Runs `work` on a thread that may block. A panic there becomes an error.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    // Boxed, so that tokio's code is compiled for each type of result, and not for each caller.
    let work: Box<dyn FnOnce() -> Result<T> + Send> = Box::new(work);
    tokio::task::spawn_blocking(work).await.context(ErrorKind::Other, "px hit a bug")?
}

/// Waits for `work` to end, and sets `cancel` off if `event` happens first.
pub async fn cancelling_on<T>(event: impl Future, cancel: &CancellationToken, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    tokio::select! {
        biased;
        _ = event => cancel.cancel(),
        done = &mut work => return done,
    }
    work.await
}

/// Calls `work`, which blocks, with a token that goes off with `cancel` or after `limit`.
pub fn within<T>(limit: Duration, cancel: &CancellationToken, work: impl FnOnce(&CancellationToken) -> T) -> T {
    let token = cancel.child_token();
    let (_working, ended) = mpsc::channel::<()>();
    let alarm = token.clone();
    std::thread::spawn(move || {
        if ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
            alarm.cancel();
        }
    });
    work(&token)
}
