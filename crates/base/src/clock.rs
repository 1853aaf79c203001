//! The wall clock, which tests can set.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;

/// A file that holds the present moment in RFC 3339, read at every look.
static INJECTED: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::var_os("PX_CLOCK_FILE").map(PathBuf::from));

pub fn now() -> Timestamp {
    let injected = || std::fs::read_to_string(INJECTED.as_ref()?).ok()?.trim().parse().ok();
    injected().unwrap_or_else(Timestamp::now)
}

pub fn millis() -> px_proto::UnixMillis {
    now().as_millisecond()
}

/// How long a loop that waits for a time of day sleeps between looks. One long timer would not do:
/// timers stand still while a laptop sleeps.
pub fn tick() -> Duration {
    Duration::from_millis(if INJECTED.is_some() { 20 } else { 5_000 })
}
