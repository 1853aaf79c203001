//! How to break a statement of PHP.

use tree_sitter::Node;

use crate::source::syntax::{enclosing, field, first_child, text_of};
use crate::source::{Change, Effect, Mutations, is_zero};
use px_base::text::pattern;

const FUNCTIONS: [&str; 3] = ["function_definition", "method_declaration", "anonymous_function"];

pub static MUTATIONS: Mutations = Mutations {
    change,
    blocks: &["program", "compound_statement", "colon_block"],
    left_out: pattern!(
        r"^(?:error_log\(|assert\(|Log::|\$(?:this->)?log(?:ger)?->|if \((?:\\?PHP_VERSION|!?\\?function_exists))"
    ),
    left_out_functions: &["__debugInfo"],
    build_error: None,
};

fn change<'a>(node: Node<'a>, text: &'a str) -> Option<Change<'a>> {
    let falsified =
        |effect| Change::falsified(effect, first_child(node.child_by_field_name("condition")?)?, text, "&& false");
    match node.kind() {
        "if_statement" | "else_if_clause" => falsified(Effect::BranchNeverTaken),
        "while_statement" => falsified(Effect::LoopNeverEntered),
        "return_statement" => other_value(first_child(node)?, text),
        "expression_statement" if has_effect(first_child(node)?) && enclosing(node, &FUNCTIONS).is_some() => {
            Some(Change::new(Effect::StatementDropped, node, ";"))
        }
        _ => None,
    }
}

fn has_effect(expression: Node) -> bool {
    match expression.kind() {
        "assignment_expression" => {
            expression.child_by_field_name("left").is_some_and(|left| left.kind() != "variable_name")
        }
        kind => {
            kind.ends_with("call_expression") || matches!(kind, "augmented_assignment_expression" | "update_expression")
        }
    }
}

/// A value of the wrong type would throw, which says nothing about a test's assertions.
fn other_value<'a>(value: Node<'a>, text: &str) -> Option<Change<'a>> {
    let original = text_of(value, text);
    let other = match field(enclosing(value, &FUNCTIONS)?, "return_type", text) {
        "bool" => format!("!({original})"),
        "" if matches!(original, "true" | "false") => format!("!{original}"),
        "int" | "float" if is_zero(original) => "1".into(),
        "int" | "float" => "0".into(),
        "string" => "''".into(),
        "array" | "iterable" => "[]".into(),
        nullable if matches!(nullable, "" | "mixed") || nullable.starts_with('?') || nullable.contains("null") => {
            "null".into()
        }
        _ => return None,
    };
    (other != original).then(|| Change::new(Effect::OtherValueReturned, value, other))
}
