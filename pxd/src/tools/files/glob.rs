//! `glob`: files by name.

use super::listing::count;
use super::place::Files;
use super::scope::Scope;
use crate::tools::result::ToolResult;
use crate::tools::tool::Glob;

const MAX_NAMES: usize = 200;

pub fn glob(files: &Files, args: &Glob) -> Result<ToolResult, String> {
    let scope = Scope::new(files, args.path.as_deref(), Some(&args.pattern))?;
    let mut found = scope.chosen();
    let most = args.limit.unwrap_or(MAX_NAMES).min(MAX_NAMES);
    let mut lines: Vec<String> = found.by_ref().take(most).map(|file| file.name).collect();
    let more = found.count();
    let total = lines.len() + more;
    if more > 0 {
        lines.push(format!("[px: {more} more; narrow `pattern` or `path`]"));
    } else if total == 0 {
        lines.push("no files match".into());
    }
    lines.extend(scope.notice(total > 0).map(|notice| format!("[px: {notice}]")));
    Ok(ToolResult::ok(lines.join("\n"), count(total, "file")))
}
