//! Reads shell scripts, for the deny list, for the judge's commands and for the files that those go through.

mod command;
mod walk;
mod words;

use tree_sitter::Tree;

pub use command::{DOWNLOAD, Input, MAX_DEPTH, SimpleCommand, prefixed, skip_options};
pub use walk::{Script, parse};
pub use words::{Usage, Word, words};

use crate::source::syntax;

/// Whether a script has nothing but comments and blank lines.
pub fn is_empty(script: &str) -> bool {
    syntax_tree(script).is_some_and(|tree| walk::children(tree.root_node()).is_empty())
}

/// Whether a failure in one part of a script keeps its later parts from running.
pub fn stops_at_first_failure(script: &str) -> bool {
    let program = script.split_whitespace().next().unwrap_or_default();
    script.contains("&&") || crate::make::TASK_RUNNERS.iter().any(|(runner, _)| *runner == program)
}

/// A script, split before its last simple command.
pub struct Ending<'a> {
    pub before: &'a str,
    /// Such as `|` or `;`.
    pub operator: &'a str,
    pub last: &'a str,
}

/// None if the script is one command, ends in a compound one or does not parse.
pub fn ending(script: &str) -> Option<Ending<'_>> {
    let tree = syntax_tree(script).filter(|tree| !tree.root_node().has_error())?;
    let mut node = tree.root_node();
    while matches!(node.kind(), "program" | "list" | "pipeline") {
        node = walk::children(node).pop()?;
    }
    if node.kind() != "command" {
        return None;
    }
    let operator = node.prev_sibling()?;
    Some(Ending {
        before: script.get(..operator.start_byte())?,
        operator: syntax::text_of(operator, script),
        last: syntax::text_of(node, script),
    })
}

fn syntax_tree(script: &str) -> Option<Tree> {
    syntax::parse(&tree_sitter_bash::LANGUAGE.into(), script)
}
