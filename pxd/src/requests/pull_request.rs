//! `worktree.pull_request`.

use px_base::env::Env;
use px_base::hash::sha256;
use px_ecosystems::condense::cap;
use px_proto::{Error, Proof, PullRequest, PullRequestParams, Result, Session, SessionId};
use px_workspace::forge::{Forge, Proposal, Request, RequestState, Requests};
use px_workspace::git::{Changeset, Remote, Repo, name_some};
use px_workspace::task::{blocking, cancelling_on};

use super::caller::Caller;
use crate::session::{self, Locked, for_forge, require_pass};
use crate::state::Record;
use crate::store::Step;

/// Three parts of this size stay within what GitHub takes for a body.
const MAX_PART_BYTES: usize = 16_000;

pub async fn pull_request(caller: Caller, params: PullRequestParams) -> Result<PullRequest> {
    let session = caller.hub.worker(&params.id)?.lock_at_rest().await?;
    let request = publish(&caller, &session, params).await?;
    session.writer.commit(|record| record.note_reported(result_key(record)))?;
    Ok(request)
}

/// Pushes the session's result, and opens or updates its request. It is safe to repeat.
pub async fn publish(caller: &Caller, session: &Locked, params: PullRequestParams) -> Result<PullRequest> {
    let PullRequestParams { id, draft, allow_secrets } = params;
    session.recover().await?;
    let workspace = session.own_workspace(&caller.client.env).await?;
    let verdict = session.current_verdict(&workspace).await?;
    if !draft {
        require_pass(&id, verdict, &format!("pxctl pr {id} --draft"))?;
    }
    let change = session.changeset(&workspace).await?;
    let record = session.journal.record();
    let Some(worktree) = record.files().worktree().filter(|_| change.result != change.start) else {
        return Err(Error::usage(format!("session {id} changed no files")).hint("`pxctl show` says why"));
    };
    if change.uncommitted {
        let message = format!("the branch of session {id} holds your uncommitted work, so it was not pushed");
        return Err(Error::usage(message).hint(format!("commit that work, then run `pxctl rebase {id} --onto HEAD`")));
    }

    let env = caller.client.env.clone().with_secrets(&caller.secrets(session));
    let task = caller.hub.services.store.steps(record.id(), record.cursor())?.iter().find_map(Step::prompt);
    let task = record.role().goal().map(|goal| goal.words.join("\n\n")).or(task);
    let job = session::view(&caller.hub, session)?;
    let message = session::commit_message(&record, record.ending());
    let proposal = Proposal {
        branch: worktree.plan.branch.clone(),
        base: None,
        title: for_forge(message.lines().next().unwrap_or_default(), &record, &env),
        body: body(task.as_deref().unwrap_or(record.title()), &job, &record, &env),
        draft,
    };
    let cancel = session.new_cancel_token();
    let repo = workspace.repo().clone();
    let sending = {
        let cancel = cancel.clone();
        blocking(move || {
            let source = Remote::for_pushing(&repo, &cancel)?;
            if !allow_secrets {
                refuse_secrets(&source, &change, &env, &id)?;
            }
            send(&repo, &source, &record, &change, proposal)
        })
    };
    let request = cancelling_on(caller.connection.lines.closed(), &cancel, sending).await?;
    if let Some(url) = request.url.clone() {
        session.writer.commit(|record| record.note_pull_request(url, draft))?;
    }
    Ok(request)
}

/// Tells one result of a session from another, so that a forge hears of each once.
pub fn result_key(record: &Record) -> String {
    let result = record.files().result().map(ToString::to_string).unwrap_or_default();
    let verdict = record.verdict().map_or("none", |verdict| verdict.as_str());
    format!("{:.12}", sha256(format!("{} {} {result} {verdict}", record.thread().rounds, record.cursor().turns)))
}

fn refuse_secrets(remote: &Remote, change: &Changeset, env: &Env, id: &SessionId) -> Result<()> {
    let paths = remote.secrets_in(&change.start, &change.result, env.secrets())?;
    if paths.is_empty() {
        return Ok(());
    }
    Err(Error::usage(format!("the work of session {id} holds a secret, so it was not pushed"))
        .detail(name_some(paths))
        .hint(format!("have it taken out with `pxctl send {id} '…'`, or if it is made up, add --allow-secrets")))
}

fn send(
    repo: &Repo,
    source: &Remote,
    record: &Record,
    change: &Changeset,
    mut proposal: Proposal,
) -> Result<PullRequest> {
    let target = source.target()?;
    let branch = proposal.branch.clone();
    let other_commits = target.lacks(&change.start)?;
    let pushed = PullRequest { remote: source.name.clone(), branch, other_commits, ..PullRequest::default() };
    let Some(forge) = Forge::find(source, &target)? else {
        source.push(record.id(), &proposal.branch, &change.result)?;
        let todo = format!(
            "Open a pull request from {} on your forge's site. px can do that on GitHub and GitLab, once gh or glab is \
             installed and logged in to that host.",
            proposal.branch
        );
        return Ok(PullRequest { todo: Some(todo), ..pushed });
    };

    let requests = forge.requests();
    let Some(request) = open_request(requests, repo, record, change, &proposal.branch)? else {
        source.push(record.id(), &proposal.branch, &change.result)?;
        // A job for an issue began on the default branch, wherever the user's checkout is.
        if record.options().issue.is_none() {
            proposal.base = target.base(&change.start)?;
        }
        return Ok(PullRequest { url: Some(requests.open(&proposal)?.url), ..pushed });
    };
    // The title is left alone, as a person may have edited it. So is a draft that a person made of the request.
    if proposal.draft && !request.draft {
        requests.set_draft(&request, true)?;
    }
    source.push(record.id(), &proposal.branch, &change.result)?;
    requests.set_body(&request, &proposal.body)?;
    if !proposal.draft && request.draft && record.thread().draft {
        requests.set_draft(&request, false)?;
    }
    Ok(PullRequest { url: Some(request.url), updated: true, ..pushed })
}

/// After a merge, only work that has been rebased onto it may go into a new request.
fn open_request(
    requests: &dyn Requests,
    repo: &Repo,
    record: &Record,
    change: &Changeset,
    branch: &str,
) -> Result<Option<Request>> {
    let Some(request) = requests.latest(branch)? else { return Ok(None) };
    let is_below_start = |commit: &str| {
        repo.resolve(commit).and_then(|commit| repo.is_ancestor(&commit, &change.start)).unwrap_or(false)
    };
    match &request.state {
        RequestState::Open => Ok(Some(request)),
        RequestState::Merged(commit) if !is_below_start(commit) => {
            Err(Error::usage(format!("{} is merged, so nothing was pushed", request.url))
                .hint(format!("for a new request with later work, pull, and run `pxctl rebase {}` first", record.id())))
        }
        RequestState::Merged(_) | RequestState::Closed => Ok(None),
    }
}

fn body(task: &str, job: &Session, record: &Record, env: &Env) -> String {
    let verdict = job.verdict.map_or("none", |verdict| verdict.as_str());
    let mut evidence = vec![format!("The verdict of the tests is **{verdict}**.")];
    evidence.extend(job.proof.iter().map(proof));
    evidence.extend(job.notes.iter().map(|note| quoted(note)));
    let findings = job.proof.iter().flat_map(|proof| &proof.findings);
    let untested = job.proof.iter().flat_map(|proof| &proof.untested);
    let sections = [
        ("Task", quoted(task)),
        ("Summary", quoted(&record.whole_summary(&job.summary))),
        ("Proof", evidence.join("\n\n")),
        ("Untested lines", listed(untested.map(ToString::to_string))),
        ("Findings", listed(findings.map(ToString::to_string))),
    ];
    let present = sections.iter().filter(|(_, text)| !text.is_empty());
    let text: String = present.map(|(heading, text)| format!("## {heading}\n\n{text}\n\n")).collect();
    let closes = record.options().issue.as_ref().map(|issue| format!("Closes #{}.\n\n", issue.number));
    format!(
        "{}{}Made by px, in session {}.\n",
        closes.unwrap_or_default(),
        for_forge(&text, record, env),
        record.account()
    )
}

fn proof(proof: &Proof) -> String {
    match proof.explanation() {
        Some(why) => format!("The change is **unproven**: {why}."),
        None => format!(
            "The change is **proven**. These fail on the old code and pass on the new:\n\n{}",
            listed(proof.tests.iter().cloned())
        ),
    }
}

/// In a quotation, no line can be a command to the forge, or open a block that takes in what follows.
pub fn quoted(text: &str) -> String {
    let text = cap(text.trim(), MAX_PART_BYTES).replace('\r', "");
    let lines: Vec<_> = text.lines().map(|line| format!("> {line}")).collect();
    lines.join("\n")
}

fn listed(items: impl Iterator<Item = String>) -> String {
    let lines: Vec<_> = items.map(|item| format!("- `{}`", item.replace(['`', '\n', '\r'], " "))).collect();
    cap(&lines.join("\n"), MAX_PART_BYTES / 2).into_owned()
}
