//! Tells a baseline that is red for want of a server, a setting or a folder, and names the step that mends it.

use std::path::Path;

use px_base::text::{Pattern, one_line, pattern};
use px_ecosystems::source::is_test;
use px_proto::{Error, ErrorKind, Result};
use px_workspace::Workdir;

use super::Record;
use crate::execute::Execution;
use crate::{Recipe, disk};

const MOST_TESTS_READ: usize = 50;
const USE_SERVICES: &str = "have px run the server under [services] in .px/verify.toml (kind = \"postgres\", \"redis\", or \
                            your own `start`), or start it yourself and set kind = \"shared\"";

static NO_SERVER: Pattern = pattern!(
    r"(?im)^.*(?:connection refused|ECONNREFUSED|could not connect to server|can't reach database server",
    r"|connection to server (?:at|on) .* failed|can't connect to (?:local )?(?:MySQL )?server|could not translate host name",
    r"|Connect call failed|Error -?[0-9]+ connecting to \S+:[0-9]+).*$"
);
static DATABASE_PORT: Pattern = pattern!(r"\b(?:5432|6379|3306|27017)\b");
static STARTS_A_SERVER: Pattern =
    pattern!(r"Popen|\bspawn\b|\bfork\(|\.listen\(|serve_forever|\bThread\(|\bProcess\(|exec\.Command|Command::new");
static NO_TABLE: Pattern =
    pattern!(r#"(?m)^.*(?:relation "[^"]+" does not exist|The table `[^`]+` does not exist).*$"#);
/// Each has the variable's name in its only group.
static NO_SETTING: [Pattern; 5] = [
    pattern!(r"(?s)\benviron\b.*?KeyError: '([A-Z][A-Z0-9_]{2,})'"),
    pattern!(r"(?:(?i:set the|missing(?: required)?) )[`'\x22]?([A-Z][A-Z0-9_]{2,})[`'\x22]? (?i:env)"),
    pattern!(
        r"(?:Error|Exception|error)\b.*(?i:env(?:ironment)?[ _]var)\w*(?: not found| is missing| missing)?:? [`'\x22]?([A-Z][A-Z0-9_]{2,})\b"
    ),
    pattern!(
        r"(?:Error|Exception|error)\b.*\b([A-Z][A-Z0-9]*_[A-Z0-9_]+)[`'\x22]? (?:env\w* var\w* |setting )?(?:is not set|must be set|must not be empty|is required|not found\. Declare)"
    ),
    pattern!(r"validation errors? for \w*Settings\s+(?:E\s+)?(\w+)\s+(?:E\s+)?[Ff]ield required"),
];

/// Fails if the red `execution` lacks something outside the files. `files` are those of the tree on disk. Blocking.
pub fn refuse_if_lacking(workdir: &Workdir, recipe: &Recipe, execution: &Execution, files: &[String]) -> Result<()> {
    if execution.run.clean(&recipe.known_failures) {
        return Ok(());
    }
    let output = execution.red_output();
    let is_mostly_red = execution.is_mostly_red();
    let withheld = Record::load(&workdir.folder())?.withheld;
    let no_server = NO_SERVER.find(&output).map(|line| line.as_str());
    let no_setting = NO_SETTING.iter().find_map(|sign| sign.captures(&output)).map(|found| found[1].to_uppercase());

    if is_mostly_red && withheld.iter().any(|notice| no_server.is_some() || names_any(notice, &output)) {
        let hint = format!("install the server, {USE_SERVICES}");
        return Err(refusal("the tests need a server that px keeps them from", &withheld.join("\n")).hint(hint));
    }
    if let Some(line) = no_server {
        let is_the_task = || !is_mostly_red || start_their_own_server(workdir.root(), files, &output);
        if DATABASE_PORT.is_match(line) || !is_the_task() {
            let hint = format!("{USE_SERVICES}; `known_failures` lists tests that may stay red");
            return Err(refusal("the tests need a server that is not running", &one_line(line, 300)).hint(hint));
        }
    }
    if let Some(path) = workdir.shell.denied_at_home(&output).first() {
        let message = format!("the tests write ~/{}, which the sandbox denies", path.display());
        return Err(Error::new(ErrorKind::Verify, message)
            .hint("add its folder to `writable` under [sandbox] in px's config.toml"));
    }
    let has_empty_database = workdir.shell.surroundings().services.iter().any(|service| service.serves_setup);
    if let Some(line) =
        NO_TABLE.find(&output).filter(|_| is_mostly_red && has_empty_database && execution.failed() != 1)
    {
        let hint = "put the command that migrates it first under `commands` in .px/verify.toml";
        return Err(refusal(
            "the tests need tables, and px's private database starts empty",
            &one_line(line.as_str(), 300),
        )
        .hint(hint));
    }
    // One test that fails for want of a setting may be the very task.
    match no_setting.filter(|_| execution.passed() == 0 && execution.failed() != 1) {
        Some(name) => Err(missing_setting(workdir, &name)),
        None => Ok(()),
    }
}

/// Whether the output has the name as a word. Settings classes report it in small letters.
pub fn names_variable(output: &str, name: &str) -> bool {
    let mut words = output.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.any(|word| word == name || (name.contains('_') && word.eq_ignore_ascii_case(name)))
}

pub fn misses_dotenv(output: &str) -> bool {
    output.lines().any(|line| line.contains(".env") && px_ecosystems::symptoms::tells_of_absence(line))
}

/// Whether the output names one of the variables in a notice.
fn names_any(notice: &str, output: &str) -> bool {
    let mut names = notice.split([' ', ',']).filter(|word| word.contains('_'));
    names.any(|name| names_variable(output, name))
}

fn missing_setting(workdir: &Workdir, name: &str) -> Error {
    let hint = if workdir.checkout().join(".env").is_file() && !workdir.root().join(".env").exists() {
        "add copy = [\".env\"] to .px/verify.toml, so that the tests get your checkout's".into()
    } else {
        format!("export {name}, or put it in .env and add copy = [\".env\"] to .px/verify.toml")
    };
    Error::new(ErrorKind::Verify, format!("the tests need the setting {name}, which has no value")).hint(hint)
}

/// Tests that do, and cannot connect, may be waiting for that server to be written.
fn start_their_own_server(root: &Path, files: &[String], output: &str) -> bool {
    let named = files.iter().filter(|file| is_test(file) && output.contains(disk::name(Path::new(file))));
    let mut texts = named.take(MOST_TESTS_READ).filter_map(|file| disk::read_manifest(&root.join(file)));
    texts.any(|bytes| STARTS_A_SERVER.is_match(&String::from_utf8_lossy(&bytes)))
}

fn refusal(message: &str, detail: &str) -> Error {
    Error::new(ErrorKind::Verify, message).detail(detail)
}
