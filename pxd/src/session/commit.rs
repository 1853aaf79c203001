//! Puts a session's work on its branch, and keeps its verdict true to its files.

use std::sync::Arc;

use px_proto::{Kind, Result, Verdict};

use super::forge::for_forge;
use super::handle::{Handle, Locked};
use crate::state::{Ending, Record};
use px_base::env::Env;
use px_base::text::one_line;
use px_ecosystems::condense::cap;
use px_workspace::git::{TreeId, Workspace};
use px_workspace::task::blocking;

/// The model's title is kept whole, within reason. A subject that is taken from the task is cut to git's usual width.
const MAX_TITLE_CHARS: usize = 200;
const MAX_SUBJECT_CHARS: usize = 70;
const BODY_COLUMNS: usize = 72;
const MAX_SUMMARY_BYTES: usize = 4_000;

impl Handle {
    /// A checkpoint of the session's files. While verify has the old tests swapped in, it gives the real ones.
    pub async fn current_tree(&self, workspace: &Workspace) -> Result<TreeId> {
        let workspace = workspace.clone();
        let folder = self.folder();
        blocking(move || {
            if let Some(tree) = px_judge::tree_under_test(&folder) {
                return Ok(tree);
            }
            let checkpoint = workspace.checkpoint()?;
            // Verify may have begun meanwhile.
            Ok(px_judge::tree_under_test(&folder).unwrap_or(checkpoint.tree))
        })
        .await
    }

    /// Drops the verdict of a session at rest if its files were edited since. It never waits for the lock.
    pub async fn drop_stale_verdict(self: &Arc<Self>, env: &Env) {
        // A repository that has gone is no reason not to describe the session.
        if self.journal.read(|record| record.judged().is_some())
            && !super::was_interrupted(&self.folder())
            && let Some(session) = self.try_lock_at_rest()
            && let Ok(workspace) = session.recovered_workspace(env).await
            && let Err(error) = session.current_verdict(&workspace).await
        {
            tracing::warn!(%error, "a worktree was not checked for edits");
        }
    }
}

impl Locked {
    /// Commits the tree that `ending` judged, or else the files as they are. In place it only takes a checkpoint.
    pub async fn commit_work(&self, workspace: &Workspace, ending: Option<&Ending>) -> Result<TreeId> {
        let record = self.journal.record();
        let message = with_trailers(&commit_message(&record, ending), &record, ending);
        let judged = ending.and_then(Ending::judged).map(|judged| judged.tree.clone());
        let workspace = workspace.clone();
        let committed = blocking(move || {
            let tree = judged.map_or_else(|| workspace.checkpoint().map(|checkpoint| checkpoint.tree), Ok)?;
            let Some(worktree) = record.files().worktree() else { return Ok((None, tree)) };
            let plan = &worktree.plan;
            Ok((Some(workspace.commit(&plan.branch, &plan.start, &worktree.start_tree, &tree, &message)?), tree))
        });
        let (commit, tree) = committed.await?;
        if let Some(commit) = commit {
            self.writer.commit(|record| record.note_commit(commit, tree.clone()))?;
        }
        Ok(tree)
    }

    /// Saves under a ref what was written in the worktree while tests ran there, and returns a note that says so.
    pub async fn save_overwritten_edits(&self, env: &Env) -> Option<String> {
        let folder = self.folder();
        if !px_judge::has_overwritten(&folder) {
            return None;
        }
        let name = format!("refs/px/saved/{}-during-tests", self.id());
        let save = async {
            let workspace = self.workspace(env).await?;
            blocking(move || px_judge::save_overwritten(&workspace, &folder, &name)).await
        };
        save.await
            .unwrap_or_else(|error| Some(format!("edits made during the tests are not saved yet: {}", error.message)))
    }

    /// Returns the verdict, after dropping it if the files or the branch have been edited since it was given.
    pub async fn current_verdict(&self, workspace: &Workspace) -> Result<Option<Verdict>> {
        let record = self.journal.record();
        if let Some(judged) = record.judged().cloned().filter(|_| workspace.root().is_dir()) {
            let workspace = workspace.clone();
            let untouched = blocking(move || {
                let behind = record.files().plan().map_or(Ok(false), |plan| workspace.is_behind(&plan.branch))?;
                Ok(!behind && workspace.checkpoint()?.tree == judged.tree)
            });
            if !untouched.await? {
                self.writer.commit(Record::drop_verdict)?;
            }
        }
        Ok(self.journal.read(Record::verdict))
    }

    /// Brings the verdict and the branch up to date with the files of a session at rest.
    pub async fn sync_branch(&self, workspace: &Workspace) -> Result<()> {
        self.current_verdict(workspace).await?;
        self.commit_work(workspace, self.journal.record().ending()).await.map(drop)
    }

    /// Tidies up after commands were run for a session at rest, so that its branch is free to check out again.
    pub async fn close_workdir(&self, env: &Env) -> Result<()> {
        let workspace = self.workspace(env).await?;
        if self.journal.read(Record::kind) != Kind::Chat {
            self.end_processes().await;
        }
        if workspace.in_place() { Ok(()) } else { self.sync_branch(&workspace).await }
    }
}

/// Tells the user of the ignored files in a judged worktree, as its commit lacks them.
pub async fn note_ignored_files(workspace: &Workspace, ending: &mut Ending) -> Result<()> {
    const NOTE: &str = "Git ignores these files in the worktree, so the commit lacks them: ";
    const MAX_NAMED: usize = 10;
    if ending.judged().is_none() {
        return Ok(());
    }
    let workspace = workspace.clone();
    let ignored = blocking(move || workspace.ignored_work()).await?;
    ending.notes.retain(|note| !note.starts_with(NOTE));
    if !ignored.is_empty() {
        let more = if ignored.len() > MAX_NAMED { " and more" } else { "" };
        ending.notes.push(format!("{NOTE}{}{more}", ignored[..ignored.len().min(MAX_NAMED)].join(", ")));
    }
    Ok(())
}

/// The subject and the summary.
pub fn commit_message(record: &Record, ending: Option<&Ending>) -> String {
    let subject = match record.cursor().subject.as_deref() {
        Some(title) => one_line(title.trim().trim_end_matches('.'), MAX_TITLE_CHARS),
        None => one_line(record.title().trim_end_matches(" …").trim_end_matches('.'), MAX_SUBJECT_CHARS),
    };
    let summary = record.whole_summary(ending.map_or("", |ending| &ending.summary));
    let mut text = format!("{subject}\n\n{}", cap(&summary, MAX_SUMMARY_BYTES));
    // A forge reads the commits that it is pushed as it reads a comment.
    if record.options().restricted {
        text = for_forge(&text, record, &Env::default());
    }
    let (subject, summary) = text.split_once("\n\n").unwrap_or((&text, ""));
    let lines: Vec<_> = summary.lines().map(wrap).collect();
    format!("{subject}\n\n{}", lines.join("\n")).trim().replace(|c: char| c.is_control() && c != '\n', "")
}

/// Breaks a line of prose at git's usual width, which commit-message hooks often enforce. Indented code stays.
fn wrap(line: &str) -> String {
    if line.starts_with([' ', '\t']) {
        return line.into();
    }
    let mut lines: Vec<String> = Vec::new();
    for word in line.split(' ') {
        match lines.last_mut().filter(|last| last.chars().count() + word.chars().count() < BODY_COLUMNS) {
            Some(last) => *last += &format!(" {word}"),
            None => lines.push(word.into()),
        }
    }
    lines.join("\n")
}

pub fn with_trailers(message: &str, record: &Record, ending: Option<&Ending>) -> String {
    let verdict = ending.and_then(Ending::verdict).map_or("none", Verdict::as_str);
    let fixed = ending.and_then(Ending::judged).map_or(0, |judged| judged.tests.fixed.len());
    let fixed = if fixed > 0 { format!("Px-Tests-Fixed: {fixed}\n") } else { String::new() };
    // Git sees trailers only in the last paragraph, so px's join those that the message has.
    let message = message.trim();
    let is_trailer = |line: &str| line.split_once(": ").is_some_and(|(key, _)| !key.contains(char::is_whitespace));
    let has_trailers = message.rsplit_once("\n\n").is_some_and(|(_, last)| last.lines().all(is_trailer));
    let gap = if has_trailers { "\n" } else { "\n\n" };
    format!("{message}{gap}Px-Session: {}\nPx-Verdict: {verdict}\n{fixed}", record.id()).trim_start().into()
}
