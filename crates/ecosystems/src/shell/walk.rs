//! Lists the simple commands of a script, with their words as the shell would pass them.

use std::collections::HashMap;

use tree_sitter::Node;

use super::command::{DOWNLOAD, Input, SimpleCommand};

/// The walk recurses, so the tree's height is bounded.
const MAX_HEIGHT: usize = 400;
/// Assignments can double a value again and again.
const MAX_VALUE: usize = 4096;

/// What a script would run, as far as its text tells.
#[derive(Default)]
pub struct Script {
    pub commands: Vec<SimpleCommand>,
    /// The words that are no command's arguments: redirected files, and those in loops and tests.
    pub other_words: Vec<String>,
}

/// `None` if the script is nested too deeply. One with syntax errors gives what could be made of it.
pub fn parse(script: &str) -> Option<Script> {
    let tree = super::syntax_tree(script)?;
    let mut walk = Walk { script, found: Script::default(), variables: HashMap::new(), height: 0, too_high: false };
    walk.statement(tree.root_node(), None, &[]);
    (!walk.too_high).then_some(walk.found)
}

struct Walk<'s> {
    script: &'s str,
    found: Script,
    variables: HashMap<&'s str, String>,
    height: usize,
    too_high: bool,
}

impl<'s> Walk<'s> {
    /// Collects the calls under `node`, and returns what it prints. `extra` are words that came after a
    /// redirection, which the grammar hangs on the whole list or pipeline.
    fn statement(&mut self, node: Node, input: Option<Input>, extra: &[Node]) -> Option<Input> {
        self.descend(|walk| match node.kind() {
            "command" => walk.command(node, input, extra),
            "redirected_statement" => {
                let body = node.child_by_field_name("body");
                let redirects: Vec<_> = children(node).into_iter().filter(|child| Some(*child) != body).collect();
                match body {
                    Some(body) => walk.statement(body, input, &[&redirects, extra].concat()),
                    None => walk.redirected(input, &redirects, |_, _, _| None),
                }
            }
            "pipeline" | "list" | "negated_command" => {
                let (parts, piped) = (children(node), node.kind() == "pipeline");
                let mut output = input.clone();
                for (index, part) in parts.iter().enumerate() {
                    let extra = if index + 1 == parts.len() { extra } else { &[] };
                    output = walk.statement(*part, if piped { output } else { input.clone() }, extra);
                }
                output
            }
            "variable_assignment" => {
                let value = node.child_by_field_name("value").map(|value| walk.word(value)).unwrap_or_default();
                let name = walk.source(node.child_by_field_name("name")?);
                walk.variables.insert(name, if value.len() > MAX_VALUE { format!("${name}") } else { value });
                None
            }
            "word" | "string" | "raw_string" | "concatenation" => {
                walk.other_word(node);
                None
            }
            _ => walk.redirected(input, extra, |walk, input, _| {
                let outputs = children(node).into_iter().map(|child| walk.statement(child, input.clone(), &[]));
                outputs.fold(None, |earlier, later| later.or(earlier))
            }),
        })
    }

    fn command(&mut self, node: Node, input: Option<Input>, extra: &[Node]) -> Option<Input> {
        let (mut words, mut redirects, mut end) = (Vec::<String>::new(), Vec::new(), 0);
        for child in children(node) {
            match child.kind() {
                "variable_assignment" | "subshell" => _ = self.statement(child, None, &[]),
                kind if kind.ends_with("_redirect") => redirects.push(child),
                _ => {
                    let mut fields = self.fields(child).into_iter();
                    // The grammar splits a word at a line continuation, where the shell joins it.
                    if let (Some("\\\n"), Some(last)) = (self.script.get(end..child.start_byte()), words.last_mut()) {
                        last.extend(fields.next());
                    }
                    words.extend(fields);
                }
            }
            end = child.end_byte();
        }
        redirects.extend(extra);
        self.redirected(input, &redirects, |walk, input, more| {
            words.extend(more);
            let call = SimpleCommand { words, input };
            let output = call.output();
            walk.found.commands.push(call);
            output
        })
    }

    /// Calls `run` with the input and the further arguments that the redirections hold.
    fn redirected(
        &mut self,
        mut input: Option<Input>,
        redirects: &[Node],
        run: impl FnOnce(&mut Self, Option<Input>, Vec<String>) -> Option<Input>,
    ) -> Option<Input> {
        let (mut words, mut following) = (Vec::new(), Vec::new());
        let mut pending: Vec<Node> = redirects.iter().rev().copied().collect();
        while let Some(redirect) = pending.pop() {
            let mut parts = children(redirect);
            parts.retain(|part| !matches!(part.kind(), "file_descriptor" | "heredoc_start" | "heredoc_end"));
            for (index, part) in parts.into_iter().enumerate() {
                match (redirect.kind(), part.kind()) {
                    (_, "heredoc_body") => {
                        self.statement(part, None, &[]);
                        input = Some(Input::Text(self.source(part).into()));
                    }
                    (_, kind) if kind.ends_with("_redirect") => pending.push(part),
                    ("heredoc_redirect", "word" | "string" | "raw_string") => words.extend(self.fields(part)),
                    // The rest of a here-document's first line, such as `| sh`.
                    ("heredoc_redirect", _) => following.push(part),
                    _ if index > 0 => words.extend(self.fields(part)),
                    ("herestring_redirect", _) | (_, "process_substitution") => {
                        input = Some(Input::of(&self.word(part)))
                    }
                    _ => self.other_word(part),
                }
            }
        }
        let output = run(self, input, words);
        following.into_iter().fold(output, |output, next| self.statement(next, output, &[]))
    }

    fn other_word(&mut self, node: Node) {
        let word = self.word(node);
        self.found.other_words.push(word);
    }

    /// The arguments that one written word becomes.
    fn fields(&mut self, node: Node) -> Vec<String> {
        let node = if node.kind() == "command_name" { node.named_child(0).unwrap_or(node) } else { node };
        let word = self.word(node);
        match node.kind() {
            "simple_expansion" | "expansion" | "command_substitution" => {
                word.split_whitespace().map(String::from).collect()
            }
            _ => vec![word],
        }
    }

    /// A word without its quotes. The commands substituted into it are collected on the way.
    fn word(&mut self, node: Node) -> String {
        let source = self.source(node);
        self.descend(|walk| match node.kind() {
            "word" => unescape(source, |_| true),
            "raw_string" => source.trim_matches('\'').into(),
            "ansi_c_string" => {
                source.trim_start_matches('$').trim_matches('\'').replace("\\n", "\n").replace("\\t", "\t")
            }
            "string" => walk.string(node),
            "concatenation" | "translated_string" => children(node).into_iter().map(|part| walk.word(part)).collect(),
            "simple_expansion" | "expansion" => {
                walk.statement(node, None, &[]);
                let name = source.trim_start_matches(['$', '{']).trim_end_matches('}');
                walk.variables.get(name).cloned().unwrap_or_else(|| format!("${name}"))
            }
            "command_substitution" | "process_substitution" => match walk.statement(node, None, &[]) {
                Some(Input::Download) => DOWNLOAD.into(),
                Some(Input::Text(text)) => text,
                None => walk.located().unwrap_or_else(|| "$_".into()),
            },
            _ => {
                walk.statement(node, None, &[]);
                source.into()
            }
        })
    }

    fn string(&mut self, node: Node) -> String {
        let script = self.script;
        let literal = |range| unescape(script.get(range).unwrap_or_default(), |next| "$`\"\\\n".contains(next));
        let (mut text, mut from) = (String::new(), node.start_byte() + 1);
        for part in children(node).into_iter().filter(|part| part.kind() != "string_content") {
            // The grammar counts the blanks before an expansion as part of it.
            let blanks = self.source(part).len() - self.source(part).trim_start().len();
            text += &literal(from..part.start_byte() + blanks);
            text += &self.word(part);
            from = part.end_byte();
        }
        text + &literal(from..node.end_byte().saturating_sub(1))
    }

    /// The program that the last call looked up, as in `$(which git)`.
    fn located(&self) -> Option<String> {
        let call = self.found.commands.last().filter(|call| matches!(call.program(), "which" | "command" | "type"))?;
        call.args().last().cloned()
    }

    fn source(&self, node: Node) -> &'s str {
        self.script.get(node.byte_range()).unwrap_or_default()
    }

    fn descend<T: Default>(&mut self, visit: impl FnOnce(&mut Self) -> T) -> T {
        if self.height == MAX_HEIGHT {
            self.too_high = true;
            return T::default();
        }
        self.height += 1;
        let visited = visit(self);
        self.height -= 1;
        visited
    }
}

pub(super) fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

fn unescape(text: &str, escapes: impl Fn(char) -> bool) -> String {
    let mut plain = String::new();
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match characters.next_if(|&next| character == '\\' && escapes(next)) {
            Some('\n') => {}
            Some(escaped) => plain.push(escaped),
            None => plain.push(character),
        }
    }
    plain
}
