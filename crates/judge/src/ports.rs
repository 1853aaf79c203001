//! Keeps two suites that want one fixed port from failing each other.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;

use px_base::text::{Pattern, pattern};

/// Verify commands share it, and one that must run alone takes it whole.
static MACHINE: RwLock<()> = RwLock::const_new(());
static STARTED: AtomicU64 = AtomicU64::new(0);
static ENDED: AtomicU64 = AtomicU64::new(0);

/// Awaits `command`, and says whether another verify command ran at any time meanwhile.
/// None if the wait for a turn was cancelled.
pub async fn shared<T>(cancel: &CancellationToken, command: impl Future<Output = T>) -> Option<(T, bool)> {
    /// Counts the end also of a command that is dropped.
    struct Running;
    impl Drop for Running {
        fn drop(&mut self) {
            ENDED.fetch_add(1, SeqCst);
        }
    }
    let _share = cancel.run_until_cancelled(MACHINE.read()).await?;
    let ended_before = ENDED.load(SeqCst);
    STARTED.fetch_add(1, SeqCst);
    let _running = Running;
    let value = command.await;
    Some((value, STARTED.load(SeqCst) - ended_before > 1))
}

/// Awaits `command` once no other verify command runs, and holds new ones back.
pub async fn alone<T>(cancel: &CancellationToken, command: impl Future<Output = T>) -> Option<T> {
    let _whole = cancel.run_until_cancelled(MACHINE.write()).await?;
    Some(command.await)
}

/// Whether a failure's output speaks of a local port.
pub fn may_have_clashed(output: &str) -> bool {
    static PORT: Pattern = pattern!(
        r"(?i)already (in use|used|allocated)|address in use|EADDRINUSE|ECONN(REFUSED|RESET)",
        r"|connection (refused|reset)|\bport [0-9]{2,5}\b|(localhost|127\.0\.0\.1):[0-9]"
    );
    PORT.is_match(output)
}
