//! Notices a model that is stuck: the same failure again and again, or the same round of calls.

use std::collections::{HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use px_proto::{Error, ErrorKind, SessionId};

use crate::state::{Stop, StopReason};
use crate::tools::{Action, Invocation, Tool, ToolResult};
use px_base::text::{Pattern, one_line, pattern};

const REPEATS: usize = 3;
const LONGEST_CIRCLE: usize = 8;
/// Calls that succeed get longer to show that they lead nowhere.
const CIRCLING_CALLS: usize = 12;
/// Replies that lead to no call all count as the same failure, whatever was wrong with each.
const WASTED_REPLY: u64 = 0;

/// What differs between two runs of the same failure: durations, addresses and px's own notes.
static NOISE: Pattern = pattern!(r"(?-u)[0-9]+(\.[0-9]+)? ?m?s\b|0x[0-9a-f]{6,}|[0-9]+\.log|' \([0-9]+\) panicked");

#[derive(Default)]
pub struct Storm {
    recent: VecDeque<Observed>,
    /// The hashes from the current reply. Its copies of a call count once, as the model has seen none of their results.
    in_reply: HashSet<u64>,
    /// The calls that go round, once it is a storm. Later calls in the same reply do not undo that.
    found: Option<Vec<Observed>>,
}

#[derive(Clone)]
struct Observed {
    hash: u64,
    call: String,
    error: Option<String>,
}

impl Storm {
    pub fn begin_reply(&mut self) {
        self.in_reply.clear();
    }

    pub fn observe(&mut self, call: &Invocation, result: &ToolResult) {
        let waiting_for_a_job = matches!(call.tool, Ok(Tool::Use(Action::Output(_)))) && result.ok;
        if waiting_for_a_job {
            return;
        }
        let mut hasher = DefaultHasher::new();
        let text = NOISE.replace_all(&result.text, "");
        (&call.identity, text).hash(&mut hasher);
        let error = (!result.ok).then(|| one_line(&result.note, 200));
        self.push(Observed {
            hash: hasher.finish(),
            call: format!("{} {}", call.name, call.title).trim().into(),
            error,
        });
    }

    pub fn observe_wasted_reply(&mut self, why: &str) {
        self.push(Observed { hash: WASTED_REPLY, call: "a wasted reply".into(), error: Some(why.into()) });
    }

    pub fn wasted_in_a_row(&self) -> u32 {
        self.recent.iter().take_while(|observed| observed.hash == WASTED_REPLY).count() as u32
    }

    fn push(&mut self, observed: Observed) {
        if !self.in_reply.insert(observed.hash) {
            return;
        }
        self.recent.push_front(observed);
        self.recent.truncate(REPEATS * LONGEST_CIRCLE);
        let storm = (1..=LONGEST_CIRCLE).find(|&period| {
            let failing = self.recent.iter().take(period).all(|observed| observed.error.is_some());
            let fewest = if failing { 0 } else { CIRCLING_CALLS };
            self.repeats(period, fewest.max(period * REPEATS))
        });
        if let Some(period) = storm {
            self.found.get_or_insert_with(|| self.recent.iter().take(period).rev().cloned().collect());
        }
    }

    /// Whether the last `length` calls go round every `period`.
    fn repeats(&self, period: usize, length: usize) -> bool {
        self.recent.len() >= length && (period..length).all(|n| self.recent[n].hash == self.recent[n - period].hash)
    }

    /// The first sign of a loop, which a higher temperature may yet break.
    pub fn repeating(&self) -> bool {
        (1..=LONGEST_CIRCLE).any(|period| self.repeats(period, 2 * period))
    }

    pub fn stop(&self, id: &SessionId) -> Option<Stop> {
        let message = match self.found.as_deref()? {
            [Observed { hash: WASTED_REPLY, error: Some(error), .. }] => {
                format!("three replies in a row led nowhere: {error}")
            }
            [Observed { call, error: Some(error), .. }] => format!("`{call}` failed three times in a row: {error}"),
            round => {
                let calls: Vec<_> = round.iter().map(|observed| format!("`{}`", observed.call)).collect();
                format!("the calls went round in circles with the same results: {}", calls.join(", "))
            }
        };
        let hint = format!("say what to try instead: pxctl send {id} '…'");
        Some(StopReason::Storm.because(Error::new(ErrorKind::Other, message).hint(hint)))
    }
}

/// What px says in the model's place.
pub fn explanation(stop: &Stop) -> String {
    format!(
        "I have stopped, because {}. Trying the same again will not help. What would: the right path or command, \
         a missing dependency or permission, or another approach.",
        stop.error.message.trim_end_matches('.')
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prompt::{ToolCall, ToolSet};

    /// The number of the call that makes it a storm. A capital letter is a command that fails.
    fn stops_at(commands: &str) -> Option<usize> {
        let mut storm = Storm::default();
        commands.chars().enumerate().find_map(|(n, command)| {
            let call =
                ToolCall { id: "1".into(), name: "bash".into(), arguments: format!(r#"{{"command":"{command}"}}"#) };
            let result = ToolResult { ok: command.is_lowercase(), ..ToolResult::ok(format!("done in 0.{n}s"), "") };
            storm.begin_reply();
            storm.observe(&Invocation::new(&call, ToolSet::All), &result);
            storm.stop(&"a".into()).map(|_| n + 1)
        })
    }

    #[test]
    fn repeated_failures_and_circles_are_storms_and_progress_is_not() {
        assert_eq!(stops_at("aAAA"), Some(4));
        assert_eq!(stops_at("ABABAB"), Some(6));
        assert_eq!(stops_at("aTbTaTbTaTbT"), Some(12));
        assert_eq!(stops_at("abcdeTabcdeTabcdeT"), Some(18));
        assert_eq!(stops_at("AAbAAcAAdAAeAA"), None);
        assert_eq!(stops_at("aTbTcTdTeTfTgT"), None);
    }
}
