//! Splits a shell script into words, to learn which files it names.

use super::syntax::{parse, text_of, walk};

/// The word that stands before each command.
pub const START: &str = ";";

/// The words of a script, with the files that it redirects, and without quotes or assignments.
pub fn words(script: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let Some(tree) = parse(&tree_sitter_bash::LANGUAGE.into(), script) else { return found };
    walk(&tree, |node| {
        let word = text_of(node, script).trim_matches(['"', '\'', '@']);
        match node.kind() {
            "command_name" => found.push(START),
            "variable_assignment" => return word.contains(['(', '`']),
            "string" | "raw_string" if found.last() == Some(&"-c") && word.contains(' ') => {
                found.extend(words(word));
                return false;
            }
            "word" | "string" | "raw_string" | "concatenation" if !word.contains("$(") => {
                if word.starts_with('-') {
                    found.extend(word.split('=').map(|part| part.trim_matches(['"', '\''])));
                } else if !word.contains('=') && !["", "exec", "env"].contains(&word) {
                    found.push(word);
                }
                return false;
            }
            _ => {}
        }
        true
    });
    found
}
