//! A shell's temporary folder and its logs.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use px_base::fs::remove_all;

const TMPDIR_PREFIX: &str = "px-tmp-";
const MAX_LOG_BYTES: u64 = 128 << 20;
const MAX_LOGS: usize = 1000;
/// Looking at every log before every command would cost more than starting it.
const PRUNE_EVERY: u32 = 4;

/// The commands' `TMPDIR`, removed on drop. It lies outside px's state because tests expect to bind
/// sockets in it, whose paths end at about a hundred bytes, and to find no repository above it.
pub(super) struct Tmpdir(PathBuf);

impl Tmpdir {
    pub fn new(last_resort: &Path) -> io::Result<Self> {
        let create = |base: &Path| {
            let mut builder = tempfile::Builder::new();
            builder.prefix(TMPDIR_PREFIX).permissions(Permissions::from_mode(0o700));
            Ok(Self(builder.tempdir_in(base)?.keep()))
        };
        let bases = ["/tmp".into(), "/var/tmp".into(), std::env::temp_dir()];
        let usable = bases.iter().filter_map(|base| base.canonicalize().ok());
        let mut usable = usable.filter(|base| !base.ancestors().any(|folder| folder.join(".git").exists()));
        usable.find_map(|base| create(&base).ok()).map_or_else(|| create(last_resort), Ok)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// A command or the system's cleaner may have removed it, or put a link in its place.
    pub fn restore(&self) -> io::Result<()> {
        match self.0.symlink_metadata() {
            Ok(found) if found.is_dir() => return Ok(()),
            Ok(_) => fs::remove_file(&self.0)?,
            Err(_) => {}
        }
        DirBuilder::new().mode(0o700).recursive(true).create(&self.0)
    }
}

impl Drop for Tmpdir {
    fn drop(&mut self) {
        remove_tmpdir(&self.0);
    }
}

pub(super) fn remove_tmpdir(path: &Path) {
    let ours = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(TMPDIR_PREFIX));
    if ours {
        let _ = remove_all(path);
    }
}

/// Makes the log of command `number`, and now and then deletes the oldest logs beyond the caps.
pub(super) fn create_log(folder: &Path, number: u32) -> io::Result<(File, PathBuf)> {
    if number.is_multiple_of(PRUNE_EVERY) {
        let mut total = 0;
        for (newer, (_, path)) in logs(folder).into_iter().rev().enumerate() {
            total += path.metadata().map_or(0, |log| log.len());
            if total > MAX_LOG_BYTES || newer >= MAX_LOGS {
                let _ = fs::remove_file(path);
            }
        }
    }
    let path = folder.join(format!("{number}.log"));
    Ok((File::create(&path)?, path))
}

/// The numbered logs in a folder, oldest first.
pub(super) fn logs(folder: &Path) -> Vec<(u32, PathBuf)> {
    let numbered =
        |log: fs::DirEntry| Some((log.file_name().to_str()?.strip_suffix(".log")?.parse().ok()?, log.path()));
    let mut logs: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(numbered).collect();
    logs.sort();
    logs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_logs_go_when_the_folder_is_over_its_cap() {
        let folder = tempfile::tempdir().unwrap();
        for number in 1..=PRUNE_EVERY {
            create_log(folder.path(), number).unwrap().0.set_len(MAX_LOG_BYTES / 2).unwrap();
        }
        assert_eq!(logs(folder.path()).iter().map(|log| log.0).collect::<Vec<_>>(), [2, 3, 4]);
    }
}
