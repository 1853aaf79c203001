//! Makes and reads checkpoints without touching the files on disk.

use std::collections::{BTreeMap, HashSet};

use px_proto::Result;

use super::TreeId;
use super::handle::Workspace;
use super::objects::{Delta, LINK, TreeEntry};

/// A file that differs between two checkpoints. None stands for no file.
pub struct ChangedFile {
    pub path: String,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

impl Workspace {
    /// Hands each file that differs to `visit`, in the order of their paths.
    pub fn read_changes(&self, from: &TreeId, to: &TreeId, mut visit: impl FnMut(ChangedFile)) -> Result<()> {
        let store = self.store()?;
        let read = |entry: Option<TreeEntry>| entry.map(|entry| store.read(entry.id)).transpose();
        for delta in store.deltas(from, to)? {
            if !delta.is_submodule() {
                visit(ChangedFile {
                    path: delta.path.to_string(),
                    before: read(delta.before)?,
                    after: read(delta.after)?,
                });
            }
        }
        Ok(())
    }

    /// Whether a submodule is at another commit in one of them. Restoring a checkpoint does not move it.
    pub fn submodules_differ(&self, from: &TreeId, to: &TreeId) -> Result<bool> {
        Ok(self.store()?.deltas(from, to)?.iter().any(Delta::is_submodule))
    }

    /// A checkpoint like `tree`, but with `paths` as they are in `other`, and with new `texts` in some of its files.
    pub fn mix(
        &self,
        tree: &TreeId,
        other: &TreeId,
        paths: &[String],
        texts: &BTreeMap<String, String>,
    ) -> Result<TreeId> {
        let store = self.store()?;
        let paths: HashSet<&String> = paths.iter().collect();
        let mut files: BTreeMap<Vec<u8>, TreeEntry> = BTreeMap::new();
        for delta in store.deltas_from_nothing(tree)? {
            let Some(mut entry) = delta.after else { continue };
            if let Some(text) = texts.get(&delta.path.to_string())
                && entry.mode != LINK
            {
                entry.id = store.write(text.as_bytes())?;
            }
            files.insert(delta.path.bytes().to_vec(), entry);
        }
        for delta in store.deltas(tree, other)? {
            if !paths.contains(&delta.path.to_string()) {
                continue;
            }
            match delta.after {
                Some(entry) => insert(&mut files, delta.path.bytes(), entry),
                None => drop(files.remove(delta.path.bytes())),
            }
        }
        let sorted: Vec<(&[u8], TreeEntry)> = files.iter().map(|(path, entry)| (path.as_slice(), *entry)).collect();
        store.write_tree(&sorted, &mut HashSet::new())?.to_string().parse()
    }

    /// Adds one commit to the ref `name` for each pair of checkpoints, with the difference between them.
    pub fn save_differences(&self, name: &str, steps: &[(TreeId, TreeId)], message: &str) -> Result<()> {
        let repo = &self.repo.git;
        let start = match repo.commit_of(name)? {
            Some(earlier) => Some(earlier),
            None => self.own_git()?.commit_of("HEAD")?,
        };
        let Some(mut tip) = start else { return Ok(()) };
        let _locked = self.lock()?;
        for (before, after) in steps {
            let content = self.export(&tip, before, after)?;
            tip = repo.commit_tree(&content, &[&tip], message)?;
        }
        repo.call(&["update-ref", name, tip.as_str()]).run()
    }
}

/// Adds a file, in place of any folder of that name and of any file with the name of one of its folders.
fn insert(files: &mut BTreeMap<Vec<u8>, TreeEntry>, path: &[u8], entry: TreeEntry) {
    let folder = [path, b"/"].concat();
    let later = files.range(folder.clone()..).map(|(name, _)| name);
    let inside: Vec<Vec<u8>> = later.take_while(|name| name.starts_with(&folder)).cloned().collect();
    for name in inside {
        files.remove(&name);
    }
    for slash in (0..path.len()).filter(|&at| path[at] == b'/') {
        files.remove(&path[..slash]);
    }
    files.insert(path.to_vec(), entry);
}
