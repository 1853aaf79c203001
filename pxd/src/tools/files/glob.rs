//! `glob`: files by name.

use std::time::Instant;

use super::listing::count;
use super::place::Files;
use super::walk::{self, Pattern};
use crate::tools::call::Glob;
use crate::tools::result::ToolResult;

const MAX_NAMES: usize = 200;

pub fn glob(files: &Files, args: &Glob) -> Result<ToolResult, String> {
    let pattern = Pattern::new(&args.pattern)?;
    let top = walk::top(files, args.path.as_deref())?;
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
