//! Programs that run other commands.

use super::git;
use super::syntax::{Call, DOWNLOAD, Input};

pub enum Inner {
    Words(Vec<String>),
    Script(Input),
}

/// Programs of the form `NAME [OPTIONS] [OPERANDS] COMMAND`: the options that take a value, and the operands' count.
const PREFIXES: [(&str, &[&str], usize); 21] = [
    ("builtin", &[], 0),
    ("busybox", &[], 0),
    ("caffeinate", &["-t", "-w"], 0),
    ("chronic", &[], 0),
    ("chrt", &[], 1),
    ("command", &[], 0),
    ("coproc", &[], 0),
    ("env", &["-u", "--unset", "-C", "--chdir", "-a", "--argv0"], 0),
    ("exec", &["-a"], 0),
    ("flock", &["-w", "--timeout", "-E", "--conflict-exit-code"], 1),
    ("ionice", &["-c", "--class", "-n", "--classdata"], 0),
    ("nice", &["-n", "--adjustment"], 0),
    ("nohup", &[], 0),
    ("setsid", &[], 0),
    ("stdbuf", &["-i", "-o", "-e"], 0),
    ("strace", &["-e", "-o", "-s"], 0),
    ("taskset", &[], 1),
    ("time", &["-f", "--format", "-o", "--output"], 0),
    ("timeout", &["-s", "--signal", "-k", "--kill-after"], 1),
    ("unbuffer", &[], 0),
    ("xargs", &["-a", "-d", "-E", "-I", "-L", "-n", "-P", "-s", "--max-args", "--max-procs", "--delimiter"], 0),
];
const SHELLS: [&str; 8] = ["sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "fish"];
const INTERPRETERS: [&str; 6] = ["python", "python3", "perl", "ruby", "node", "php"];

/// What `call` goes on to run.
pub fn inner(call: &Call) -> Vec<Inner> {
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

/// The call behind the first few prefixes, such as `env` and `timeout`.
pub fn innermost(call: &Call) -> Call {
    let unwrap = |call: &Call| prefixed(call).map(|words| Call { words, input: None });
    std::iter::successors(unwrap(call), unwrap).take(super::MAX_DEPTH).last().unwrap_or_else(|| call.clone())
}

fn prefixed(call: &Call) -> Option<Vec<String>> {
    let (program, valued, operands) = PREFIXES.into_iter().find(|(name, ..)| *name == call.program())?;
    let only_looks = |arg: &String| arg.starts_with('-') && arg.contains(['v', 'V']);
    if program == "command" && call.args().first().is_some_and(only_looks) {
        return None;
    }
    let rest = skip_options(call.args(), valued).iter().skip(operands);
    let mut words: Vec<_> =
        rest.skip_while(|word| word.contains('=') || matches!(word.as_str(), "{" | "!")).cloned().collect();
    if let ("xargs", Some(Input::Text(text)), false) = (program, &call.input, words.is_empty()) {
        words.extend(text.split_whitespace().map(String::from));
    }
    Some(words)
}

/// The command line of `env -S`.
fn split_string(args: &[String]) -> Option<String> {
    let line = args.join(" ");
    ["--split-string=", "--split-string", "-S"]
        .into_iter()
        .find_map(|option| line.strip_prefix(option))
        .map(String::from)
}

fn shell(call: &Call) -> Option<Inner> {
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
fn read_script(call: &Call, file: Option<&String>) -> Option<Inner> {
    match file.map(String::as_str) {
        None | Some("-" | "/dev/stdin") => call.input.clone().map(Inner::Script),
        // A process substitution stands here as its text. A file's name parses as a harmless command.
        Some(file) => Some(Inner::Script(Input::of(file))),
    }
}

/// What follows the leading options, of which `valued` take the next word.
pub fn skip_options<'a>(mut args: &'a [String], valued: &[&str]) -> &'a [String] {
    while let Some((option, rest)) = args.split_first().filter(|(first, _)| first.starts_with('-')) {
        args = if valued.contains(&option.as_str()) { rest.get(1..).unwrap_or_default() } else { rest };
    }
    args
}
