//! What the rules ask about a command: its options, and what it goes on to run.

use px_ecosystems::shell::Input;

/// What a command goes on to run.
pub enum Inner {
    Words(Vec<String>),
    Script(Input),
}

/// Whether a short option is given, alone or in a bundle such as `-rf`.
pub fn has_letter(args: &[String], letter: char) -> bool {
    let options = args.iter().take_while(|arg| *arg != "--").filter_map(|arg| arg.strip_prefix('-'));
    options
        .into_iter()
        .any(|letters| letters.chars().all(|each| each.is_ascii_alphabetic()) && letters.contains(letter))
}
