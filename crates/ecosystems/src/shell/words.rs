//! The words of a script, each with what the script does with it if it names a file.

use super::command::{MAX_DEPTH, SimpleCommand, innermost};
use crate::source::{self, file_name};

/// Interpreters of languages that px knows nothing else of.
const OTHER_INTERPRETERS: [&str; 3] = ["perl", "php", "lua"];

#[derive(Debug, PartialEq, Eq)]
pub struct Word {
    pub text: String,
    pub usage: Usage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    /// It is run, by itself or by an interpreter.
    Program,
    /// A program loads it as its settings or as a plugin.
    Settings,
    /// The script goes to this folder.
    Folder,
    Other,
}

/// Goes into the scripts of `sh -c` too. A module that is named by an option also stands there as its file.
pub fn words(script: &str) -> Vec<Word> {
    let mut found = Vec::new();
    add_script(script, 0, &mut found);
    found
}

fn add_script(script: &str, depth: usize, found: &mut Vec<Word>) {
    let script = super::parse(script).unwrap_or_default();
    for mut command in script.commands {
        // In a Makefile, `@` keeps a command from being shown.
        if let Some(program) = command.words.first_mut() {
            *program = program.trim_start_matches('@').to_owned();
        }
        add_command(&innermost(&command), depth, found);
    }
    found.extend(script.other_words.into_iter().map(|text| Word { text, usage: Usage::Other }));
}

fn add_command(command: &SimpleCommand, depth: usize, found: &mut Vec<Word>) {
    let mut previous = None;
    for text in command.words.iter().flat_map(|word| option_and_value(word)) {
        if previous == Some("-c") && text.contains(' ') && depth < MAX_DEPTH {
            add_script(text, depth + 1, found);
        } else {
            let usage = if text.starts_with('-') { Usage::Other } else { usage(command.program(), previous) };
            found.push(Word { text: text.into(), usage });
            if matches!(previous, Some("-m" | "-p")) {
                found.extend(source::module_files(text).map(|text| Word { text, usage }));
            }
        }
        previous = Some(text);
    }
}

/// Splits `--config=file` in two.
fn option_and_value(word: &str) -> Vec<&str> {
    if word.starts_with('-') { word.splitn(2, '=').collect() } else { vec![word] }
}

fn usage(program: &str, previous_word: Option<&str>) -> Usage {
    match previous_word.map(file_name) {
        None | Some("-m") => Usage::Program,
        Some("cd" | "-C") => Usage::Folder,
        Some("-c" | "-p" | "--config" | "--config-file" | "--require" | "--file") => Usage::Settings,
        Some("-f") if source::task_files(program).is_some() => Usage::Settings,
        Some(word) if is_interpreter(word) => Usage::Program,
        Some(_) => Usage::Other,
    }
}

fn is_interpreter(program: &str) -> bool {
    let without_version = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let mut known = source::all().flat_map(|language| language.interpreters).chain(&OTHER_INTERPRETERS);
    known.any(|&name| name == program || name == without_version)
}
