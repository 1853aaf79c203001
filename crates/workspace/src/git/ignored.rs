//! The files in a worktree that git ignores and that may still be someone's work. No checkpoint or commit has them.

use std::fs;
use std::path::Path;

use px_base::fs::{is_folder, private_folder, remove_all};
use px_ecosystems::{is_build_cache, tool_folders};
use px_proto::{Context, ErrorKind, Result};

use super::checkpoint::EXCLUDED;
use super::disk::{self, RelPath};
use super::handle::Workspace;
use super::listing::{MAX_FILE_BYTES, is_junk};

impl Workspace {
    /// The ignored files and folders, less caches and what setup supplied.
    pub fn ignored_work(&self) -> Result<Vec<String>> {
        Ok(self.ignored_paths()?.iter().map(RelPath::to_string).collect())
    }

    /// Moves them into `folder`, which takes no room on the disk.
    pub(super) fn move_ignored_work(&self, folder: &Path) -> Result<()> {
        for path in self.ignored_paths()? {
            let target = folder.join(path.as_path());
            private_folder(target.parent().unwrap_or(folder))?;
            remove_all(&target)?;
            let moved = fs::rename(self.root.join(path.as_path()), target);
            moved.context(ErrorKind::Storage, format!("cannot move {path} to {}", folder.display()))?;
        }
        Ok(())
    }

    fn ignored_paths(&self) -> Result<Vec<RelPath>> {
        let listed =
            self.git()?.names(&["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])?;
        let supplied = self.recall(EXCLUDED).unwrap_or_default();
        let supplied: Vec<&[u8]> = supplied.split('\0').map(str::as_bytes).collect();
        let mut paths: Vec<RelPath> = Vec::new();
        for entry in &listed {
            // Git lists a folder that holds only ignored files, and then those files too.
            let is_listed_in_full = entry.bytes().ends_with(b"/")
                && listed.range(entry.clone()..).nth(1).is_some_and(|next| next.bytes().starts_with(entry.bytes()));
            let path = RelPath::new(entry.bytes().strip_suffix(b"/").unwrap_or(entry.bytes()));
            let is_supplied = path.lineage().any(|part| supplied.contains(&part)) && !self.is_edited_copy(&path);
            if !is_listed_in_full && !is_supplied && !path.lineage().any(|part| self.is_cache(part)) {
                paths.push(path);
            }
        }
        Ok(paths)
    }

    fn is_cache(&self, path: &[u8]) -> bool {
        let full = disk::join(&self.root, path);
        is_junk(&RelPath::new(path), is_folder(&full))
            || is_build_cache(&full)
            || tool_folders::markers().any(|marker| full.join(marker).exists())
    }

    /// Whether a file that setup took from the checkout, such as `.env`, now differs from the one there.
    fn is_edited_copy(&self, path: &RelPath) -> bool {
        let read = |root: &Path| {
            let file = root.join(path.as_path());
            let is_small = fs::metadata(&file).is_ok_and(|it| it.is_file() && it.len() <= MAX_FILE_BYTES);
            if is_small { fs::read(file).ok() } else { None }
        };
        read(&self.root).zip(read(self.repo.root())).is_some_and(|(copy, original)| copy != original)
    }
}
