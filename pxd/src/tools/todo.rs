//! `todo`: the model's checklist.

use px_proto::{Todo, TodoStatus};
use serde_json::Value;

use super::args::Args;
use super::result::ToolResult;
use px_base::text::one_line;

/// The name of the checklist in Zone C.
pub const TODOS: &str = "todos";
const MAX_ITEMS: usize = 50;
const MARKS: [(&str, TodoStatus); 3] =
    [("[ ]", TodoStatus::Pending), ("[>]", TodoStatus::Doing), ("[x]", TodoStatus::Done)];

pub fn parse(args: &mut Args) -> Result<Vec<Todo>, String> {
    let items = match args.take_if("items", Value::is_array) {
        Some(Value::Array(items)) => items.iter().map(as_line).collect::<Result<Vec<_>, _>>()?.join("\n"),
        _ => args.text("items")?,
    };
    Ok(from_lines(&items))
}

/// Other agents give an item as an object with a status.
fn as_line(item: &Value) -> Result<String, String> {
    let text = [item, &item["content"], &item["step"], &item["text"]].into_iter().find_map(Value::as_str);
    let mark = match item["status"].as_str() {
        Some("completed" | "done" | "cancelled") => "[x] ",
        Some("in_progress") => "[>] ",
        _ => "",
    };
    Ok(format!("{mark}{}", text.ok_or("each of `items` must be a line of text")?))
}

pub fn progress(todos: &[Todo]) -> ToolResult {
    let done = todos.iter().filter(|todo| todo.status == TodoStatus::Done).count();
    let progress = format!("{done} of {} done", todos.len());
    ToolResult::ok(progress.clone(), progress)
}

fn from_lines(items: &str) -> Vec<Todo> {
    let todo = |line: &str| {
        let line = line.trim_start_matches(|c: char| c.is_whitespace() || "-*".contains(c));
        let marked = MARKS.iter().find(|(mark, _)| line.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(mark)));
        let (text, status) = marked.map_or((line, TodoStatus::Pending), |&(_, status)| (&line[3..], status));
        Todo { text: one_line(text, 200), status }
    };
    items.lines().map(todo).filter(|todo| !todo.text.is_empty()).take(MAX_ITEMS).collect()
}

pub fn checklist(todos: &[Todo]) -> String {
    let mark = |todo: &Todo| MARKS.iter().find(|(_, status)| *status == todo.status).map_or("", |(mark, _)| mark);
    todos.iter().map(|todo| format!("{} {}", mark(todo), todo.text)).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bullets_capitals_and_bare_lines_are_understood() {
        assert_eq!(checklist(&from_lines("- [X] read\n\n [>] fix\nテスト")), "[x] read\n[>] fix\n[ ] テスト");
    }
}
