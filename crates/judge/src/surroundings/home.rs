//! A private home folder, for tests that write there. It has a link to each thing in the real one, so that tools still
//! find their settings and caches, and what is new stays in it.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use px_proto::{Context, ErrorKind, Result};
use px_workspace::Workdir;

use super::Remedies;
use super::addresses::Settings;
use crate::disk;

/// The folders in which each application makes one of its own.
const SHARED_FOLDERS: [&str; 4] = [".config", ".local", ".local/share", ".local/state"];
const VARIABLES: [(&str, &str); 3] =
    [("XDG_CONFIG_HOME", ".config"), ("XDG_DATA_HOME", ".local/share"), ("XDG_STATE_HOME", ".local/state")];

pub fn folder(workdir: &Workdir) -> PathBuf {
    workdir.shell.tmp().join("home")
}

/// The application's own file or folder that holds `path`. Both are relative to the home folder.
pub fn owner_of(path: &Path) -> PathBuf {
    let is_shared = |folder: &Path| folder.as_os_str().is_empty() || is_shared_folder(folder);
    path.ancestors().find(|above| above.parent().is_some_and(is_shared)).unwrap_or(path).to_owned()
}

/// Makes the folder if the remedies call for it, and returns the variables that lead to it.
pub fn prepare(workdir: &Workdir, remedies: &Remedies) -> Result<Settings> {
    let Some(real) = workdir.env.home().filter(|_| !remedies.private_at_home.is_empty()) else {
        return Ok(Settings::new());
    };
    let private = folder(workdir);
    if !disk::exists(&private) {
        let linked = link_entries(&real, &private, Path::new(""), &remedies.private_at_home);
        linked.context(ErrorKind::Storage, "cannot make a private home folder")?;
    }
    let is_usual =
        |&(name, usual): &(&str, &str)| workdir.env.get(name).is_some_and(|path| Path::new(path) == real.join(usual));
    let moved = VARIABLES.into_iter().filter(is_usual).map(|(name, usual)| (name, private.join(usual)));
    let variables = moved.chain([("HOME", private.clone())]);
    Ok(variables.map(|(name, path)| (name.into(), path.to_string_lossy().into_owned())).collect())
}

fn link_entries(real: &Path, private: &Path, folder: &Path, left_out: &BTreeSet<PathBuf>) -> io::Result<()> {
    fs::create_dir(private.join(folder))?;
    for entry in disk::children(&real.join(folder)) {
        let path = folder.join(entry.file_name().unwrap_or_default());
        if is_shared_folder(&path) {
            link_entries(real, private, &path, left_out)?;
        } else if !left_out.contains(&path) {
            symlink(&entry, private.join(path))?;
        } else if entry.is_dir() {
            fs::create_dir(private.join(path))?;
        }
    }
    Ok(())
}

fn is_shared_folder(path: &Path) -> bool {
    SHARED_FOLDERS.iter().any(|shared| path == Path::new(shared))
}
