//! Tells whether a lock file has kept up with its manifest.

use std::collections::BTreeSet;

use super::{ALL, Package};
use crate::source::file_name;

/// How one ecosystem locks its dependencies.
pub struct Locking {
    pub manifest: &'static str,
    /// The name of each lock file, with the command that brings it up to date.
    pub locks: &'static [(&'static str, &'static str)],
    /// What a lock file of this name records of a manifest. None if the manifest does not parse.
    pub read: fn(manifest: &str, lock: &str) -> Option<Declared>,
}

#[derive(Default)]
pub struct Declared {
    /// The package's own name.
    pub name: String,
    /// Each package's name, with all that is said about it.
    pub requirements: BTreeSet<(String, String)>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct StaleLock {
    pub path: String,
    /// What updates it.
    pub command: &'static str,
}

/// The lock file that a change to the manifest at `path` has left behind. `root` is the changed tree.
pub fn stale_lock(root: Package, path: &str, old_text: &str, is_changed: &dyn Fn(&str) -> bool) -> Option<StaleLock> {
    let locking = ALL.iter().filter_map(|ecosystem| ecosystem.locking).find(|it| it.manifest == file_name(path))?;
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    let (home, &(lock, command)) = root.at(folder).lineage().find_map(|above| {
        let found = locking.locks.iter().find(|(lock, _)| above.has(lock))?;
        Some((above, found))
    })?;
    let now = (locking.read)(&root.text(path), lock)?;
    let before = (locking.read)(old_text, lock).unwrap_or_default();
    if now.requirements == before.requirements {
        return None;
    }

    let locked = comparable(&home.text(lock));
    // A lock file further up is this package's only if they share a workspace, and then it names the package.
    let inside = folder.strip_prefix(&home.path("")).unwrap_or_default();
    let is_named = locked.contains(&comparable(inside)) || locked.contains(&comparable(&format!("\"{}\"", now.name)));
    if home.folder != folder && !is_named {
        return None;
    }
    let mut added = now.requirements.difference(&before.requirements);
    let lacks_a_package = !locked.is_empty() && added.any(|(name, _)| !locked.contains(&comparable(name)));
    let path = home.path(lock);
    (lacks_a_package || !is_changed(&path)).then_some(StaleLock { path, command })
}

/// Lock files may spell a name in another way than manifests do.
fn comparable(text: &str) -> String {
    text.to_lowercase().replace(['_', '.'], "-")
}
