//! Programs that run other commands.

use super::command::Inner;
use super::git;
use px_ecosystems::shell::{DOWNLOAD, Input, SimpleCommand, prefixed, skip_options};

const SHELLS: [&str; 8] = ["sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "fish"];
const INTERPRETERS: [&str; 6] = ["python", "python3", "perl", "ruby", "node", "php"];

/// What `call` goes on to run.
pub fn inner(call: &SimpleCommand) -> Vec<Inner> {
    let args = call.args();
    let script = |text: &str| Inner::Script(Input::of(text));
    let value_of = |names: &[&str]| args.iter().skip_while(|arg| !names.contains(&arg.as_str())).nth(1);
    match call.program() {
        DOWNLOAD => vec![Inner::Script(Input::Download)],
        "git" => git::inner(args),
        "eval" => vec![script(&skip_options(args, &[]).join(" "))],
        "watch" => vec![script(&skip_options(args, &["-n", "--interval"]).join(" "))],
        "trap" => skip_options(args, &[]).first().map(|action| script(action)).into_iter().collect(),
        "find" => {
            let actions = args.split(|arg| matches!(arg.as_str(), "-exec" | "-execdir" | "-ok" | "-okdir")).skip(1);
            actions
                .filter_map(|action| action.split(|arg| arg == ";" || arg == "+").next())
                .map(|words| Inner::Words(words.into()))
                .collect()
        }
        "source" | "." => read_script(call, args.first()).into_iter().collect(),
        program if SHELLS.contains(&program) => shell(call).into_iter().collect(),
        program if INTERPRETERS.contains(&program) => {
            let read = read_script(call, args.first());
            read.filter(|read| matches!(read, Inner::Script(Input::Download))).into_iter().collect()
        }
        program => {
            let inline = match program {
                "env" => split_string(args),
                "flock" | "script" => value_of(&["-c", "--command", "-qc", "-qec"]).cloned(),
                _ => None,
            };
            inline.map(|text| script(&text)).or_else(|| prefixed(call).map(Inner::Words)).into_iter().collect()
        }
    }
}

/// The command line of `env -S`.
fn split_string(args: &[String]) -> Option<String> {
    let line = args.join(" ");
    ["--split-string=", "--split-string", "-S"]
        .into_iter()
        .find_map(|option| line.strip_prefix(option))
        .map(String::from)
}

fn shell(call: &SimpleCommand) -> Option<Inner> {
    let mut args = call.args().iter();
    let mut letters = String::new();
    let operand = loop {
        match args.next() {
            Some(long) if long.starts_with("--") => {}
            Some(short) if short.starts_with(['-', '+']) => {
                letters += short;
                if short.ends_with(['o', 'O']) {
                    args.next();
                }
            }
            operand => break operand,
        }
    };
    if letters.contains('n') {
        None
    } else if letters.contains('c') {
        operand.map(|script| Inner::Script(Input::of(script)))
    } else {
        read_script(call, operand.filter(|_| !letters.contains('s')))
    }
}

/// The script of a program that reads `file`, or else its input.
fn read_script(call: &SimpleCommand, file: Option<&String>) -> Option<Inner> {
    match file.map(String::as_str) {
        None | Some("-" | "/dev/stdin") => call.input.clone().map(Inner::Script),
        // A process substitution stands here as its text. A file's name parses as a harmless command.
        Some(file) => Some(Inner::Script(Input::of(file))),
    }
}
