//! The daemon's own log: two files of bounded size.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use px_proto::{Context, ErrorKind, Result};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

const MAX_FILE_BYTES: u64 = 4 << 20;
/// The older name sorts first, which is the order that `pxctl daemon logs` reads them in.
const OLDER: &str = "pxd.1.log";
const CURRENT: &str = "pxd.log";

pub fn start(folder: &Path) -> Result<()> {
    let files = Files::open(folder, MAX_FILE_BYTES).context(ErrorKind::Storage, "cannot open the log")?;
    let level = std::env::var("PX_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(tracing::Level::INFO);
    let log = tracing_subscriber::fmt().with_writer(Mutex::new(files)).with_max_level(level).log_internal_errors(false);
    // Other crates' logs can hold request headers.
    let _ = tracing::subscriber::set_global_default(log.finish().with(Targets::new().with_target("pxd", level)));
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    Ok(())
}

struct Files {
    folder: PathBuf,
    current: File,
    room: u64,
    limit: u64,
}

impl Files {
    fn open(folder: &Path, limit: u64) -> io::Result<Self> {
        let current = File::options().create(true).append(true).open(folder.join(CURRENT))?;
        Ok(Self { folder: folder.into(), room: limit.saturating_sub(current.metadata()?.len()), current, limit })
    }
}

impl Write for Files {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if line.len() as u64 > self.room {
            // The user may have deleted it.
            let _ = fs::rename(self.folder.join(CURRENT), self.folder.join(OLDER));
            *self = Self::open(&self.folder, self.limit)?;
        }
        self.room = self.room.saturating_sub(line.len() as u64);
        self.current.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.current.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_lines_are_kept_also_across_restarts() {
        let folder = tempfile::tempdir().unwrap();
        for line in 1..=7 {
            Files::open(folder.path(), 4).unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
        }
        assert_eq!(
            [OLDER, CURRENT].map(|name| fs::read_to_string(folder.path().join(name)).unwrap()),
            ["5\n6\n", "7\n"]
        );
    }
}
