//! `session.turns`.

use px_proto::{IdParams, Result, Turn, Turns};

use super::caller::Caller;
use crate::store::Step;
use px_workspace::git::TreeId;

pub fn turns(Caller { hub, .. }: Caller, params: IdParams) -> Result<Turns> {
    let record = hub.worker(&params.id)?.journal.record();
    let steps = hub.services.store.steps(record.id(), record.cursor())?;
    let turn = |steps: &[Step]| {
        let last = steps.last()?;
        let prompts: Vec<_> = steps.iter().filter_map(Step::prompt).collect();
        Some(Turn {
            turn: last.turn(),
            prompt: (!prompts.is_empty()).then(|| prompts.join("\n\n")),
            tree_before: last.tree_before.as_ref().map(TreeId::to_string),
            tree_after: last.tree_after.as_ref().map(TreeId::to_string),
            calls: last.calls.clone(),
        })
    };
    Ok(Turns { turns: steps.chunk_by(|a, b| a.turn() == b.turn()).filter_map(turn).collect() })
}
