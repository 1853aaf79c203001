//! How to break a statement of Go.

use tree_sitter::Node;

use crate::source::syntax::{children, enclosing, field, first_child, has_parent, text_of};
use crate::source::{Change, Effect, Mutations, is_zero};
use px_base::text::{Pattern, pattern};

pub static MUTATIONS: Mutations = Mutations {
    change,
    blocks: &["source_file", "block", "statement_list"],
    // Passing an error on is Go's way to let an exception through, and no decision of the code's own.
    left_out: pattern!(
        r"^(?:fmt\.Print(?:f|ln)?\(|fmt\.Fprint(?:f|ln)?\(os\.Stderr|defer |if runtime\.GOOS|[a-zA-Z.]+\.R?(?:Lock|Unlock)\(\))",
        r"|^if (?:[^\n]*; )?err != nil \{\s*return (?:[^\n]*[ (])?err\)?\s*\}"
    ),
    left_out_functions: &["GoString"],
    build_error: Some("@"),
};

const STATEMENT_LISTS: [&str; 2] = ["block", "statement_list"];

fn change<'a>(node: Node<'a>, text: &'a str) -> Option<Change<'a>> {
    let falsified = |effect, condition| Change::falsified(effect, condition, text, "&& false");
    let dropped = || Change::new(Effect::StatementDropped, node, format!("if false {{ {} }}", text_of(node, text)));
    match node.kind() {
        "if_statement" => falsified(Effect::BranchNeverTaken, node.child_by_field_name("condition")?),
        "for_statement" => {
            let head = first_child(node).filter(|head| !matches!(head.kind(), "block" | "range_clause"))?;
            let condition = if head.kind() == "for_clause" { head.child_by_field_name("condition")? } else { head };
            falsified(Effect::LoopNeverEntered, condition)
        }
        "return_statement" => other_values(node, text),
        _ if !has_parent(node, &STATEMENT_LISTS) => None,
        "expression_statement" if !text_of(node, text).starts_with("panic(") => Some(dropped()),
        "assignment_statement" if field(node, "left", text) != "_" => Some(dropped()),
        "inc_statement" | "dec_statement" | "send_statement" => Some(dropped()),
        _ => None,
    }
}

/// Returns the zero value of each result type. A leading `false` becomes `true`, and a leading 0 among zero values 1.
fn other_values<'a>(statement: Node<'a>, text: &str) -> Option<Change<'a>> {
    static EMPTY: Pattern = pattern!(r#"^(?:nil|false|""|[\w.]+\{\})$"#);
    let values = first_child(statement)?;
    let first = first_child(values)?;
    let says_no = text_of(first, text) == "false";
    let is_empty = |value: Node| EMPTY.is_match(text_of(value, text)) || is_zero(text_of(value, text));
    if children(values).into_iter().all(is_empty) {
        if is_zero(text_of(first, text)) {
            return Some(Change::one_for_zero(Effect::OtherValueReturned, first, text));
        }
        return says_no.then(|| Change::new(Effect::OtherValueReturned, first, "true"));
    }
    let function = enclosing(statement, &["function_declaration", "method_declaration", "func_literal"])?;
    let types = result_types(function.child_by_field_name("result")?, text);
    let mut others: Vec<String> = types.iter().map(|name| format!("*new({name})")).collect();
    if says_no {
        *others.first_mut()? = "true".into();
    }
    let replacement = format!("if true {{ return {} }}; {}", others.join(", "), text_of(statement, text));
    Some(Change::new(Effect::OtherValueReturned, statement, replacement))
}

fn result_types<'a>(result: Node, text: &'a str) -> Vec<&'a str> {
    if result.kind() != "parameter_list" {
        return vec![text_of(result, text)];
    }
    let mut types = Vec::new();
    for declaration in children(result).into_iter().filter(|child| !child.is_extra()) {
        let names = declaration.children_by_field_name("name", &mut declaration.walk()).count();
        types.extend(std::iter::repeat_n(field(declaration, "type", text), names.max(1)));
    }
    types
}
