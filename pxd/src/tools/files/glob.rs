//! `glob`: files by name.

use std::time::Instant;

use super::walk::{self, Pattern};
use super::{Args, Files, ToolResult, count};

const MAX_NAMES: usize = 200;

pub fn run(files: &Files, args: &Args) -> Result<ToolResult, String> {
    let pattern = Pattern::new(&args.text("pattern")?)?;
    let top = walk::top(files, args)?;
    let deadline = Instant::now() + walk::PATIENCE;
    let mut found = walk::files_under(files, &top)
        .take_while(|_| Instant::now() < deadline)
        .filter(|file| pattern.matches(&top, file));
    let mut lines: Vec<String> = found.by_ref().take(MAX_NAMES).map(|file| file.name).collect();
    let (listed, more) = (lines.len(), found.count());
    if Instant::now() >= deadline {
        lines.push("[px: the search took too long and stopped; narrow `path`]".into());
    } else if more > 0 {
        lines.push(format!("[px: {more} more; narrow `pattern` or `path`]"));
    } else if listed == 0 {
        lines.push("no files match".into());
    }
    Ok(ToolResult::ok(lines.join("\n"), count(listed + more, "file")))
}
