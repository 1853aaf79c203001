//! How to break a statement of a shell script.

use tree_sitter::Node;

use crate::source::syntax::{children, first_child, has_parent, text_of};
use crate::source::{Change, Effect, Mutations};
use px_base::text::pattern;

pub static MUTATIONS: Mutations = Mutations {
    change,
    blocks: &["program", "compound_statement", "do_group", "else_clause"],
    left_out: pattern!(r"^(?:set|trap|source|\.|sleep|shopt|log|warn) |^(?:echo|printf)[^\n]*>&2|^(?::|true)$"),
    left_out_functions: &["usage"],
    build_error: None,
};

fn change<'a>(node: Node<'a>, text: &'a str) -> Option<Change<'a>> {
    let falsified = |effect| {
        let condition = first_child(node)?;
        Some(Change::new(effect, condition, format!("{} && false", text_of(condition, text))))
    };
    match node.kind() {
        "if_statement" | "elif_clause" => falsified(Effect::BranchNeverTaken),
        "while_statement" if text_of(node, text).starts_with("while") => falsified(Effect::LoopNeverEntered),
        "command" | "pipeline" | "list" | "redirected_statement" if is_statement(node) => {
            let has_here_document = children(node).iter().any(|part| part.kind() == "heredoc_redirect");
            (!has_here_document).then(|| Change::new(Effect::StatementDropped, node, ":"))
        }
        _ => None,
    }
}

/// The first command after `if` or `elif` is the condition.
fn is_statement(node: Node) -> bool {
    let is_in_branch = has_parent(node, &["if_statement", "elif_clause", "case_item"]);
    has_parent(node, MUTATIONS.blocks) || (is_in_branch && node.prev_named_sibling().is_some())
}
