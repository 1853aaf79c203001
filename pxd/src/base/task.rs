//! Keeps slow work off the runtime's two threads.

use px_proto::{Context, ErrorKind, Result};

/// Runs `work` on a thread that may block. A panic there becomes an error.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.context(ErrorKind::Other, "px hit a bug")?
}
