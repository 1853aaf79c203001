//! A repository's past commits.

use std::path::PathBuf;

use px_proto::Result;

use super::disk;
use super::ids::CommitId;
use super::repo::Repo;

#[derive(Debug, Clone)]
pub struct PastCommit {
    pub id: CommitId,
    pub parent: CommitId,
    pub message: String,
    /// The files that it changed.
    pub paths: Vec<String>,
}

impl PastCommit {
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}

impl Repo {
    /// The latest `count` commits up to `head` that have one parent and change something in `folder`, newest first.
    pub fn history(&self, head: &CommitId, folder: &str, count: usize) -> Result<Vec<PastCommit>> {
        // A path is never empty, so an empty record marks the start of a commit.
        let log = self
            .git
            .call(&["log", "-z", "--format=%x00%H %P%x00%B.", "--name-only", "--no-renames", "--full-diff"])
            .args(&["--min-parents=1", "--max-parents=1", "--no-show-signature", "--encoding=UTF-8"])
            .args(&[&format!("--max-count={count}"), head.as_str(), "--"])
            .setting("log.follow=false")
            .env("GIT_LITERAL_PATHSPECS", "1");
        let output = if folder.is_empty() { log } else { log.arg(folder) }.bytes()?;
        let parse = |entry: &str| {
            let mut fields = entry.split('\0').filter(|field| !field.is_empty());
            let (id, parent) = fields.next()?.split_once(' ')?;
            let message = fields.next()?.strip_suffix('.')?.trim().to_owned();
            let paths = fields.map(|path| path.trim_start_matches('\n').to_owned()).collect();
            Some(PastCommit { id: id.parse().ok()?, parent: parent.parse().ok()?, message, paths })
        };
        Ok(String::from_utf8_lossy(&output).split("\0\0").filter_map(parse).collect())
    }

    /// Every folder that git knows to hold this repository's files or objects.
    pub fn folders(&self) -> Result<Vec<PathBuf>> {
        let mut folders = vec![self.root().to_owned(), self.common.clone()];
        for (args, label) in
            [(&["worktree", "list", "--porcelain"][..], "worktree "), (&["count-objects", "-v"], "alternate: ")]
        {
            let output = self.git.call(args).setting("core.quotePath=false").bytes()?;
            let named = output.split(|&byte| byte == b'\n').filter_map(|line| line.strip_prefix(label.as_bytes()));
            folders.extend(named.map(|path| disk::real(&disk::join(self.root(), path))));
        }
        Ok(folders)
    }

    /// The folder with the clones of the submodules, whose objects every checkout that px makes borrows.
    pub fn submodule_clones(&self) -> PathBuf {
        self.git.dir.join("modules")
    }
}
