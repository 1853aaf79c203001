//! The deny list: commands that are refused before any part of their script runs.
//!
//! It catches what a model does by habit, and tells it the safe way. It is no boundary, as it cannot see
//! into a file or a program. The sandbox is the boundary.

mod command;
mod denial;
mod git;
mod rules;
#[cfg(test)]
mod tests;
mod wrappers;

use command::Inner;
pub use denial::Denial;
use px_ecosystems::shell::{self, Input, MAX_DEPTH, SimpleCommand};

/// The first command in a shell script that is on the deny list.
pub fn check(script: &str) -> Option<Denial> {
    check_script(script, 0)
}

fn check_script(script: &str, depth: usize) -> Option<Denial> {
    let Some(script) = shell::parse(script) else { return Some(too_deep()) };
    script.commands.iter().find_map(|call| check_call(call, depth))
}

fn check_call(call: &SimpleCommand, depth: usize) -> Option<Denial> {
    if depth > MAX_DEPTH {
        return Some(too_deep());
    }
    let check_inner = |inner| match inner {
        Inner::Words(words) => check_call(&SimpleCommand { words, input: call.input.clone() }, depth + 1),
        Inner::Script(Input::Text(script)) => check_script(&script, depth + 1),
        Inner::Script(Input::Download) => Some(Denial::new(
            "running a download executes code that nobody has read",
            "Save it to a file and read it first, or use a package manager.",
        )),
    };
    rules::check(call).or_else(|| wrappers::inner(call).into_iter().find_map(check_inner))
}

fn too_deep() -> Denial {
    Denial::new("the command is nested too deeply to be checked", "Split it into simpler commands.")
}
