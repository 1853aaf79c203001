//! Decides where a path from the model leads, and whether the tools may go there.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use px_base::secrets::Secrets;

const MAX_LINKS: usize = 40;
const MAX_PATH_BYTES: usize = 4096;

/// The part of the file system that one session's tools may touch.
#[derive(Clone)]
pub struct Files {
    pub root: PathBuf,
    /// Folders that can also be read, by absolute path.
    pub readable: Vec<PathBuf>,
    /// Never read or written, even under `root`.
    pub hidden: Vec<PathBuf>,
    /// The user's stores of credentials. They are hidden too, but for a readable path inside one.
    pub credentials: Vec<PathBuf>,
    pub secrets: Secrets,
    /// The session's starting files, relative to `root`. Searches include them even under an ignore rule.
    pub tracked: Arc<[String]>,
    /// Whether the model can see images.
    pub images: bool,
    /// About how much a search may show. A read may show a few times that.
    pub max_bytes: usize,
}

/// An allowed location, with no symlink or `..` left in it. It need not exist.
#[derive(Debug, Clone)]
pub struct Place {
    /// The root, or the readable folder, that holds it.
    pub base: PathBuf,
    pub within: PathBuf,
    pub in_root: bool,
    /// As the model is told: relative under the root, and absolute elsewhere.
    pub name: String,
}

impl Place {
    fn new(base: PathBuf, path: &Path, in_root: bool) -> Option<Self> {
        let within = path.strip_prefix(&base).ok()?.to_owned();
        let name = if in_root { &within } else { path }.to_string_lossy();
        Some(Self { name: if name.is_empty() { ".".into() } else { name.into() }, base, within, in_root })
    }

    /// Another path under the same base.
    pub fn at(&self, path: &Path) -> Option<Self> {
        Self::new(self.base.clone(), path, self.in_root)
    }

    pub fn path(&self) -> PathBuf {
        self.base.components().chain(self.within.components()).collect()
    }
}

impl Files {
    pub fn to_read(&self, given: &str) -> Result<Place, String> {
        self.place(given, &self.readable)
    }

    pub fn to_write(&self, given: &str) -> Result<Place, String> {
        self.place(given, &[])
    }

    pub(super) fn hidden_paths(&self) -> Vec<PathBuf> {
        self.hidden.iter().chain(&self.credentials).filter_map(|path| follow(path)).collect()
    }

    fn place(&self, given: &str, also: &[PathBuf]) -> Result<Place, String> {
        if given.is_empty() || given.len() > MAX_PATH_BYTES || given.contains(['\0', '\n']) {
            return Err("`path` must name a file, relative to the working directory".into());
        }
        if given.starts_with("~/") {
            return Err(format!("refused: {given} leads outside the working directory, and `~` is not expanded"));
        }
        let root = self.root.canonicalize().map_err(|error| format!("cannot open the working directory: {error}"))?;
        let path = follow(&root.join(given)).ok_or_else(|| format!("{given} is a loop of symlinks"))?;
        let is_opened = |store| also.iter().any(|readable| readable.starts_with(store) && path.starts_with(readable));
        if self.credentials.iter().any(|store| path.starts_with(store) && !is_opened(store)) {
            return Err(format!(
                "refused: {given} is a store of credentials; the user can open it with `readable` under [sandbox] in px's config.toml"
            ));
        }
        let place = Place::new(root, &path, true)
            .or_else(|| also.iter().find_map(|folder| Place::new(follow(folder)?, &path, false)))
            .ok_or_else(|| format!("refused: {given} leads outside the working directory; use a path inside it"))?;
        if place.within.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
            Err(format!("refused: {given} is git's own; use git commands to look at it"))
        } else if self.hidden.iter().filter_map(|hidden| follow(hidden)).any(|hidden| path.starts_with(hidden)) {
            Err(format!("refused: {given} is private to px"))
        } else {
            Ok(place)
        }
    }
}

/// Like `canonicalize`, but the path, or a symlink's target, need not exist. None for a loop.
fn follow(path: &Path) -> Option<PathBuf> {
    let mut real = PathBuf::new();
    descend(&mut real, path, &mut 0).map(|()| real)
}

fn descend(real: &mut PathBuf, path: &Path, links: &mut usize) -> Option<()> {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = real.pop(),
            part => {
                real.push(part);
                if let Ok(target) = real.read_link() {
                    *links += 1;
                    (*links <= MAX_LINKS).then_some(())?;
                    real.pop();
                    descend(real, &target, links)?;
                }
            }
        }
    }
    Some(())
}
