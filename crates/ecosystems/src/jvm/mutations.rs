//! How to break a statement of Java or Kotlin. Their grammars give most kinds of node different names.

use tree_sitter::Node;

use crate::source::syntax::{children, enclosing, field, first_child, has_parent, text_of};
use crate::source::{Change, Effect, Mutations, is_zero};
use px_base::text::pattern;

pub static MUTATIONS: Mutations = Mutations {
    change,
    blocks: &["program", "source_file", "block"],
    left_out: pattern!(
        r"^(?:System\.(?:out|err)\.print|print(?:ln)?\(|[a-z]+\.printStackTrace\(|assert\b|Log\.[dviwe]\()"
    ),
    left_out_functions: &["hashCode", "toString"],
    build_error: None,
};

fn change<'a>(node: Node<'a>, text: &'a str) -> Option<Change<'a>> {
    let original = text_of(node, text);
    match node.kind() {
        "if_statement" | "if_expression" => falsified(Effect::BranchNeverTaken, node, text),
        "ternary_expression"
            if has_parent(node, &["variable_declarator", "assignment_expression", "return_statement"]) =>
        {
            falsified(Effect::BranchNeverTaken, node, text)
        }
        "while_statement" => falsified(Effect::LoopNeverEntered, node, text),

        "return_statement" => other_java_value(first_child(node)?, text),
        "expression_statement" if has_java_effect(first_child(node)?) && !has_parent(node, &["switch_rule"]) => {
            Some(Change::new(Effect::StatementDropped, node, format!("{{ if (false) {original} }}")))
        }

        "return_expression" if node.child_by_field_name("label").is_none() => {
            other_kotlin_value(first_child(node)?, text)
        }
        "function_body" => other_kotlin_value(first_child(node).filter(|body| body.kind() != "block")?, text),
        "call_expression" | "assignment" if has_parent(node, &["block"]) => {
            Some(Change::new(Effect::StatementDropped, node, format!("if (false) {{ {original} }}")))
        }
        _ => None,
    }
}

fn falsified<'a>(effect: Effect, statement: Node<'a>, text: &str) -> Option<Change<'a>> {
    let mut condition = statement.child_by_field_name("condition")?;
    if condition.kind() == "parenthesized_expression" {
        condition = first_child(condition)?;
    }
    Change::falsified(effect, condition, text, "&& false")
}

/// A constructor's assignments mostly set final fields, without which it does not compile.
fn has_java_effect(expression: Node) -> bool {
    match expression.kind() {
        "method_invocation" | "update_expression" => true,
        "assignment_expression" => enclosing(expression, &["method_declaration"]).is_some(),
        _ => false,
    }
}

fn other_java_value<'a>(value: Node<'a>, text: &str) -> Option<Change<'a>> {
    let method = enclosing(value, &["method_declaration", "lambda_expression"])?;
    let original = text_of(value, text);
    let other = match field(method, "type", text) {
        "" => return None,
        _ if original == "null" => return None,
        "boolean" => format!("!({original})"),
        "byte" | "short" | "char" | "int" | "long" | "float" | "double" if is_zero(original) => "1".into(),
        "byte" | "short" | "char" | "int" | "long" | "float" | "double" => "0".into(),
        _ => "null".into(),
    };
    Some(Change::new(Effect::OtherValueReturned, value, other))
}

fn other_kotlin_value<'a>(value: Node<'a>, text: &str) -> Option<Change<'a>> {
    let function = enclosing(value, &["function_declaration", "anonymous_function", "getter"])?;
    let mut signature = children(function).into_iter().skip_while(|part| part.kind() != "function_value_parameters");
    let result_type = text_of(signature.nth(1).filter(|part| part.kind().ends_with("_type"))?, text);
    let original = text_of(value, text);
    let other = match result_type.split('<').next()? {
        _ if result_type.ends_with('?') => "null".into(),
        "Boolean" => format!("!({original})"),
        "Int" | "Long" if is_zero(original) => "1".into(),
        "Int" | "Long" => "0".into(),
        "Double" => "0.0".into(),
        "String" => "\"\"".into(),
        "List" => "emptyList()".into(),
        "Set" => "emptySet()".into(),
        "Map" => "emptyMap()".into(),
        _ => return None,
    };
    (other != original).then(|| Change::new(Effect::OtherValueReturned, value, other))
}
