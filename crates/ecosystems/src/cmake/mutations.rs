//! How to break a statement of C or C++.

use tree_sitter::Node;

use crate::source::syntax::{enclosing, field, first_child, has_parent, text_of};
use crate::source::{Change, Effect, Mutations, is_zero};
use px_base::text::{Pattern, pattern};

pub static MUTATIONS: Mutations = Mutations {
    change,
    blocks: &["translation_unit", "compound_statement"],
    left_out: pattern!(
        r"^(?:(?:std::)?(?:printf|puts|perror|free|fclose|[A-Za-z_]*(?:assert|ASSERT)|[A-Z_]*LOG[A-Z_]*)\(",
        r"|fprintf\(stderr|(?:std::)?c(?:out|err|log) <<|if constexpr)"
    ),
    left_out_functions: &[],
    build_error: Some("@"),
};

static NUMBER: Pattern =
    pattern!(r"^(?:std::)?(?:(?:unsigned|signed|long|short|int|char|float|double|s?size_t|u?int[0-9]+_t) ?)+$");
static CONTAINER: Pattern =
    pattern!(r"^std::(?:string|string_view|(?:vector|optional|(?:unordered_)?(?:map|set))<.*)$");

fn change<'a>(node: Node<'a>, text: &'a str) -> Option<Change<'a>> {
    let falsified = |effect| {
        let condition = node.child_by_field_name("condition")?.child_by_field_name("value")?;
        Change::falsified(effect, Some(condition).filter(|value| value.kind() != "declaration")?, text, "&& 0")
    };
    match node.kind() {
        "if_statement" => falsified(Effect::BranchNeverTaken),
        "while_statement" => falsified(Effect::LoopNeverEntered),
        "return_statement" => other_value(node, text),
        "expression_statement" if !has_parent(node, &["translation_unit", "declaration_list", "init_statement"]) => {
            let has_effect =
                matches!(first_child(node)?.kind(), "call_expression" | "assignment_expression" | "update_expression");
            let replacement = format!("{{ if (0) {} }}", text_of(node, text));
            has_effect.then(|| Change::new(Effect::StatementDropped, node, replacement))
        }
        _ => None,
    }
}

fn other_value<'a>(statement: Node<'a>, text: &str) -> Option<Change<'a>> {
    let function = enclosing(statement, &["function_definition", "lambda_expression"])?;
    let result_type = field(function, "type", text);
    let original = text_of(first_child(statement)?, text);
    let other = match function.child_by_field_name("declarator")?.kind() {
        _ if matches!(original, "NULL" | "nullptr" | "{}" | "std::nullopt" | "\"\"") => return None,
        "pointer_declarator" if !is_zero(original) => "0".into(),
        "function_declarator" if result_type == "bool" => format!("!({original})"),
        "function_declarator" if NUMBER.is_match(result_type) => if is_zero(original) { "1" } else { "0" }.into(),
        "function_declarator" if CONTAINER.is_match(result_type) => "{}".into(),
        _ => return None,
    };
    let replacement = format!("{{ if (1) {{ return {other}; }} {} }}", text_of(statement, text));
    Some(Change::new(Effect::OtherValueReturned, statement, replacement))
}
