//! How to break a statement of Rust.

use tree_sitter::Node;

use crate::source::syntax::{children, enclosing, field, first_child, text_of};
use crate::source::{Change, Effect, Mutations, is_zero};
use px_base::text::{Pattern, pattern};

pub static MUTATIONS: Mutations = Mutations {
    change,
    blocks: &["source_file", "block", "declaration_list"],
    left_out: pattern!(
        r"^(?:e?print(?:ln)?|dbg|trace|debug|info|warn|error|(?:debug_)?assert(?:_eq|_ne)?|unreachable)!",
        r"|^drop\(|^if !?cfg!\("
    ),
    left_out_functions: &["hash", "size_hint"],
    build_error: Some(r#"{ compile_error!("") }"#),
};

/// The types that surely have a `Default`.
static HAS_DEFAULT: Pattern = pattern!(
    r"^(?:bool|[iu](?:8|16|32|64|128|size)|f32|f64|String|PathBuf|Duration|&(?:'[a-z_]+ )?(?:str|\[[^;]*\])",
    r"|(?:Option|Vec|VecDeque|HashMap|HashSet|BTreeMap|BTreeSet)<.*>)$"
);
static RESULT: Pattern = pattern!(r"^(?:[a-z_]+::)*Result<([^,]*)(?:,[^<>]*)?>$");
/// Values that equal the default, or that are no value at all.
static EMPTY: Pattern = pattern!(
    r#"^(?:(?:Ok\()?(?:None|""|&?\[\]|vec!\[\]|[A-Za-z]+::(?:new|default)\(\))\)?|Ok\((?:false|0)\))$|^Err\("#
);

fn change<'a>(node: Node<'a>, text: &'a str) -> Option<Change<'a>> {
    match node.kind() {
        "if_expression" => falsified(Effect::BranchNeverTaken, node, text),
        "while_expression" => falsified(Effect::LoopNeverEntered, node, text),
        "return_expression" => other_value(first_child(node)?, text),
        "expression_statement" if has_effect(first_child(node)?, text) => {
            Some(Change::new(Effect::StatementDropped, node, format!("if false {{ {} }}", text_of(node, text))))
        }
        "block" | "match_expression" | "expression_statement" | "macro_invocation" => None,
        _ if is_result_of_function(node) => other_value(node, text),
        _ => None,
    }
}

/// Before the 2024 edition nothing can be chained to a `let`.
fn falsified<'a>(effect: Effect, expression: Node<'a>, text: &str) -> Option<Change<'a>> {
    let condition = expression.child_by_field_name("condition")?;
    match condition.kind() {
        "let_condition" => None,
        "let_chain" => Some(Change::new(effect, condition, format!("{} && false", text_of(condition, text)))),
        _ => Change::falsified(effect, condition, text, "&& false"),
    }
}

fn has_effect(expression: Node, text: &str) -> bool {
    match expression.kind() {
        "call_expression" => !field(expression, "function", text).ends_with("exit"),
        "assignment_expression" | "compound_assignment_expr" | "try_expression" | "await_expression" => true,
        "macro_invocation" => matches!(field(expression, "macro", text), "write" | "writeln"),
        _ => false,
    }
}

/// Whether an expression ends its function's body, also by way of the arms of an `if` or a `match`.
fn is_result_of_function(expression: Node) -> bool {
    let is_arm = expression.parent().is_some_and(|parent| matches!(parent.kind(), "block" | "match_arm"));
    let is_value = !expression.kind().ends_with("_item") && !expression.kind().ends_with("_declaration");
    if !is_arm || !is_value || matches!(expression.kind(), "loop_expression" | "for_expression") {
        return false;
    }
    let mut node = expression;
    while let Some(parent) = node.parent() {
        let passes_value_up = match parent.kind() {
            "function_item" => return true,
            "block" => children(parent).into_iter().rfind(|child| !child.is_extra()) == Some(node),
            "expression_statement" => parent.end_byte() == node.end_byte(),
            "match_arm" => parent.child_by_field_name("value") == Some(node),
            "if_expression" | "else_clause" | "match_block" | "match_expression" => true,
            _ => false,
        };
        if !passes_value_up {
            return false;
        }
        node = parent;
    }
    false
}

fn other_value<'a>(value: Node<'a>, text: &str) -> Option<Change<'a>> {
    let function = enclosing(value, &["function_item", "closure_expression", "async_block"])?;
    let result_type = field(function, "return_type", text);
    let original = text_of(value, text);
    let instead = |other: &str| format!("if true {{ {other} }} else {{ {original} }}");
    let replacement = if result_type == "bool" {
        format!("!({original})")
    } else if is_zero(original) {
        return Some(Change::one_for_zero(Effect::OtherValueReturned, value, text));
    } else if EMPTY.is_match(original) {
        return None;
    } else if HAS_DEFAULT.is_match(result_type) {
        instead("Default::default()")
    } else if RESULT.captures(result_type).is_some_and(|result| HAS_DEFAULT.is_match(&result[1])) {
        instead("Ok(Default::default())")
    } else {
        return None;
    };
    Some(Change::new(Effect::OtherValueReturned, value, replacement))
}
