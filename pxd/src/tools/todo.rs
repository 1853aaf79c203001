use px_proto::{Event, Todo, TodoStatus};

use super::{Args, ToolResult, Trouble};
use crate::base::text::one_line;
use crate::work::Work;

/// The name of the checklist in Zone C.
pub const TODOS: &str = "todos";
const MAX_ITEMS: usize = 50;
const MARKS: [(&str, TodoStatus); 3] =
    [("[ ]", TodoStatus::Pending), ("[>]", TodoStatus::Doing), ("[x]", TodoStatus::Done)];

pub(super) fn todo(work: &Work, args: &Args) -> Result<ToolResult, Trouble> {
    let items = match args.value("items").and_then(|items| items.as_array()) {
        Some(items) => items.iter().filter_map(|item| item.as_str()).collect::<Vec<_>>().join("\n"),
        None => args.text("items")?,
    };
    let todos = parse(&items);
    let progress =
        format!("{} of {} done", todos.iter().filter(|todo| todo.status == TodoStatus::Done).count(), todos.len());
    work.journal.commit(|change| {
        // The model has just written the list, so Zone C need not say it back.
        change.cursor.told.note_told(TODOS, &checklist(&todos));
        change.cursor.todos.clone_from(&todos);
        change.emit(Event::Todos { todos });
    })?;
    Ok(ToolResult::ok(progress.clone(), progress))
}

fn parse(items: &str) -> Vec<Todo> {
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
        assert_eq!(checklist(&parse("- [X] read\n\n [>] fix\nテスト")), "[x] read\n[>] fix\n[ ] テスト");
    }
}
