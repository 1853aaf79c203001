//! Works out where a rewind or a fork leads.

use px_proto::{Error, Kind, Result};

use crate::state::{Position, Record};
use crate::store::Step;
use px_workspace::git::TreeId;

/// A state of the session, and the way to it from the present one.
pub struct Target {
    pub position: Position,
    /// The files before and after each write that has to be reversed, oldest first.
    pub writes: Vec<(TreeId, TreeId)>,
    /// The user's words that are taken back.
    pub prompt: Option<String>,
}

impl Target {
    pub fn present(record: &Record) -> Self {
        Self { position: Position { ending: None, ..record.position() }, writes: Vec::new(), prompt: None }
    }

    /// Just before the first of `steps`, which run to the present.
    pub fn before(record: &Record, steps: &[Step], now: &TreeId) -> Self {
        let first = steps.first().cloned().unwrap_or_default();
        let keeps_task = record.kind() == Kind::Run && first.before.steps == 0;
        let prompt = first.prompt().filter(|_| !keeps_task);
        let inbox = if keeps_task { first.prompts } else { Vec::new() };
        Self { position: Position { cursor: first.before, inbox, ending: None }, writes: writes(steps, now), prompt }
    }

    /// A message that was never sent to the model counts as the latest exchange.
    pub fn exchanges_ago(record: &Record, steps: &[Step], count: u32, now: &TreeId) -> Result<Self> {
        let mut steps = steps.to_vec();
        steps.push(Step { before: record.cursor().clone(), prompts: record.inbox().into(), ..Step::default() });
        let starts: Vec<_> = (0..steps.len()).rev().filter(|&index| !steps[index].prompts.is_empty()).collect();
        match (count as usize).checked_sub(1).and_then(|back| starts.get(back)) {
            Some(&start) => Ok(Self::before(record, &steps[start..], now)),
            None if starts.is_empty() => Err(Error::usage("there is nothing to rewind").hint("send a message first")),
            None => Err(Error::usage(format!("cannot go back {count} exchanges"))
                .hint(format!("the session has {}", starts.len()))),
        }
    }

    /// Where the session stood before its last rewind.
    pub fn undoing(record: &Record) -> Result<Self> {
        let missing = || Error::usage("there is no rewind to undo").hint("one can be undone until the next message");
        let undo = record.undo().cloned().ok_or_else(missing)?;
        Ok(Self { position: undo.position, writes: vec![undo.trees], prompt: None })
    }
}

/// The steps from the first of `turn` on.
pub fn from_turn(steps: &[Step], turn: u32) -> Result<&[Step]> {
    let found = steps.iter().position(|step| step.turn() == turn).map(|index| &steps[index..]);
    found.ok_or_else(|| {
        let hint = steps.last().map_or("it has had none yet".into(), |last| format!("give 1 to {}", last.turn()));
        Error::usage(format!("the session has no turn {turn}")).hint(hint)
    })
}

fn writes(steps: &[Step], now: &TreeId) -> Vec<(TreeId, TreeId)> {
    let (mut writes, mut next) = (Vec::new(), now);
    for step in steps.iter().rev() {
        if let Some(before) = &step.tree_before {
            // A crash can lose the checkpoint after a step. The next one that was taken then stands in for it.
            writes.push((before.clone(), step.tree_after.as_ref().unwrap_or(next).clone()));
            next = before;
        }
    }
    writes.reverse();
    writes
}
