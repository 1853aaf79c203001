//! Puts what servers say into short, capped text for the model.

use rmcp::model::Tool;
use serde_json::Value;

use super::tool_list::Tools;
use px_ecosystems::condense;

/// For all servers together: the index is in every request of the session.
pub const INDEX_BYTES: usize = 6000;
pub const RESULT_BYTES: usize = 30_000;
const SUMMARY_BYTES: usize = 120;

/// One line a tool, within about `room` bytes. Where that is tight, summaries go before names do.
pub fn index(server: &str, tools: &Tools, room: usize) -> String {
    if tools.is_empty() {
        return format!("{server}: has no tools");
    }
    let name = |tool: &Tool| format!("{server}.{}", one_line(&tool.name));
    let line = |tool| match summary(tool).as_str() {
        "" => name(tool),
        summary => format!("{}: {summary}", name(tool)),
    };
    let full = tools.values().map(line).collect::<Vec<_>>().join("\n");
    if full.len() <= room {
        return full;
    }
    let mut used = 0;
    let fits = |name: &String| {
        used += name.len() + 1;
        used <= room
    };
    let mut lines: Vec<String> = tools.values().map(name).take_while(fits).collect();
    if lines.len() < tools.len() {
        lines.push(format!("[px: {} more; describe {server} to list them]", tools.len() - lines.len()));
    }
    lines.join("\n")
}

pub fn tool(tool: &Tool) -> String {
    capped(format!("{}\n{}", tool.description.as_deref().unwrap_or_default(), schema(tool)).trim())
}

pub fn schema(tool: &Tool) -> String {
    capped(&format!("arguments: {}", Value::Object((*tool.input_schema).clone())))
}

pub fn capped(text: &str) -> String {
    condense::cap(&condense::clean(text), RESULT_BYTES).into()
}

/// The first sentence of the description.
fn summary(tool: &Tool) -> String {
    let description = tool.description.as_deref().unwrap_or_default().trim();
    let paragraph = one_line(description.split("\n\n").next().unwrap_or_default());
    let sentence = paragraph.split_inclusive(". ").next().unwrap_or_default();
    sentence[..sentence.floor_char_boundary(SUMMARY_BYTES)].trim_end().into()
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
