//! `session.list` and `worktree.list`.

use px_proto::{ListParams, Nothing, Result, Sessions, WorktreeInfo, Worktrees};

use super::caller::{Caller, require_absolute};
use crate::session;
use crate::state::Record;
use crate::store::Filter;
use crate::workspace::Repo;

pub fn sessions(Caller { hub, client, .. }: Caller, params: ListParams) -> Result<Sessions> {
    params.cwd.as_deref().map(require_absolute).transpose()?;
    let repo = params.cwd.map(|cwd| Repo::discover(&cwd, &client.env)).transpose()?.map(|repo| repo.root().into());
    let limit = Some(params.limit.unwrap_or(100).min(2_000));
    let filter = Filter { repo, kind: params.kind, children: params.children, only_active: false, limit };
    Ok(Sessions { sessions: session::describe_all(&hub, hub.services.store.records(&filter)?)? })
}

pub fn worktrees(caller: Caller, _: Nothing) -> Result<Worktrees> {
    let describe = |record: &Record| {
        let plan = record.files().worktree()?.plan.clone();
        Some(WorktreeInfo { id: record.id().clone(), repo: record.repo().into(), path: plan.path, branch: plan.branch })
    };
    let records = caller.hub.services.store.records(&Filter { children: true, ..Filter::default() })?;
    Ok(Worktrees { worktrees: records.iter().filter_map(describe).collect() })
}
