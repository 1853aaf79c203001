//! `session.list` and `worktree.list`.

use std::time::{Duration, Instant};

use px_proto::{ListParams, Nothing, Result, Session, Sessions, WorktreeInfo, Worktrees};

use super::caller::Caller;
use crate::session;
use crate::state::Record;
use crate::store::Filter;
use px_workspace::task::blocking;

const MAX_LISTED: u32 = 2_000;
/// How long one call looks for edits that have made a verdict stale. `session.get` and every apply look for themselves.
const STALE_PATIENCE: Duration = Duration::from_millis(500);

pub async fn sessions(caller: Caller, params: ListParams) -> Result<Sessions> {
    let repo = caller.repo_root(params.cwd).await?;
    let limit = params.limit.unwrap_or(100).min(MAX_LISTED);
    let stored_limit = params.verdict.is_none().then_some(limit);
    let filter = Filter { repo, kind: params.kind, children: params.children, only_active: false, limit: stored_limit };
    let wanted = move |session: &Session| params.verdict.is_none() || session.verdict == params.verdict;
    let hub = caller.hub.clone();
    let mut sessions = blocking(move || session::describe_all(&hub, hub.services.store.records(&filter)?)).await?;
    sessions.retain(wanted);
    sessions.truncate(limit as usize);
    if !params.merges {
        return Ok(Sessions { sessions });
    }
    drop_stale_verdicts(&caller, &mut sessions).await?;
    sessions.retain(wanted);
    blocking(move || {
        session::add_merges(&caller.hub, &caller.client.env, &mut sessions);
        Ok(Sessions { sessions })
    })
    .await
}

async fn drop_stale_verdicts(Caller { hub, client, .. }: &Caller, sessions: &mut [Session]) -> Result<()> {
    let began = Instant::now();
    let waiting = |job: &&mut Session| job.verdict.is_some() && job.worktree.is_some() && !job.applied;
    let mut jobs: Vec<_> = sessions.iter_mut().filter(waiting).collect();
    // In a long list, each call then reaches other jobs.
    fastrand::shuffle(&mut jobs);
    for job in jobs {
        if began.elapsed() > STALE_PATIENCE {
            break;
        }
        hub.worker(&job.id)?.drop_stale_verdict(&client.env).await;
        *job = session::view(hub, &*hub.session(&job.id)?)?;
    }
    Ok(())
}

pub fn worktrees(caller: Caller, _: Nothing) -> Result<Worktrees> {
    let describe = |record: &Record| {
        let plan = record.files().worktree()?.plan.clone();
        Some(WorktreeInfo { id: record.id().clone(), repo: record.repo().into(), path: plan.path, branch: plan.branch })
    };
    let records = caller.hub.services.store.records(&Filter { children: true, ..Filter::default() })?;
    Ok(Worktrees { worktrees: records.iter().filter_map(describe).collect() })
}
