//! How to break a statement of Python.

use tree_sitter::Node;

use crate::source::syntax::{enclosing, field, first_child, has_parent, text_of, words};
use crate::source::{Change, Effect, Mutations};
use px_base::text::pattern;

pub static MUTATIONS: Mutations = Mutations {
    change,
    blocks: &["module", "block"],
    left_out: pattern!(
        r"^(?:p?print|warn|sys\.stderr\.write|traceback\.print_exc)\(|^assert\b|^pass\b",
        r"|^(?:el)?if (?:not )?(?:(?:t|typing)\.)?(?:TYPE_CHECKING|__name__|sys\.(?:version_info|platform)|os\.name)"
    ),
    left_out_functions: &["__repr__", "__hash__", "__del__"],
    build_error: None,
};

fn change<'a>(node: Node<'a>, text: &'a str) -> Option<Change<'a>> {
    let falsified = |effect, condition| Change::falsified(effect, condition, text, "and False");
    match node.kind() {
        "if_statement" | "elif_clause" => falsified(Effect::BranchNeverTaken, node.child_by_field_name("condition")?),
        "conditional_expression" if has_parent(node, &["assignment", "return_statement"]) => {
            falsified(Effect::BranchNeverTaken, node.named_child(1).filter(|part| !part.is_extra())?)
        }
        "while_statement" => falsified(Effect::LoopNeverEntered, node.child_by_field_name("condition")?),
        "return_statement" => {
            let value = first_child(node)?;
            let other = match text_of(value, text) {
                "None" | "NotImplemented" => return None,
                "False" => "True",
                "True" => "False",
                _ => "None",
            };
            Some(Change::new(Effect::OtherValueReturned, value, other))
        }
        "expression_statement" if has_effect(first_child(node)?, text) => {
            Some(Change::new(Effect::StatementDropped, node, "pass"))
        }
        _ => None,
    }
}

/// Whether dropping the expression changes what the code does, and leaves every name defined.
fn has_effect(expression: Node, text: &str) -> bool {
    match expression.kind() {
        "call" | "await" => !field(expression, "function", text).ends_with(".__init__"),
        "augmented_assignment" => true,
        "assignment" => expression.child_by_field_name("right").is_some() && is_reassignment(expression, text),
        _ => false,
    }
}

fn is_reassignment(assignment: Node, text: &str) -> bool {
    let Some(target) = assignment.child_by_field_name("left") else { return false };
    let Some(function) = enclosing(assignment, &["function_definition"]) else { return false };
    let name = text_of(target, text);
    match target.kind() {
        "subscript" => true,
        "attribute" => !matches!(field(function, "name", text), "__init__" | "__post_init__" | "__new__"),
        "identifier" => {
            let mentions_name = |code: &str| words(code).any(|word| word == name);
            let binds_it_further_out = |line: &str| {
                let statement = line.trim_start();
                let is_further_out = line.len() - statement.len() < assignment.start_position().column;
                is_further_out && statement.strip_prefix(name).is_some_and(|rest| rest.starts_with(" = "))
            };
            mentions_name(field(function, "parameters", text))
                || text[function.start_byte()..assignment.start_byte()].lines().any(binds_it_further_out)
        }
        _ => false,
    }
}
