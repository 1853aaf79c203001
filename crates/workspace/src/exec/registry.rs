//! A file for each family of processes, so that the next daemon can end what a killed one left.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use super::family;
use super::folders;
use super::mark::Family;

/// Start-up waits for this, and nobody wants these processes' results any more.
const LEFTOVER_GRACE: Duration = Duration::from_millis(300);

/// Ends what an earlier daemon's commands and servers left running, and removes their temporary files.
/// Call it while holding the daemon's lock, before anything is started.
pub fn kill_leftovers(registry: &Path) {
    let read = |file: fs::DirEntry| {
        let family = Family(u64::from_str_radix(file.file_name().to_str()?, 16).ok()?);
        Some((family, file.path()))
    };
    let left: Vec<_> = fs::read_dir(registry).into_iter().flatten().flatten().filter_map(read).collect();
    if left.is_empty() {
        return;
    }
    family::end(|mark| left.iter().any(|(family, _)| mark.family() == *family), None, LEFTOVER_GRACE);
    for (_, file) in left {
        if let Ok(tmpdir) = fs::read(&file) {
            folders::remove_tmpdir(Path::new(&OsString::from_vec(tmpdir)));
        }
        let _ = fs::remove_file(file);
    }
}

/// A family on record. Dropping it kills the family.
pub(super) struct Registered {
    pub family: Family,
    file: PathBuf,
}

impl Registered {
    pub fn new(registry: &Path, tmpdir: Option<&Path>) -> io::Result<Self> {
        let family = Family::random();
        let file = registry.join(format!("{:x}", family.0));
        fs::create_dir_all(registry)?;
        fs::write(&file, tmpdir.map(|tmpdir| tmpdir.as_os_str().as_bytes()).unwrap_or_default())?;
        Ok(Self { family, file })
    }

    /// The folder that has the record.
    pub fn registry(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    /// Takes the family off the record, and lets it live.
    pub fn release(mut self) {
        let _ = fs::remove_file(std::mem::take(&mut self.file));
        std::mem::forget(self);
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        family::end_all(self.family, Duration::ZERO);
        let _ = fs::remove_file(&self.file);
    }
}
