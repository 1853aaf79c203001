//! Takes off a verify command whatever would hide its result.

use tree_sitter::Parser;

use px_base::text::{Pattern, pattern};

static PAGER: Pattern = pattern!(r"^(head|tail)(\s+(-[nc]|[-+]?\d+|-[nc]\d+))*$");
static EXCUSE: Pattern = pattern!(r"^(true|:|exit 0|echo\b[^(`]*)$");

/// The command without an ending that would cut its output short or, if it is the only one, keep it from ever failing.
pub fn unmasked(mut command: &str, only_command: bool) -> &str {
    while let Some((before, operator, last)) = split_last(command) {
        match operator {
            "|" if PAGER.is_match(last) => {}
            "||" | ";" if only_command && EXCUSE.is_match(last) => {}
            _ => break,
        }
        command = before.trim_end();
    }
    command
}

/// The script up to its last simple command, the operator between them, and that command.
fn split_last(script: &str) -> Option<(&str, &str, &str)> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let tree = parser.parse(script, None).filter(|tree| !tree.root_node().has_error())?;
    let mut node = tree.root_node();
    while matches!(node.kind(), "program" | "list" | "pipeline") {
        node = node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").last()?;
    }
    let operator = node.prev_sibling().filter(|_| node.kind() == "command")?;
    Some((script.get(..operator.start_byte())?, script.get(operator.byte_range())?, script.get(node.byte_range())?))
}

#[cfg(test)]
mod tests {
    use super::unmasked;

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
