//! One simple command of a script: its words, its options, and the command that it wraps.

/// How many scripts and wrappers may lie inside one another.
pub const MAX_DEPTH: usize = 24;

/// What a word holds in place of a download's text.
pub const DOWNLOAD: &str = "$__px_download";

#[derive(Debug, Clone)]
pub struct SimpleCommand {
    /// Unquoted. A variable that the script did not set stays as `$NAME`.
    pub words: Vec<String>,
    pub input: Option<Input>,
}

/// Text that may end up being run.
#[derive(Debug, Clone)]
pub enum Input {
    Text(String),
    Download,
}

impl SimpleCommand {
    /// The program's name without its folder.
    pub fn program(&self) -> &str {
        self.words.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
    }

    pub fn args(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// What it prints, as far as that can be told.
    pub fn output(&self) -> Option<Input> {
        let text = || {
            let args = self.args().iter().skip_while(|arg| arg.starts_with(['-', '%']));
            args.map(String::as_str).collect::<Vec<_>>().join(" ").replace("\\n", "\n")
        };
        match (innermost(self).program(), &self.input) {
            ("curl" | "wget" | "fetch", _) | (_, Some(Input::Download)) => Some(Input::Download),
            ("echo" | "printf", _) => Some(Input::of(&text())),
            ("cat" | "tee", input) => input.clone(),
            _ => None,
        }
    }
}

impl Input {
    pub fn of(word: &str) -> Self {
        if word.trim_start().starts_with(DOWNLOAD) { Self::Download } else { Self::Text(word.into()) }
    }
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

/// The call behind the first few prefixes, such as `env` and `timeout`.
pub(super) fn innermost(call: &SimpleCommand) -> SimpleCommand {
    let unwrap = |call: &SimpleCommand| prefixed(call).map(|words| SimpleCommand { words, input: None });
    std::iter::successors(unwrap(call), unwrap).take(MAX_DEPTH).last().unwrap_or_else(|| call.clone())
}

pub fn prefixed(call: &SimpleCommand) -> Option<Vec<String>> {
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

/// What follows the leading options, of which `valued` take the next word.
pub fn skip_options<'a>(mut args: &'a [String], valued: &[&str]) -> &'a [String] {
    while let Some((option, rest)) = args.split_first().filter(|(first, _)| first.starts_with('-')) {
        args = if valued.contains(&option.as_str()) { rest.get(1..).unwrap_or_default() } else { rest };
    }
    args
}
