//! What a job has heard and said on a forge.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::record::Record;

/// The issue that a job was started for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Issue {
    /// Such as `github.com/owner/name`.
    pub project: String,
    pub number: u64,
    /// The id of the newest comment that the task includes.
    pub last_comment: u64,
}

/// It changes in the same commit as the message that it is about, so nothing is heard twice or lost.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Thread {
    /// A key for each comment, review, red CI run and conflict that has been dealt with.
    pub heard: BTreeSet<String>,
    /// How many messages the forge has led to.
    pub rounds: u32,
    /// How many of those in a row were for red CI, with no word from a person.
    pub red_rounds: u32,
    /// Whether the forge has yet to be told what came of the last round.
    pub owes_reply: bool,
    /// The key of the last result that the forge was told of.
    pub reported: Option<String>,
    /// Whether px last wanted the pull request to be a draft.
    pub draft: bool,
    /// The request or the issue is merged or closed, so there is nothing more to look for.
    pub closed: bool,
}

impl Record {
    pub fn thread(&self) -> &Thread {
        &self.thread
    }

    /// The address of the session's pull request.
    pub fn pull_request(&self) -> Option<&str> {
        self.pull_request.as_deref()
    }

    pub fn note_pull_request(&mut self, url: String, draft: bool) {
        self.pull_request = Some(url);
        self.thread.draft = draft;
        self.thread.closed = false;
    }

    /// Readies the session for text from a forge. The tests then run with less than they had for the baseline.
    pub fn expect_round(&mut self) {
        self.baseline_stale |= !self.options.restricted;
        self.options.restricted = true;
        self.thread.owes_reply = true;
    }

    pub fn begin_round(&mut self, heard: Vec<String>, red_rounds: u32) {
        self.expect_round();
        self.thread.heard.extend(heard);
        self.thread.rounds += 1;
        self.thread.red_rounds = red_rounds;
    }

    pub fn note_dealt_with(&mut self, key: String) {
        self.thread.heard.insert(key);
    }

    pub fn note_green_ci(&mut self) {
        self.thread.red_rounds = 0;
    }

    pub fn note_reported(&mut self, key: String) {
        self.thread.reported = Some(key);
        self.thread.owes_reply = false;
    }

    pub fn close_thread(&mut self, merged: bool) {
        self.thread.closed = true;
        if let Some(worktree) = self.files.worktree_mut().filter(|_| merged) {
            worktree.applied = true;
            worktree.last_applied = worktree.committed.as_ref().map(|(commit, _)| commit.clone());
        }
    }
}
