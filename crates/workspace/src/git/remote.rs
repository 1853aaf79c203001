//! Pushes and fetches with the user's own git. Nothing else in px pushes.

use std::time::Duration;

use px_base::secrets::{Secrets, credentials};
use px_proto::{Error, ErrorKind, Result, SessionId};
use tokio_util::sync::CancellationToken;

use super::branch::is_of_a_job;
use super::ids::CommitId;
use super::repo::Repo;
use crate::task::within;

/// A `pre-push` hook may run the whole suite.
const PATIENCE: Duration = Duration::from_secs(30 * 60);
/// The name that people give the repository that they have forked.
const UPSTREAM: &str = "upstream";

/// A remote of the user's repository.
#[derive(Clone)]
pub struct Remote {
    pub name: String,
    pub(crate) repo: Repo,
    pub(crate) cancel: CancellationToken,
}

impl Remote {
    /// The remote that `git push` would choose, except that a fork goes before the repository that it was made from.
    pub fn for_pushing(repo: &Repo, cancel: &CancellationToken) -> Result<Self> {
        let branch = repo.branch()?.unwrap_or_default();
        let setting = |key: &str| repo.git.call(&["config", key]).answer();
        let choices = [
            setting(&format!("branch.{branch}.pushRemote"))?,
            setting("remote.pushDefault")?,
            setting(&format!("branch.{branch}.remote"))?.filter(|name| name != UPSTREAM),
            Some("origin".into()),
        ];
        let names = remote_names(repo)?;
        let chosen = choices.into_iter().flatten().find(|name| names.contains(name));
        let name = match (chosen, names.as_slice()) {
            (Some(name), _) => name,
            (None, [only]) => only.clone(),
            (None, _) => {
                return Err(Error::new(ErrorKind::Git, format!("{} has no remote to push to", repo.root().display()))
                    .hint("add one named origin, or choose one with `git config remote.pushDefault NAME`"));
            }
        };
        Ok(Self { name, repo: repo.clone(), cancel: cancel.clone() })
    }

    /// The remote that pull requests go to: the one that `gh repo set-default` chose, or `upstream`, or this one.
    pub fn target(&self) -> Result<Self> {
        let names = remote_names(&self.repo)?;
        let is_chosen = |name: &&String| {
            let resolved = self.repo.git.call(&["config", &format!("remote.{name}.gh-resolved")]).text();
            resolved.is_ok_and(|resolved| resolved == "base")
        };
        let name = names.iter().find(is_chosen).or(names.iter().find(|name| *name == UPSTREAM));
        Ok(Self { name: name.unwrap_or(&self.name).clone(), ..self.clone() })
    }

    /// Its address as it was written, and then as `insteadOf` rewrites it.
    pub(crate) fn urls(&self) -> Result<[String; 2]> {
        let written = self.repo.git.call(&["config", &format!("remote.{}.url", self.name)]).answer()?;
        Ok([written.unwrap_or_default(), self.repo.git.call(&["remote", "get-url", "--", &self.name]).text()?])
    }

    /// Makes the remote's `branch` point to `commit`. It replaces only what px itself pushed there.
    pub fn push(&self, session: &SessionId, branch: &str, commit: &CommitId) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        // A push may go through although px does not live to see it, so each is noted before it begins.
        let earlier = self.repo.kept_under(session, "push")?;
        let noted = self.repo.keep(session, &format!("pushing-{commit}"), commit)?;

        let push = |options: &[&str]| {
            let push = self.repo.git.call(&["push", "--quiet", "--no-follow-tags"]).args(options);
            let push = push.args(&["--", &self.name, &format!("{commit}:{name}")]);
            within(PATIENCE, &self.cancel, |cancel| push.on_behalf_of_user().cancelled_by(cancel).run())
        };
        let says = |error: &Error, words: &str| error.detail.as_ref().is_some_and(|said| said.contains(words));
        let mut leased = earlier.iter().map(|(_, own)| push(&[&format!("--force-with-lease={name}:{own}")]));
        let decided = leased.find(|pushed| !pushed.as_ref().is_err_and(|error| says(error, "(stale info)")));
        // The branch may be new there, or its new commits may have been taken in here. Neither needs force.
        decided.unwrap_or_else(|| push(&[])).map_err(|error| {
            let kind = if says(&error, "[rejected]") { ErrorKind::Conflict } else { error.kind };
            let remote = &self.name;
            Error { kind, message: format!("{branch} was not pushed to {remote}"), ..error }.hint(format!(
                "px never asks for a password, and never replaces what others pushed; try `git push {remote} {branch}`"
            ))
        })?;

        let pushed = self.repo.keep(session, "pushed", commit)?;
        for name in earlier.iter().map(|(name, _)| name).chain([&noted]).filter(|name| **name != pushed) {
            self.repo.git.call(&["update-ref", "-d", name]).run()?;
        }
        Ok(())
    }

    /// Fetches `branch` into its remote-tracking ref, and returns its commit.
    pub fn fetch(&self, branch: &str) -> Result<CommitId> {
        let remote = &self.name;
        let tracking = format!("refs/remotes/{remote}/{branch}");
        let fetch = self.repo.git.call(&["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", remote]);
        let fetch = fetch.arg(format!("+refs/heads/{branch}:{tracking}"));
        within(PATIENCE, &self.cancel, |cancel| fetch.cancelled_by(cancel).run()).map_err(|error| {
            Error { message: format!("{branch} was not fetched from {remote}"), ..error }
                .hint(format!("px never asks for a password; try `git fetch {remote}`"))
        })?;
        self.repo.resolve(&tracking)
    }

    /// Moves a job's `branch` on to the commits that others have pushed on top of it, if there are any.
    pub fn take_in(&self, session: &SessionId, branch: &str) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        let own = self.repo.resolve(&name)?;
        let theirs = self.fetch(branch)?;
        if own == theirs || !self.repo.is_ancestor(&own, &theirs)? {
            return Ok(());
        }
        // Unlike `update-ref`, this refuses a branch that the user has checked out.
        self.repo.git.call(&["branch", "--force", "--no-track", branch, theirs.as_str()]).run()?;
        // Those commits are now part of the job's work, so a later push loses nothing by replacing them.
        self.repo.keep(session, "pushed", &theirs).map(drop)
    }

    /// The files in which a push of the commits after `start` would publish a secret that `start` does not have.
    pub fn secrets_in(&self, start: &CommitId, commit: &CommitId, known: &Secrets) -> Result<Vec<String>> {
        let git = &self.repo.git;
        let log = git.call(&["log", "--patch", "--unified=0", "--format=", "--text", "--no-textconv", "--no-ext-diff"]);
        let log =
            log.args(&["--no-color", "--no-prefix", "--no-show-signature", commit.as_str(), "--not", start.as_str()]);
        let patch = log.arg(format!("--remotes={}", self.name)).arg("--").text()?;
        let mut paths = Vec::new();
        for file in patch.split("\ndiff --git ") {
            let mut added = file.lines().filter_map(|line| line.strip_prefix('+'));
            let Some(path) = added.next().and_then(|header| header.strip_prefix("++ ")) else { continue };
            let text = added.collect::<Vec<_>>().join("\n");
            for place in credentials(&text).chain(known.values_in(&text).map(|(place, _)| place)) {
                let secret = text[place].lines().next_back().unwrap_or_default();
                let search = git.call(&["grep", "--quiet", "--fixed-strings", "-f", "-", start.as_str(), "--"]);
                if search.message(secret).answer()?.is_none() {
                    paths.push(path.trim_end().to_owned());
                    break;
                }
            }
        }
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    /// The branch of the remote that the work started from: the user's own, or else one that has `start` if the
    /// remote's default lacks it. None stands for that default.
    pub fn base(&self, start: &CommitId) -> Result<Option<String>> {
        let git = &self.repo.git;
        let folder = format!("refs/remotes/{}/", self.name);
        if let Some(branch) = git.branch()?.filter(|branch| !is_of_a_job(branch))
            && git.commit_of(&format!("{folder}{branch}"))?.is_some()
            && git.is_ancestor(start, &self.repo.resolve("HEAD")?)?
        {
            return Ok(Some(branch));
        }
        let list = git.call(&["for-each-ref", "--format=%(refname)", "--sort=committerdate", "--contains"]);
        let list = list.args(&[start.as_str(), &folder]).text()?;
        let names: Vec<&str> = list.lines().filter_map(|name| name.strip_prefix(&folder)).collect();
        if names.iter().any(|name| ["HEAD", "main", "master"].contains(name)) {
            return Ok(None);
        }
        Ok(names.into_iter().find(|name| !is_of_a_job(name)).map(Into::into))
    }

    /// How many of the commits up to `start` the remote lacks, as far as the last fetch tells.
    pub fn lacks(&self, start: &CommitId) -> Result<u64> {
        let count = self.repo.git.call(&["rev-list", "--count", start.as_str(), "--not"]);
        Ok(count.arg(format!("--remotes={}", self.name)).text()?.parse().unwrap_or_default())
    }
}

fn remote_names(repo: &Repo) -> Result<Vec<String>> {
    Ok(repo.git.call(&["remote"]).text()?.lines().map(Into::into).collect())
}
