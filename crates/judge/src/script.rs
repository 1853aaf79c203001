//! Keeps a verify command from hiding its result.

use std::path::Path;

use px_base::text::{Pattern, pattern};
use px_ecosystems::shell::{self, Ending};

static PAGER: Pattern = pattern!(r"^(head|tail)(\s+(-[nc]|[-+]?\d+|-[nc]\d+))*$");
static EXCUSE: Pattern = pattern!(r"^(true|:|exit 0|echo\b[^(`]*)$");

/// The command without an ending that would cut its output short or, if it is the only one, keep it from ever failing.
pub fn unmasked(mut command: &str, only_command: bool) -> &str {
    while let Some(Ending { before, operator, last }) = shell::ending(command) {
        match operator {
            "|" if PAGER.is_match(last) => {}
            "||" | ";" if only_command && EXCUSE.is_match(last) => {}
            _ => break,
        }
        command = before.trim_end();
    }
    command
}

/// If the command is a chain such as `a && b`, one that also creates `mark` once it gets to its last part.
pub fn marking_last_part(command: &str, mark: &Path) -> Option<String> {
    let Ending { before, operator, last } = shell::ending(command)?;
    let mark = px_ecosystems::quoted(mark.to_str()?);
    (operator == "&&" && !EXCUSE.is_match(last)).then(|| format!("{before} && : >{mark} && {last}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ending_that_hides_failure_is_dropped() {
        assert_eq!(unmasked("pytest 2>&1 | head -n 5 || true", true), "pytest 2>&1");
        assert_eq!(unmasked("./check; echo \"exit $?\"", true), "./check");
        assert_eq!(unmasked("cd a && pytest -k \"it's\" | tail # short", true), "cd a && pytest -k \"it's\"");
        for kept in ["sh -c 'a || echo no'", "a && (b || true)", "a | head -1 | grep ok", "a || exit 1", "a \\|| true"]
        {
            assert_eq!(unmasked(kept, true), kept);
        }
        assert_eq!(unmasked("lint || true", false), "lint || true");
    }
}
