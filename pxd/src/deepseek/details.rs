//! Joins the pieces of OpenRouter's `reasoning_details`.

use serde_json::Value;

/// The fields that come a few words at a time.
const STREAMED: [&str; 2] = ["text", "summary"];

pub(super) fn add(details: &mut Vec<Value>, piece: Value) {
    let Some(Value::Object(last)) = details.last_mut().filter(|last| continues(last, &piece)) else {
        return details.push(piece);
    };
    let Value::Object(fields) = piece else { return };
    for (name, value) in fields {
        match (last.get_mut(&name), value) {
            (Some(Value::String(so_far)), Value::String(more)) if STREAMED.contains(&name.as_str()) => *so_far += &more,
            (_, Value::Null) => {}
            (_, value) => _ = last.insert(name, value),
        }
    }
}

/// An encrypted detail always comes whole.
fn continues(last: &Value, piece: &Value) -> bool {
    last["type"] == piece["type"] && last["index"] == piece["index"] && piece["data"].is_null()
}
