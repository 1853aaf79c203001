//! How the branch that an apply is meant for stands in the user's checkout.

use px_proto::{Error, ErrorKind, Result};

use super::branch::is_of_a_job;
use super::command::Git;
use super::ids::CommitId;
use super::repo::Repo;
use px_base::landing::Destination;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Position {
    /// None on a branch that has no commit yet.
    pub tip: Option<CommitId>,
    /// If it is not, an apply moves only the branch and writes no file.
    pub checked_out: bool,
}

impl Repo {
    /// What the checkout is on now.
    pub fn destination(&self) -> Result<Destination> {
        Ok(Destination { branch: self.branch()? })
    }
}

impl Position {
    /// Fails if a change cannot land there now. One that is to stay `uncommitted` needs the branch's files.
    pub fn read(git: &Git, destination: &Destination, uncommitted: bool) -> Result<Self> {
        require_idle(git)?;
        // Such a branch is deleted with its job, and a user who is on it is only having a look.
        if destination.branch.as_deref().is_some_and(is_of_a_job) {
            return Err(Error::usage(format!("you are on {destination}, a job's branch, so nothing was applied"))
                .hint("switch to a branch of your own, and apply again"));
        }
        let now = Destination { branch: git.branch()? };
        let position = Self { tip: git.commit_of(&destination.reference())?, checked_out: now == *destination };
        if position.checked_out {
            return Ok(position);
        }
        if uncommitted || destination.branch.is_none() || position.tip.is_none() {
            let message =
                format!("the change was meant for {destination}, and you are now on {now}, so nothing was applied");
            return Err(Error::new(ErrorKind::Conflict, message).hint("switch to where you want it, and apply again"));
        }
        let holder = git.call(&["for-each-ref", "--format=%(worktreepath)", &destination.reference()]).text()?;
        if !holder.is_empty() {
            let message = format!("{destination} is now checked out in {holder}, so nothing was applied");
            return Err(Error::new(ErrorKind::Conflict, message).hint("switch to it here, and apply again"));
        }
        Ok(position)
    }
}

/// Fails while the user is in the middle of something that a commit would disturb.
fn require_idle(git: &Git) -> Result<()> {
    const FILES: [(&str, &str); 4] = [
        ("MERGE_HEAD", "a merge"),
        ("rebase-merge", "a rebase"),
        ("rebase-apply", "a rebase"),
        ("BISECT_LOG", "a bisect"),
    ];
    const REFS: [(&str, &str); 2] = [("CHERRY_PICK_HEAD", "a cherry-pick"), ("REVERT_HEAD", "a revert")];
    let busy = |what: &str| {
        Error::new(ErrorKind::Conflict, format!("{what} is in progress in {}", git.root.display()))
            .hint("finish or abort it, and apply again")
    };
    for (file, what) in FILES {
        if git.dir.join(file).exists() {
            return Err(busy(what));
        }
    }
    for (name, what) in REFS {
        if git.commit_of(name)?.is_some() {
            return Err(busy(what));
        }
    }
    if !git.call(&["ls-files", "--unmerged"]).bytes()?.is_empty() {
        return Err(busy("the resolution of a conflict"));
    }
    Ok(())
}
