//! Tells a baseline that is red for want of a server, a setting or a folder, and names the step that mends it.

use std::path::Path;

use px_base::text::{Pattern, one_line, pattern};
use px_ecosystems::source::is_test;
use px_ecosystems::symptoms;
use px_proto::{Error, ErrorKind, Result};
use px_workspace::Workdir;

use super::Record;
use super::failure::Failure;
use crate::execute::Execution;
use crate::{Recipe, disk, wording};

const MOST_TESTS_READ: usize = 50;
const USE_SERVICES: &str = "have px run the server under [services] in .px/verify.toml (kind = \"postgres\", \"redis\", or \
                            your own `start`), or start it yourself and set kind = \"shared\"";

const USE_ANOTHER: &str = "have them take the address from a variable such as DATABASE_URL, and px starts a private server; \
                           or open all your servers to them, with kind = \"shared\" under [services.mine] in .px/verify.toml";

pub static NO_SERVER: Pattern = pattern!(
    r"(?im)^.*(?:connection refused|ECONNREFUSED|could not connect to server|can't reach database server",
    r"|connection to server (?:at|on) .* failed|can't connect to (?:local )?(?:MySQL )?server|could not translate host name",
    r"|gaierror|getaddrinfo (?:ENOTFOUND|EAI_AGAIN)|Connect call failed|Error -?[0-9]+ connecting to \S+:[0-9]+).*$"
);
/// Some clients go on trying for longer than a test may take.
static TIMED_OUT: Pattern = pattern!(r"(?i)timeout|timed out");
static DATABASE_PORT: Pattern = pattern!(r"\b(?:5432|6379|3306|27017)\b");
static NO_TABLE: Pattern =
    pattern!(r#"(?m)^.*(?:relation "[^"]+" does not exist|The table `[^`]+` does not exist).*$"#);

/// Fails if the red `execution` lacks something outside the files. `files` are those of the tree on disk. Blocking.
pub fn refuse_if_lacking(workdir: &Workdir, recipe: &Recipe, execution: &Execution, files: &[String]) -> Result<()> {
    let failures = Failure::all(execution, &recipe.known_failures);
    failures.iter().try_for_each(|failure| name_the_lack(workdir, recipe, failure, files))
}

fn name_the_lack(workdir: &Workdir, recipe: &Recipe, failure: &Failure, files: &[String]) -> Result<()> {
    let output = &failure.output;
    if let Some(path) = workdir.shell.denied_at_home(output).first() {
        let message = format!("the tests write ~/{}, which the sandbox denies", path.display());
        let hint = "add its folder to `writable` under [sandbox] in px's config.toml";
        return Err(Error::new(ErrorKind::Verify, message).hint(hint));
    }
    if let Some(port) = workdir.shell.denied_port(output) {
        let message = format!("the tests use your own database server on {port}, which px keeps them from");
        return Err(Error::new(ErrorKind::Verify, message).hint(USE_ANOTHER));
    }
    symptoms::missed_step(output, &recipe.scripts()).map_or(Ok(()), Err)?;
    if !failure.is_mostly_red() {
        return Ok(());
    }
    let no_server = NO_SERVER.find(output).map(|line| line.as_str());

    let mut withheld = Record::load(&workdir.folder())?.withheld;
    let cannot_connect = no_server.is_some() || (TIMED_OUT.is_match(output) && !failure.is_one_test());
    withheld.retain(|address| cannot_connect || address.names.iter().any(|name| names_variable(output, name)));
    if let Some(address) = withheld.first() {
        let hint = format!("install the server, and {USE_SERVICES}");
        return Err(refusal("the tests need a server that px keeps them from", &address.to_string()).hint(hint));
    }
    let is_a_database = |line: &str| DATABASE_PORT.is_match(line) && !failure.is_one_test();
    if let Some(line) = no_server.filter(|line| is_a_database(line) || !play_the_server(workdir.root(), files, output))
    {
        let hint = format!("{USE_SERVICES}; `known_failures` lists tests that may stay red");
        return Err(refusal("the tests need a server that is not running", &one_line(line, 300)).hint(hint));
    }
    let has_services = !workdir.shell.surroundings().services.is_empty();
    if let Some(line) = NO_TABLE.find(output).filter(|_| has_services && !failure.is_one_test()) {
        let message = "the tests need tables, and px's private database starts empty";
        let hint = "put the command that migrates it first under `commands` in .px/verify.toml";
        return Err(refusal(message, &one_line(line.as_str(), 300)).hint(hint));
    }
    match symptoms::missing_setting(output).filter(|_| failure.stops_at_the_start() && !failure.is_one_test()) {
        Some(name) => Err(missing_setting(workdir, &name)),
        None => Ok(()),
    }
}

/// Whether the output has the name as a word. Settings classes report it in small letters.
pub fn names_variable(output: &str, name: &str) -> bool {
    let mut words = output.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.any(|word| word == name || (name.contains('_') && word.eq_ignore_ascii_case(name)))
}

fn missing_setting(workdir: &Workdir, name: &str) -> Error {
    let hint = if wording::dotenv_left_out(workdir.checkout(), workdir.root()).is_some() {
        "add copy = [\".env\"] to .px/verify.toml, so that the tests get your checkout's".into()
    } else {
        format!("export {name}, or put it in .env and add copy = [\".env\"] to .px/verify.toml")
    };
    Error::new(ErrorKind::Verify, format!("the tests need the setting {name}, which has no value")).hint(hint)
}

/// Whether the failing tests start the server, which may be yet to be written, or make up its refusal.
fn play_the_server(root: &Path, files: &[String], output: &str) -> bool {
    let named = files.iter().filter(|file| is_test(file) && output.contains(disk::name(Path::new(file))));
    let mut texts = named.take(MOST_TESTS_READ).filter_map(|file| disk::read_manifest(&root.join(file)));
    texts.any(|bytes| symptoms::plays_a_server(&String::from_utf8_lossy(&bytes)))
}

fn refusal(message: &str, detail: &str) -> Error {
    Error::new(ErrorKind::Verify, message).detail(detail)
}
