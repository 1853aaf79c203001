//! The transitions of a session's conversation: what the user says, and what each turn does.

use px_base::ids::TreeId;
use px_proto::{Event, Mode, Money, Todo, Verdict};

use super::conversation::Prompt;
use super::ending::{Ending, Judged};
use super::events::Events;
use super::record::Record;
use crate::prompt::{Prefix, Sent, Status};

/// The name that the last verify result has in Zone C.
pub const VERIFY: &str = "verify";
/// Beyond this, the oldest follow-up goes.
const MAX_SUMMARIES: usize = 6;

/// What the user does.
impl Record {
    /// Queues a message for the model's next turn.
    pub fn deliver(&mut self, prompt: Prompt) -> Events {
        if self.title.is_empty() {
            self.title = prompt.title();
        }
        let event = prompt.event();
        self.inbox.push(prompt);
        // The task has changed, so an earlier pass no longer answers it.
        self.exchange.pass = None;
        self.exchange.opinion_on = None;
        event.into()
    }

    /// Takes back the messages that the model has not heard.
    pub fn withdraw(&mut self) -> Events {
        let count = self.withdrawable_messages().len();
        self.inbox.truncate(self.inbox.len() - count);
        Event::Withdrawn { count: count as u32 }.into()
    }

    /// Sets the total budget, and how many more turns the session may take.
    pub fn extend_limits(&mut self, budget: Option<Money>, more_turns: Option<u32>) {
        self.limits.budget = budget.unwrap_or(self.limits.budget);
        self.limits.turns = more_turns.map_or(self.limits.turns, |more| self.cursor.turns.saturating_add(more));
    }

    /// It holds for the rest of the session, so that the user is not asked again.
    pub fn allow_test_changes(&mut self) {
        self.options.allow_test_changes = true;
    }

    pub fn set_mode(&mut self, mode: Mode) -> Events {
        self.mode = mode;
        Event::Mode { mode }.into()
    }

    pub fn set_goal(&mut self, goal: Option<String>) -> Events {
        self.goal.clone_from(&goal);
        Event::Goal { goal }.into()
    }

    pub fn change_prefix(&mut self, prefix: &Prefix) {
        self.cursor.model = prefix.model.clone();
        self.cursor.prefix = prefix.hash.clone();
        self.cursor.window = None;
    }
}

/// What a turn does.
impl Record {
    /// Leaves a note for the model's next request.
    pub fn tell_model(&mut self, note: impl Into<String>) {
        self.cursor.notes.push(note.into());
    }

    /// Starts a request that carries the oldest `prompts` and `notes`. Any that came a moment ago wait for the next.
    pub fn begin_request(&mut self, prompts: usize, notes: usize, status: &Status) {
        self.drop_prompts(prompts);
        self.cursor.notes.drain(..notes);
        self.cursor.told = status.digest();
        self.cursor.asking = true;
        self.cursor.steps += 1;
    }

    pub fn drop_prompts(&mut self, oldest: usize) {
        self.inbox.drain(..oldest);
    }

    pub fn note_sent(&mut self, sent: Sent) {
        self.sent = Some(sent);
    }

    /// Counts a reply of the model's. An `idle` one calls no tool.
    pub fn take_reply(&mut self, idle: bool, full_miss: bool) {
        self.close_request();
        self.cursor.turns += 1;
        let exchange = &mut self.exchange;
        exchange.started.clear();
        exchange.full_misses = if full_miss { exchange.full_misses + 1 } else { 0 };
        exchange.idle_replies = if idle { exchange.idle_replies + 1 } else { 0 };
    }

    pub fn close_request(&mut self) {
        self.cursor.asking = false;
    }

    /// Notes the message that the transcript now ends in.
    pub fn set_head(&mut self, message: u32) {
        self.cursor.head = Some(message);
    }

    pub fn mark_started(&mut self, calls: impl IntoIterator<Item = String>) {
        self.exchange.started.extend(calls);
    }

    /// Notes a value of Zone C that the model knows by other means, so that it is not said again.
    pub fn note_told(&mut self, name: &str, value: &str) {
        self.cursor.told.note_told(name, value);
    }

    pub fn set_todos(&mut self, todos: Vec<Todo>) -> Events {
        self.cursor.todos.clone_from(&todos);
        Event::Todos { todos }.into()
    }

    /// Takes in a `finish`, which ends the work if `ends`. The call's result gives the model the verdict.
    pub fn note_finish(&mut self, ending: Ending, ends: bool) -> Events {
        let judged = ending.judged().cloned();
        match ending.verdict() {
            _ if ends => self.end_with(ending),
            Some(Verdict::Passed) => {
                self.exchange.advised += 1;
                // A message that came during the tests has changed the task.
                self.exchange.pass = self.inbox.is_empty().then_some(ending);
            }
            verdict => {
                self.exchange.finishes += 1;
                if verdict == Some(Verdict::Review) {
                    self.exchange.review = Some(ending);
                } else {
                    self.exchange.red = Some(ending);
                }
            }
        }
        let Some(Judged { verdict, rule, tests, .. }) = judged else { return Events::default() };
        let status = format!("the last finish gave {verdict} ({rule})");
        self.note_told(VERIFY, &status);
        self.cursor.verified = Some(status);
        Event::Verified { verdict, tests }.into()
    }

    pub fn note_heard(&mut self, keys: Vec<String>) {
        self.cursor.heard.extend(keys);
    }

    pub fn note_opinion(&mut self, tree: TreeId, objected: bool) {
        self.exchange.opinion_on = Some(tree);
        self.exchange.objected |= objected;
    }

    /// The title of a follow-up, such as "Resolve conflict", does not describe the whole change.
    pub fn set_subject(&mut self, subject: String) {
        if self.cursor.summaries.is_empty() {
            self.cursor.subject = Some(subject);
        }
    }

    /// Keeps the summary of a result for the follow-ups to add theirs to.
    pub(super) fn note_summary(&mut self, ending: &Ending) {
        let summaries = &mut self.cursor.summaries;
        let stands = matches!(ending.verdict(), Some(Verdict::Passed | Verdict::Review | Verdict::Partial));
        if stands && !summaries.contains(&ending.summary) {
            summaries.push(ending.summary.clone());
        }
        if summaries.len() > MAX_SUMMARIES {
            summaries.remove(1);
        }
    }

    /// The summaries of the first result and its follow-ups, ending in `latest`. One that a later one repeats is left out.
    pub fn whole_summary(&self, latest: &str) -> String {
        let mut parts: Vec<&str> = Vec::new();
        for summary in self.cursor.summaries.iter().map(String::as_str).chain([latest]).map(str::trim) {
            if !parts.iter().any(|earlier| earlier.contains(summary)) {
                parts.retain(|earlier| !summary.contains(earlier));
                parts.push(summary);
            }
        }
        parts.join("\n\n")
    }

    /// Leaves the transcript behind. What is appended next starts a new one, which is told the whole status again.
    pub fn start_epoch(&mut self) {
        self.epoch += 1;
        self.cursor.head = None;
        self.cursor.told.mark_stale();
        self.close_request();
    }

    pub fn learn_window(&mut self, tokens: u64) {
        self.cursor.window = Some(tokens);
    }
}
