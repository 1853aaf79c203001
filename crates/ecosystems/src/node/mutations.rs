//! How to break a statement of JavaScript or TypeScript.

use tree_sitter::Node;

use crate::source::syntax::{enclosing, field, first_child, has_parent, text_of};
use crate::source::{Change, Effect, Mutations};
use px_base::text::pattern;

pub static MUTATIONS: Mutations = Mutations {
    change,
    blocks: &["program", "statement_block"],
    left_out: pattern!(
        r"^(?:debug|log|warn|deprecate|assert|invariant|process\.(?:emitWarning|stderr\.write)|console\.[a-zA-Z]+)\(",
        r"|^if \((?:require\.main|process\.(?:platform|env\.NODE_ENV)|__DEV__|typeof (?:window|module|define))"
    ),
    left_out_functions: &[],
    build_error: None,
};

const FUNCTIONS: [&str; 5] = [
    "function_declaration",
    "function_expression",
    "generator_function_declaration",
    "arrow_function",
    "method_definition",
];

fn change<'a>(node: Node<'a>, text: &'a str) -> Option<Change<'a>> {
    let falsified = |effect, condition| Change::falsified(effect, condition, text, "&& false");
    match node.kind() {
        "if_statement" => falsified(Effect::BranchNeverTaken, first_child(node.child_by_field_name("condition")?)?),
        "ternary_expression"
            if has_parent(node, &["variable_declarator", "assignment_expression", "return_statement"]) =>
        {
            falsified(Effect::BranchNeverTaken, node.child_by_field_name("condition")?)
        }
        "while_statement" => falsified(Effect::LoopNeverEntered, first_child(node.child_by_field_name("condition")?)?),
        "return_statement" => other_value(first_child(node)?, text),
        "arrow_function" if has_parent(node, &["variable_declarator", "assignment_expression", "export_statement"]) => {
            other_value(node.child_by_field_name("body").filter(|body| body.kind() != "statement_block")?, text)
        }
        "expression_statement" if has_effect(first_child(node)?, text) && !has_parent(node, &["for_statement"]) => {
            Some(Change::new(
                Effect::StatementDropped,
                node,
                format!("{{ if (false) {}; }}", text_of(first_child(node)?, text)),
            ))
        }
        _ => None,
    }
}

fn other_value<'a>(value: Node<'a>, text: &str) -> Option<Change<'a>> {
    let other = match text_of(value, text) {
        "undefined" | "null" | "void 0" => return None,
        "true" => "false".to_owned(),
        "false" => "true".to_owned(),
        // This is undefined, but of the type `any`, which TypeScript accepts everywhere.
        original => format!("(true ? Object().none : ({original}))"),
    };
    Some(Change::new(Effect::OtherValueReturned, value, other))
}

/// Outside a function, an assignment mostly exports a name.
fn has_effect(expression: Node, text: &str) -> bool {
    match expression.kind() {
        "call_expression" => !matches!(field(expression, "function", text), "super" | "require"),
        "await_expression" | "augmented_assignment_expression" | "update_expression" => true,
        "assignment_expression" => enclosing(expression, &FUNCTIONS).is_some(),
        _ => false,
    }
}
