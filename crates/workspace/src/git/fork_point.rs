//! Where a change left the branch that it is meant for.

use px_proto::{Error, ErrorKind, Result};

use super::CommitId;
use super::repo::Repo;

/// The default branch goes by one of these names, unless the remote says which it is.
const USUAL_NAMES: [&str; 4] = ["main", "master", "trunk", "develop"];

impl Repo {
    /// The latest commit that `head` shares with `base`, or else with the default branch.
    /// `head_name` is the revision that the user gave for `head`, or `HEAD`.
    pub fn fork_point(&self, head: &CommitId, head_name: &str, base: Option<&str>) -> Result<CommitId> {
        let tips = match base {
            Some(base) => vec![self.resolve(base).map_err(|error| self.blame_shallow_clone(error))?],
            None => self.default_branch_tips(head_name)?,
        };
        let names: Vec<&str> = tips.iter().map(CommitId::as_str).collect();
        let Some(shared) = self.git.call(&["merge-base", head.as_str()]).args(&names).answer()? else {
            let base = base.map_or("the default branch".into(), |base| format!("`{base}`"));
            let error = Error::new(ErrorKind::Git, format!("the change has no commit in common with {base}"));
            return Err(self.blame_shallow_clone(error.hint("name a commit that it started from with --base")));
        };
        shared.trim().parse()
    }

    /// Has a partial clone download the files of `commit`, which a checkout that borrows its objects cannot.
    pub fn download_files(&self, commit: &CommitId) -> Result<()> {
        if self.git.call(&["config", "--get-regexp", r"^remote\..*\.promisor$"]).answer()?.is_some() {
            self.git.call(&["diff-tree", "-r", "--shortstat", "HEAD", commit.as_str()]).run()?;
        }
        Ok(())
    }

    /// The default branch, as the remote has it and as it is here. A change that was made on the local branch itself
    /// is what the remote lacks.
    fn default_branch_tips(&self, head_name: &str) -> Result<Vec<CommitId>> {
        let of_remote = self.git.call(&["symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"]).answer()?;
        let of_remote = of_remote.as_deref().and_then(|name| name.trim().strip_prefix("refs/remotes/origin/"));
        let current = self.branch()?;
        let head_branch = if head_name == "HEAD" { current.as_deref() } else { Some(head_name) };
        for name in of_remote.into_iter().chain(USUAL_NAMES) {
            let remote = self.git.commit_of(&format!("refs/remotes/origin/{name}"))?;
            let local = self.git.commit_of(&format!("refs/heads/{name}"))?;
            match (remote, local) {
                (None, None) => {}
                (Some(remote), _) if head_branch == Some(name) => return Ok(vec![remote]),
                (remote, local) => return Ok(remote.into_iter().chain(local).collect()),
            }
        }
        let error = Error::new(ErrorKind::Git, "px cannot tell which is the default branch")
            .detail(format!("it looked for origin/HEAD, and for {}", USUAL_NAMES.join(", ")))
            .hint("name the branch that the change is for with --base");
        Err(self.blame_shallow_clone(error))
    }

    fn blame_shallow_clone(&self, error: Error) -> Error {
        if !self.common.join("shallow").exists() {
            return error;
        }
        error.detail("this is a shallow clone, which may lack the base").hint(
            "run `git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`; \
             in GitHub Actions, check out with `fetch-depth: 0`",
        )
    }
}
