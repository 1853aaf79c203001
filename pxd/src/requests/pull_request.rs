//! `worktree.pull_request`.

use px_proto::{Error, Proof, PullRequest, PullRequestParams, Result, Session};

use super::caller::Caller;
use crate::session::{self, require_pass};
use crate::store::Step;
use px_ecosystems::condense::cap;
use px_workspace::git::{Proposal, Remote};
use px_workspace::task::{blocking, cancelling_on};

/// Three parts of this size stay within what GitHub takes for a body.
const MAX_PART_BYTES: usize = 16_000;

pub async fn pull_request(caller: Caller, PullRequestParams { id, draft }: PullRequestParams) -> Result<PullRequest> {
    let session = caller.hub.worker(&id)?.lock_at_rest().await?;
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
        return Err(Error::usage(format!(
            "the branch of session {id} holds your uncommitted work, so it was not pushed"
        ))
        .hint(format!("commit that work, then run `pxctl rebase {id} --onto HEAD`")));
    }
    let task = caller.hub.services.store.steps(record.id(), record.cursor())?.iter().find_map(Step::prompt);
    let task = record.role().goal().map(|goal| goal.words.join("\n\n")).or(task);
    let proposal = Proposal {
        branch: worktree.plan.branch.clone(),
        start: change.start,
        title: session::commit_message(&record, record.ending()).lines().next().unwrap_or_default().into(),
        body: body(task.as_deref().unwrap_or(record.title()), &session::view(&caller.hub, &session)?),
        draft,
    };
    let exists = record.pull_request().is_some();
    let cancel = session.new_cancel_token();
    let publish = {
        let cancel = cancel.clone();
        let id = session.id().clone();
        blocking(move || {
            let remote = Remote::find(workspace.repo(), &cancel)?;
            let other_commits = remote.lacks(&proposal.start)?;
            remote.push(&id, &proposal.branch, &change.result)?;
            Ok((remote.propose(&proposal, exists)?, remote.name, proposal.branch, other_commits))
        })
    };
    let (opened, remote, branch, other_commits) =
        cancelling_on(caller.connection.lines.closed(), &cancel, publish).await?;
    let Some(opened) = opened else {
        let todo = format!(
            "Open a pull request from {branch} on your forge's site, or install gh or glab and run this again."
        );
        return Ok(PullRequest { remote, branch, url: None, updated: false, todo: Some(todo), other_commits });
    };
    let url = opened.url.or(record.pull_request().map(Into::into));
    session.writer.commit(|record| record.note_pull_request(url.clone()))?;
    Ok(PullRequest { remote, branch, url, updated: opened.updated, todo: None, other_commits })
}

fn body(task: &str, job: &Session) -> String {
    let verdict = job.verdict.map_or("none", |verdict| verdict.as_str());
    let mut evidence = vec![format!("The verdict of the tests is **{verdict}**.")];
    evidence.extend(job.proof.iter().map(proof));
    evidence.extend(job.notes.iter().map(|note| quoted(note)));
    let findings = job.proof.iter().flat_map(|proof| &proof.findings);
    let sections = [
        ("Task", quoted(task)),
        ("Summary", quoted(&job.summary)),
        ("Proof", evidence.join("\n\n")),
        ("Findings", listed(findings.map(ToString::to_string))),
    ];
    let present = sections.iter().filter(|(_, text)| !text.is_empty());
    let text: String = present.map(|(heading, text)| format!("## {heading}\n\n{text}\n\n")).collect();
    format!("{text}Made by px, in session {}.\n", job.id).replace('\0', "")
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

/// In a quotation, no line can be a command to the forge, or open a comment that hides what follows.
fn quoted(text: &str) -> String {
    cap(text.trim(), MAX_PART_BYTES)
        .replace('\r', "")
        .lines()
        .map(|line| format!("> {line}"))
        .collect::<Vec<_>>()
        .join("\n")
}

fn listed(items: impl Iterator<Item = String>) -> String {
    let lines: Vec<_> = items.map(|item| format!("- `{}`", item.replace(['`', '\n', '\r'], " "))).collect();
    cap(&lines.join("\n"), MAX_PART_BYTES / 2).into_owned()
}
