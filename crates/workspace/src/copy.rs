//! Copies what a checkout has beside its tracked files into another tree, so that nothing there leads back to it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use px_base::fs::{beside, is_folder};

const MAX_SCRIPT_BYTES: u64 = 256 << 10;

pub struct Copier<'a> {
    pub checkout: &'a Path,
    pub worktree: &'a Path,
}

impl Copier<'_> {
    /// A folder that is itself a link is copied by its contents, or the worktree would share it.
    pub fn bring(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let source = self.checkout.join(&path);
        let target = self.worktree.join(&path);
        target.parent().map_or(Ok(()), fs::create_dir_all)?;
        let origin = source.canonicalize().unwrap_or(source.clone());
        if !holds_dependencies(&source) || exists(&target) {
            return self.copy(&source, &target);
        }
        fs::create_dir(&target)?;
        self.copy_children(&source, &target)?;
        self.relocate(&target, &origin)
    }

    /// Never overwrites. `fs::copy` shares blocks where the file system can.
    pub fn copy(&self, source: &Path, target: &Path) -> io::Result<()> {
        let meta = source.symlink_metadata()?;
        if meta.is_dir() && (is_folder(target) || !exists(target)) {
            fs::create_dir_all(target)?;
            self.copy_children(source, target)?;
        } else if meta.is_symlink() && !exists(target) {
            symlink(self.retarget(source, fs::read_link(source)?), target)?;
        } else if meta.is_file() && !exists(target) {
            fs::copy(source, target)?;
            File::open(target)?.set_modified(meta.modified()?.min(SystemTime::now()))?;
        }
        Ok(())
    }

    fn copy_children(&self, source: &Path, target: &Path) -> io::Result<()> {
        let mut children = fs::read_dir(source)?;
        children.try_for_each(|child| child.and_then(|child| self.copy(&child.path(), &target.join(child.file_name()))))
    }

    /// A link into the checkout, such as a workspace's package, must lead into the worktree.
    fn retarget(&self, link: &Path, destination: PathBuf) -> PathBuf {
        let absolute = beside(link, &destination);
        match absolute.strip_prefix(self.checkout) {
            Ok(_)
                if destination.is_relative()
                    && !destination.iter().any(|part| Some(part) == self.checkout.file_name()) =>
            {
                destination
            }
            Ok(inside) => self.worktree.join(inside),
            Err(_) => absolute,
        }
    }

    /// Launchers and editable installs hold absolute paths. `origin` is where the copied folder really is.
    fn relocate(&self, copy: &Path, origin: &Path) -> io::Result<()> {
        let [origin, checkout] = [origin, self.checkout].map(|path| regex::escape(&path.to_string_lossy()));
        let old = regex::Regex::new(&format!(r"(?:({origin})|{checkout})([^\w.-]|$)")).map_err(io::Error::other)?;
        for file in launchers(copy).into_iter().flatten() {
            let small = file.symlink_metadata().is_ok_and(|meta| meta.is_file() && meta.len() < MAX_SCRIPT_BYTES);
            let own =
                file.starts_with(copy) && !file.ancestors().take_while(|part| *part != copy).any(Path::is_symlink);
            let text = (small && own).then(|| fs::read_to_string(&file).ok()).flatten().unwrap_or_default();
            let new = old.replace_all(&text, |found: &regex::Captures| {
                format!("{}{}", if found.get(1).is_some() { copy } else { self.worktree }.display(), &found[2])
            });
            if new != text {
                fs::write(&file, new.as_bytes())?;
            }
        }
        Ok(())
    }
}

/// Whether this is a folder such as `node_modules` or a virtualenv.
pub fn holds_dependencies(folder: &Path) -> bool {
    launchers(folder).is_some()
}

/// The files in a folder of dependencies that hold absolute paths. None if it is no such folder.
fn launchers(folder: &Path) -> Option<Vec<PathBuf>> {
    px_ecosystems::ALL.iter().find_map(|ecosystem| (ecosystem.launchers)(folder))
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
