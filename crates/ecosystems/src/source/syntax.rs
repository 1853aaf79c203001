//! Parses text with tree-sitter, and walks the result without recursion.

use tree_sitter::{Language, Node, Parser, Tree};

/// A larger file is data, and is never parsed.
pub const MAX_SOURCE_BYTES: usize = 4 << 20;

pub fn parse(grammar: &Language, text: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(grammar).ok()?;
    (text.len() <= MAX_SOURCE_BYTES).then(|| parser.parse(text, None))?
}

/// Visits the nodes in the order of the text. `visit` returns whether to go on into a node's children.
pub fn walk<'a>(tree: &'a Tree, mut visit: impl FnMut(Node<'a>) -> bool) {
    let mut cursor = tree.walk();
    loop {
        if visit(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}

/// An error node may span the whole file, so the line is that of the innermost one.
pub fn first_error(tree: &Tree) -> Option<usize> {
    let mut node = Some(tree.root_node()).filter(Node::has_error)?;
    while let Some(inner) = node.children(&mut node.walk()).find(Node::has_error) {
        node = inner;
    }
    Some(node.start_position().row + 1)
}

pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

/// The first named child that is no comment.
pub fn first_child(node: Node) -> Option<Node> {
    node.named_children(&mut node.walk()).find(|child| !child.is_extra())
}

pub fn has_parent(node: Node, kinds: &[&str]) -> bool {
    node.parent().is_some_and(|parent| kinds.contains(&parent.kind()))
}

/// The nearest node of one of these kinds around `node`.
pub fn enclosing<'a>(node: Node<'a>, kinds: &[&str]) -> Option<Node<'a>> {
    std::iter::successors(node.parent(), Node::parent).find(|outer| kinds.contains(&outer.kind()))
}

/// The names and keywords in a piece of code.
pub fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

pub fn text_of<'a>(node: Node, text: &'a str) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}

pub fn field<'a>(node: Node, name: &str, text: &'a str) -> &'a str {
    node.child_by_field_name(name).map_or("", |child| text_of(child, text))
}

/// Where a definition starts, counting the attributes or decorators before it.
pub fn start_with_attributes(node: Node) -> usize {
    let earlier = std::iter::successors(node.prev_named_sibling(), Node::prev_named_sibling);
    let attributes = earlier.filter(|node| !node.kind().contains("comment"));
    let first = attributes.take_while(|node| matches!(node.kind(), "attribute_item" | "decorator")).last();
    first.unwrap_or(node).start_byte()
}

pub fn unquoted(literal: &str) -> &str {
    let quotes = ['"', '\'', '`'];
    literal.find(quotes).map_or(literal, |open| literal[open..].trim_end_matches('#').trim_matches(quotes))
}
