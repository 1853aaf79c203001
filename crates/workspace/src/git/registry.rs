//! The repository's list of worktrees, and the files that tie a worktree to it.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use px_proto::{Context, ErrorKind, Result};

use super::command::Git;
use super::disk::{self, RelPath};
use super::repo::Repo;
use px_base::fs::{children, remove_all};

/// How long a git that is at work may hold a lock.
const PATIENCE: Duration = Duration::from_secs(3);

/// Git fails if it reads the list of worktrees while an entry is half written or half deleted.
pub fn lock(repo: &Repo) -> MutexGuard<'static, ()> {
    static LOCKS: Mutex<BTreeMap<PathBuf, &Mutex<()>>> = Mutex::new(BTreeMap::new());
    let lock = *LOCKS.lock().entry(repo.common.clone()).or_insert_with(|| Box::leak(Box::default()));
    lock.lock()
}

/// The git directory of the worktree at `path`, by the repository's records, which commands cannot write.
pub fn find(repo: &Repo, path: &Path) -> Option<PathBuf> {
    let wanted = disk::real(path);
    let entries = fs::read_dir(repo.common.join("worktrees")).ok()?;
    entries.flatten().map(|entry| entry.path()).find(|dir| is_entry_of(dir, &wanted))
}

pub fn roots(repo: &Repo) -> Vec<PathBuf> {
    children(&repo.common.join("worktrees")).filter_map(|dir| root_of(&dir)).collect()
}

fn is_entry_of(dir: &Path, real_root: &Path) -> bool {
    root_of(dir).is_some_and(|root| root == real_root)
}

fn root_of(dir: &Path) -> Option<PathBuf> {
    let link = fs::read(dir.join("gitdir")).ok()?;
    disk::join(dir, link.trim_ascii_end()).parent().map(disk::real)
}

/// The `.git` file of a worktree.
fn read_link_file(root: &Path) -> io::Result<Vec<u8>> {
    let mut link = Vec::new();
    disk::open(&root.join(".git"))?.take(1 << 14).read_to_end(&mut link)?;
    Ok(link)
}

/// Unlike `git worktree prune`, this leaves the user's other worktrees alone.
pub fn unregister(repo: &Repo, path: &Path) -> Result<()> {
    // The entry goes first, as after a crash only the files lead to it.
    let registry = lock(repo);
    find(repo, path).map_or(Ok(()), |dir| remove_all(&dir))?;
    drop(registry);
    remove_all(path)
}

/// Git refuses a branch that is checked out, or being rebased or bisected, and then it stays.
pub fn delete_branch(repo: &Repo, branch: Option<&str>) {
    let _registry = lock(repo);
    if let Some(branch) = branch
        && let Err(error) = repo.git.call(&["branch", "--quiet", "-D", branch]).run()
    {
        tracing::debug!(%error, branch, "the branch was not deleted");
    }
}

/// Takes the worktree at `path` off its repository's list, with no need of git or of knowing the repository.
pub fn unlist(path: &Path) -> Result<()> {
    let link = read_link_file(path).unwrap_or_default();
    let dir = disk::join(path, link.trim_ascii_end().strip_prefix(b"gitdir: ").unwrap_or_default());
    // Commands can write that link, so the entry has to lead back here.
    let listed = dir.parent().is_some_and(|list| list.ends_with("worktrees"));
    if listed && is_entry_of(&dir, &disk::real(path)) { remove_all(&dir) } else { Ok(()) }
}

/// Commands can overwrite `.git`. px never reads it, but the user's git would.
pub fn repair_link(git: &Git) -> Result<()> {
    let link = [b"gitdir: ", git.dir.as_os_str().as_bytes(), b"\n"].concat();
    if read_link_file(&git.root).is_ok_and(|found| found == link) {
        return Ok(());
    }
    disk::write(&git.root, &RelPath::new(".git"), &mut link.as_slice(), false)
        .context(ErrorKind::Storage, "cannot repair the worktree's .git file")
}

/// Removes the locks of a git that was killed. One that is at work gets time to finish.
pub fn clear_stale_locks(repo: &Repo, git: &Git) {
    let mut locks = vec![git.dir.join("index.lock"), git.dir.join("HEAD.lock")];
    let head = fs::read_to_string(git.dir.join("HEAD")).unwrap_or_default();
    locks.extend(head.trim().strip_prefix("ref: ").map(|name| repo.common.join(format!("{name}.lock"))));
    locks.iter().for_each(|lock| clear_stale_lock(lock));
}

pub fn clear_stale_lock(lock: &Path) {
    if !wait_for_lock(lock) {
        let _git_will_name_it = fs::remove_file(lock);
    }
}

/// Waits for a lock file of git's to go. False if it is still there when it is older than any quick command.
pub fn wait_for_lock(lock: &Path) -> bool {
    while let Ok(taken) = fs::metadata(lock).and_then(|lock| lock.modified()) {
        if !taken.elapsed().is_ok_and(|age| age < PATIENCE) {
            return false;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    true
}

/// Gives a new worktree what belongs to the checkout alone: its sparse patterns and settings, which git before 2.36
/// does not copy, and the keys of an unlocked git-crypt, which looks for them in each worktree's git directory.
pub fn inherit(repo: &Repo, git: &Git) -> Result<()> {
    let inherit = || -> io::Result<()> {
        for name in ["config.worktree", "info/sparse-checkout"] {
            if repo.git.dir.join(name).exists() && !git.dir.join(name).exists() {
                fs::create_dir_all(git.dir.join("info"))?;
                fs::copy(repo.git.dir.join(name), git.dir.join(name))?;
            }
        }
        let keys =
            [&repo.git.dir, &repo.common].map(|dir| dir.join("git-crypt")).into_iter().find(|keys| keys.is_dir());
        keys.map_or(Ok(()), |keys| std::os::unix::fs::symlink(keys, git.dir.join("git-crypt")))
    };
    inherit().context(ErrorKind::Storage, format!("cannot write in {}", git.dir.display()))
}
