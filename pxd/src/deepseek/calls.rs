//! Joins the pieces of tool calls.

use std::collections::HashSet;

use serde_json::Value;

use super::wire::CallPiece;
use crate::prompt::ToolCall;

#[derive(Default)]
pub(super) struct Calls(Vec<(Option<i64>, ToolCall)>);

impl Calls {
    /// Returns the number of bytes that the piece added.
    pub fn add(&mut self, piece: CallPiece) -> usize {
        let function = piece.function.unwrap_or_default();
        let arguments = match function.arguments {
            Some(Value::String(text)) => text,
            whole => whole.map(|value| value.to_string()).unwrap_or_default(),
        };
        let new = ToolCall { id: piece.id.unwrap_or_default(), name: function.name.unwrap_or_default(), arguments };
        let latest = self.0.iter_mut().rev().find(|(index, _)| piece.index.is_none() || *index == piece.index);
        let Some((_, call)) = latest.filter(|(_, call)| !starts_another(call, &new, piece.index.is_some())) else {
            let added = size(&new);
            if added > 0 {
                self.0.push((piece.index, new));
            }
            return added;
        };
        let before = size(call);
        if call.id.is_empty() {
            call.id = new.id;
        }
        if call.name.is_empty() {
            call.name = new.name;
        }
        call.arguments.push_str(&new.arguments);
        size(call) - before
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The calls in order, each with an id that no other of them has.
    pub fn finish(mut self, truncated: bool) -> Vec<ToolCall> {
        self.0.sort_by_key(|(index, _)| *index);
        let mut ids = HashSet::new();
        let complete = |(_, mut call): (_, ToolCall)| {
            if call.id.is_empty() || !ids.insert(call.id.clone()) {
                call.id = ToolCall::fresh_id();
            }
            if call.arguments.trim().is_empty() && !truncated {
                call.arguments = "{}".into();
            }
            call
        };
        self.0.into_iter().map(complete).collect()
    }
}

/// Some servers leave out the index, or give every call the same one. Others repeat the id and name in each piece.
fn starts_another(call: &ToolCall, piece: &ToolCall, indexed: bool) -> bool {
    if piece.name.is_empty() || call.name.is_empty() {
        return false;
    }
    if piece.id.is_empty() || call.id.is_empty() { !indexed } else { piece.id != call.id }
}

fn size(call: &ToolCall) -> usize {
    call.id.len() + call.name.len() + call.arguments.len()
}
