//! Takes the secrets out of a command that px has to store and run again.

use px_proto::{Error, Result};

use super::Secrets;
use crate::env::Env;
use crate::text::{Pattern, pattern};

static ASSIGNMENT: Pattern = pattern!(r#"(?:^|\s)([A-Za-z_][A-Za-z0-9_]*)=("[^"]*"|'[^']*'|\S+)"#);
/// What people set only because the tests need some value.
static MADE_UP: Pattern = pattern!(r"(?i-u)test|dummy|fake|example|dev|local|secret|pass|insecure|127\.0\.0\.1|[$`]");
static VARIABLE_NAME: Pattern = pattern!(r"^[A-Za-z_][A-Za-z0-9_]*$");

/// `command` with the value of each secret variable turned back into that variable, as before the user's shell
/// expanded it. A secret that no variable holds is refused.
pub fn without_values(command: &str, env: &Env) -> Result<String> {
    let secrets = env.secrets();
    let holds_secret = |(name, value): &(&str, &str)| VARIABLE_NAME.is_match(name) && secrets.mask(value) != *value;
    let mut variables: Vec<_> = env.iter().filter(holds_secret).collect();
    // A URL goes before the password in it.
    variables.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
    let command =
        variables.into_iter().fold(command.into(), |command: String, (name, value)| refer_to(&command, name, value));

    let masked = assigned_secrets(&command).and(secrets).mask(&command).into_owned();
    if masked == command {
        return Ok(command);
    }
    Err(Error::usage("the verify command holds a secret, and px stores that command")
        .detail(masked)
        .hint("export the secret, and name its variable in the command or leave it out: the tests get your variables"))
}

fn assigned_secrets(command: &str) -> Secrets {
    let mut secrets = Secrets::default();
    for assignment in ASSIGNMENT.captures_iter(command) {
        let value = assignment[2].trim_matches(['"', '\'']);
        // A value such as a seed or a commit looks random too, so only the name and a URL's password count.
        if !MADE_UP.is_match(value) && (super::recognise::has_secret_name(&assignment[1]) || value.contains("://")) {
            secrets.add_variable(&assignment[1], value);
        }
    }
    secrets
}

fn refer_to(command: &str, name: &str, value: &str) -> String {
    let mut pieces = command.split(value);
    let mut rewritten = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        rewritten += &match open_quote(&rewritten) {
            Some('\'') => format!("'\"${{{name}}}\"'"),
            Some(_) => format!("${{{name}}}"),
            None => format!("\"${{{name}}}\""),
        };
        rewritten += piece;
    }
    rewritten
}

/// The quote that is open at the end of a piece of shell.
fn open_quote(script: &str) -> Option<char> {
    let mut open = None;
    let mut characters = script.chars();
    while let Some(character) = characters.next() {
        match (open, character) {
            (None | Some('"'), '\\') => drop(characters.next()),
            (None, '"' | '\'') => open = Some(character),
            (Some(quote), _) if quote == character => open = None,
            _ => {}
        }
    }
    open
}
