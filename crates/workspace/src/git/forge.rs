//! Pushes a branch with the user's own git, and opens a pull request for it with `gh` or `glab`.
//! Nothing else in px pushes.

use px_proto::{Context, Error, ErrorKind, Result, SessionId};
use tokio_util::sync::CancellationToken;

use super::branch::is_of_a_job;
use super::ids::CommitId;
use super::repo::Repo;
use crate::exec;

/// A remote of the user's repository.
pub struct Remote<'a> {
    repo: &'a Repo,
    pub name: String,
    cancel: &'a CancellationToken,
}

/// What a pull request is to say.
pub struct Proposal {
    pub branch: String,
    /// The commit that the work started from.
    pub start: CommitId,
    pub title: String,
    pub body: String,
    pub draft: bool,
}

/// A pull request that exists.
pub struct Opened {
    pub url: Option<String>,
    /// False if it is new.
    pub updated: bool,
}

impl<'a> Remote<'a> {
    /// The remote that `git push` would choose.
    pub fn find(repo: &'a Repo, cancel: &'a CancellationToken) -> Result<Self> {
        let branch = repo.branch()?.unwrap_or_default();
        let names = repo.git.call(&["remote"]).text()?;
        let names: Vec<&str> = names.lines().collect();
        let keys = [&format!("branch.{branch}.pushRemote"), "remote.pushDefault", &format!("branch.{branch}.remote")];
        let configured = keys.into_iter().filter_map(|key| repo.git.call(&["config", key]).text().ok());
        let only = names.first().filter(|_| names.len() == 1).map(ToString::to_string);
        let name = configured.chain(["origin".into()]).find(|name| names.contains(&name.as_str())).or(only);
        name.map(|name| Self { repo, name, cancel }).ok_or_else(|| {
            Error::new(ErrorKind::Git, format!("{} has no remote to push to", repo.root().display()))
                .hint("add one named origin, or choose one with `git config remote.pushDefault NAME`")
        })
    }

    /// Makes the remote's `branch` point to `commit`. It replaces only what px itself pushed there.
    pub fn push(&self, session: &SessionId, branch: &str, commit: &CommitId) -> Result<()> {
        let last = self.repo.kept(session, "pushed")?;
        let name = format!("refs/heads/{branch}");
        let push = |options: &[&str]| {
            let push = self.repo.git.call(&["push", "--quiet", "--no-follow-tags"]).args(options);
            let push = push.args(&["--", &self.name, &format!("{commit}:{name}")]);
            push.on_behalf_of_user().cancelled_by(self.cancel).run()
        };
        let lease = format!("--force-with-lease={name}:{}", last.as_ref().map_or("", CommitId::as_str));
        let is_stale = |error: &Error| error.detail.as_ref().is_some_and(|said| said.contains("(stale info)"));
        // The branch may have been deleted there, or its new commits taken in here. Neither needs force.
        let pushed = push(&[&lease]).or_else(|error| if is_stale(&error) { push(&[]) } else { Err(error) });
        pushed.map_err(|error| {
            let hint = format!(
                "px never asks for a password, and never replaces what others pushed; try `git push {} {branch}`",
                self.name
            );
            Error { message: format!("{branch} was not pushed to {}", self.name), ..error }.hint(hint)
        })?;
        self.repo.keep(session, "pushed", commit).map(drop)
    }

    /// Opens the request, or updates it if it `exists`. None if the remote's tool is not installed.
    pub fn propose(&self, proposal: &Proposal, exists: bool) -> Result<Option<Opened>> {
        let Some(tool) = self.tool()? else { return Ok(None) };
        let Proposal { branch, title, body, .. } = proposal;
        let [noun, edit, body_flag, head_flag, base_flag] = match tool {
            "gh" => ["pr", "edit", "--body", "--head", "--base"],
            _ => ["mr", "update", "--description", "--source-branch", "--target-branch"],
        };
        let text = ["--title", title, body_flag, body];
        if !exists {
            let base = self.base(&proposal.start)?;
            let mut create = [&[noun, "create", head_flag, branch], &text[..]].concat();
            create.extend(base.iter().flat_map(|base| [base_flag, base]));
            create.extend(proposal.draft.then_some("--draft"));
            create.extend((tool == "glab").then_some("--yes"));
            match self.run(tool, &create) {
                Err(error) if error.detail.as_ref().is_some_and(|said| said.contains("already exists")) => {}
                created => return created.map(|url| Some(Opened { url, updated: false })),
            }
        }
        self.run(tool, &[&[noun, edit, branch], &text[..]].concat()).map(|url| Some(Opened { url, updated: true }))
    }

    fn tool(&self) -> Result<Option<&'static str>> {
        let url = self.repo.git.call(&["config", &format!("remote.{}.url", self.name)]).answer()?.unwrap_or_default();
        let tools: &[&str] = match url {
            _ if url.contains("github.com") => &["gh"],
            _ if url.contains("gitlab") => &["glab", "gh"],
            _ => &["gh", "glab"],
        };
        Ok(tools.iter().copied().find(|tool| self.repo.git.env.which(tool).is_some()))
    }

    /// The branch of the remote that the work started from: the user's own, or else one that has `start` if the
    /// remote's default lacks it. With None, the forge takes its default.
    fn base(&self, start: &CommitId) -> Result<Option<String>> {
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
        let is_default = names.iter().any(|name| ["HEAD", "main", "master"].contains(name));
        Ok(names.into_iter().find(|name| !is_default && !is_of_a_job(name)).map(Into::into))
    }

    /// How many of the commits up to `start` the remote lacks, as far as the last fetch tells.
    pub fn lacks(&self, start: &CommitId) -> Result<u64> {
        let count = self.repo.git.call(&["rev-list", "--count", start.as_str(), "--not"]);
        Ok(count.arg(format!("--remotes={}", self.name)).text()?.parse().unwrap_or_default())
    }

    /// Returns the address that the tool prints.
    fn run(&self, tool: &str, args: &[&str]) -> Result<Option<String>> {
        let env = self.repo.git.env.clone().with("GH_PROMPT_DISABLED", "1").with("NO_COLOR", "1");
        let output = exec::trusted_until(self.cancel, tool, args, self.repo.root(), &env, b"");
        let output = output.context(ErrorKind::Git, format!("the branch was pushed, but {tool} cannot be run"))?;
        if !output.status.success() {
            return Err(Error::new(
                ErrorKind::Git,
                format!("the branch was pushed, but `{tool} {} {}` failed", args[0], args[1]),
            )
            .detail(String::from_utf8_lossy(&output.stderr).trim())
            .hint(format!("check `{tool} auth status`, and try again")));
        }
        let said = String::from_utf8_lossy(&output.stdout);
        Ok(said
            .split_whitespace()
            .rfind(|word| word.starts_with("https://") || word.starts_with("http://"))
            .map(Into::into))
    }
}
