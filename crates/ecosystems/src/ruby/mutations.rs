//! How to break a statement of Ruby.

use tree_sitter::Node;

use crate::source::syntax::{enclosing, field, first_child, has_parent, text_of};
use crate::source::{Change, Effect, Mutations};
use px_base::text::pattern;

pub static MUTATIONS: Mutations = Mutations {
    change,
    blocks: &["program", "body_statement", "block_body", "then", "else", "do"],
    left_out: pattern!(
        r"^(?:require|require_relative|puts|pp?|print|warn|\$stderr\.puts)[ (]+[^=\s]|^ObjectSpace\.(?:un)?define_finalizer",
        r"|^(?:if|unless) (?:RUBY_|defined\?|__FILE__)"
    ),
    left_out_functions: &["inspect", "hash"],
    build_error: None,
};

fn change<'a>(node: Node<'a>, text: &'a str) -> Option<Change<'a>> {
    let falsified = |effect, suffix| Change::falsified(effect, node.child_by_field_name("condition")?, text, suffix);
    match node.kind() {
        "if" | "elsif" | "if_modifier" => falsified(Effect::BranchNeverTaken, "&& false"),
        "unless" | "unless_modifier" => falsified(Effect::BranchNeverTaken, "|| true"),
        "while" | "while_modifier" => falsified(Effect::LoopNeverEntered, "&& false"),
        "until" | "until_modifier" => falsified(Effect::LoopNeverEntered, "|| true"),
        // The text of a here-document lies outside its statement, and would be left behind.
        _ if text_of(node, text).contains("<<~") || text_of(node, text).contains("<<-") => None,
        "return" => other_value(first_child(node)?, text),
        // Outside a method, calls such as `attr_reader` define names.
        _ if !is_statement(node) || enclosing(node, &["method", "singleton_method"]).is_none() => None,
        "call" if matches!(field(node, "method", text), "raise" | "fail") => None,
        "assignment" if node.child_by_field_name("left")?.kind() == "identifier" => None,
        "call" | "assignment" | "operator_assignment" => Some(Change::new(Effect::StatementDropped, node, "nil")),
        "binary" if matches!(field(node, "operator", text), "or" | "and") => {
            Some(Change::new(Effect::StatementDropped, node, "nil"))
        }
        // With no effect of their own, these stand only where they are the value.
        "binary" | "unary" | "conditional" | "identifier" | "instance_variable" | "element_reference" | "string"
        | "array" | "hash" | "integer" | "simple_symbol" | "true" | "false" => other_value(node, text),
        _ => None,
    }
}

fn is_statement(node: Node) -> bool {
    let is_endless_method =
        |parent: Node| parent.kind() == "method" && parent.child_by_field_name("body") == Some(node);
    has_parent(node, MUTATIONS.blocks) || node.parent().is_some_and(is_endless_method)
}

fn other_value<'a>(value: Node<'a>, text: &str) -> Option<Change<'a>> {
    let other = match text_of(value, text) {
        "nil" => return None,
        "false" => "true",
        "true" => "false",
        _ => "nil",
    };
    Some(Change::new(Effect::OtherValueReturned, value, other))
}
