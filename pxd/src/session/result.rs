//! A session's result, as an apply, a rebase or a pull request takes it.

use px_proto::{Error, ErrorKind, Result, Rule, SessionId, Verdict};

use super::handle::{Handle, Locked};
use crate::state::Worktree;
use px_base::env::Env;
use px_workspace::git::{Changeset, Destination, Repo, Workspace, name_some};
use px_workspace::task::blocking;

impl Locked {
    /// Markers that px's own rebase wrote are nobody's work, so not even force applies them.
    pub(super) async fn refuse_markers(&self, workspace: &Workspace) -> Result<()> {
        let worktree = self.journal.read(|record| record.files().worktree().cloned());
        let Some(Worktree { plan, start_tree, committed: Some((_, tree)), .. }) = worktree else { return Ok(()) };
        let workspace = workspace.clone();
        let paths = blocking(move || workspace.unresolved(&start_tree, &tree)).await?;
        if paths.is_empty() {
            return Ok(());
        }
        let hint = format!("resolve them in {}, or with `pxctl send {} '…'`", plan.path.display(), self.id());
        Err(Error::new(ErrorKind::Conflict, "the change still has conflict markers, so nothing was applied")
            .detail(name_some(paths))
            .hint(hint))
    }

    /// A `review` for changed tests is only the headline. Work that is also still red is no more done than without them.
    pub(super) fn refuse_red_review(&self) -> Result<()> {
        let record = self.journal.record();
        let Some(judged) = record.judged().filter(|judged| judged.rule == Rule::TestsChanged) else { return Ok(()) };
        let known = self.required_recipe()?.known_failures;
        let failing: Vec<_> = judged.tests.still_failing.iter().filter(|name| !known.contains(name)).collect();
        if failing.is_empty() {
            return Ok(());
        }
        let id = self.id();
        Err(Error::usage(format!("session {id} did not pass: beside its changes to tests, these still fail"))
            .detail(name_some(failing))
            .hint(format!("go on with `pxctl send {id} '…'`, or take it as it is with `pxctl apply {id} --force`")))
    }

    /// The files of a session that has a worktree.
    pub async fn own_workspace(&self, env: &Env) -> Result<Workspace> {
        if self.journal.read(|record| record.files().in_place()) {
            return Err(Error::usage(format!("session {} works in place", self.id()))
                .hint("its changes are in your checkout already"));
        }
        self.recovered_workspace(env).await
    }

    /// What was judged. With no verdict, it is all that there is now: edits by hand, and commits on the branch.
    /// The verdict must be current.
    pub async fn changeset(&self, workspace: &Workspace) -> Result<Changeset> {
        let record = self.journal.record();
        if let Some(worktree) = record.files().worktree()
            && record.judged().is_none()
            && workspace.root().is_dir()
        {
            let files = workspace.clone();
            let branch = worktree.plan.branch.clone();
            blocking(move || if files.is_behind(&branch)? { files.reattach(&branch) } else { Ok(()) }).await?;
            self.commit_work(workspace, record.ending()).await?;
        }
        self.journal.read(|record| record.files().changeset()).ok_or_else(|| {
            Error::usage(format!("session {} has nothing to apply", self.id()))
                .hint("`pxctl show` says why it made no change")
        })
    }
}

impl Handle {
    /// What the session's checkout is on now.
    pub async fn current_destination(&self, env: &Env) -> Result<Destination> {
        let checkout = self.journal.read(|record| record.repo().to_owned());
        let env = env.clone();
        blocking(move || Repo::discover(&checkout, &env)?.destination()).await
    }
}

/// `otherwise` is the command that takes the result as it is.
pub fn require_pass(id: &SessionId, verdict: Option<Verdict>, otherwise: &str) -> Result<()> {
    let why = match verdict {
        Some(Verdict::Passed | Verdict::Review) => return Ok(()),
        Some(verdict) => format!("its verdict is {verdict}"),
        None => "it has no verdict: its files have not been judged as they are now".into(),
    };
    Err(Error::usage(format!("session {id} did not pass"))
        .detail(why)
        .hint(format!("go on with `pxctl send {id} '…'`, or take it as it is with `{otherwise}`")))
}
