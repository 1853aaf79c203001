//! Reads a failed command's output for causes that lie outside the project's code.

use px_proto::{Error, ErrorKind};

use super::ALL;
use px_base::text::{Pattern, one_line, pattern};

/// How one ecosystem's tools say what is wrong. `files` are those of the tree.
pub struct Symptoms {
    /// Output which shows that no edit to the code could make the tests run.
    pub cannot_start: Option<&'static Pattern>,
    /// Shows, in `$ command` and its output, that a runner was started which should have named its tests.
    pub runner: Option<&'static Pattern>,
    /// Output which shows that a runner died before its last test, whatever the exit code.
    pub crashed: Option<&'static Pattern>,
    /// Its own first line of a test's failure, in condensed output.
    pub failure_heading: Option<&'static Pattern>,
    /// Its own lines in such a failure that are no part of the message, such as frames and variables.
    pub failure_trace: Option<&'static Pattern>,
    /// Its own words, in small letters, for a file or a module that is not there.
    pub absence: &'static [&'static str],
    /// How its libraries say that a variable has no value, each with the variable's name in its only group.
    pub no_setting: &'static [Pattern],
    /// Its own words, in a test's source, for starting a process or a server.
    pub starts_a_server: &'static [&'static str],
    /// What its installers say when they fail, each with the hint to give, in which `${1}` stands for a group.
    pub install_hints: &'static [(Pattern, &'static str)],
    /// Steps that a fresh clone needs before its tests.
    pub steps: &'static [Step],
    /// Whether the output misses a library of the system's.
    pub lacks_library: fn(output: &str, files: &[String]) -> bool,
    /// The refusal for tests that need a build which the commands do not run.
    pub never_built: fn(output: &str, files: &[String]) -> Option<Error>,
}

pub struct Step {
    /// What the tests say without it.
    pub sign: Pattern,
    /// What it makes.
    pub makes: &'static str,
    pub command: &'static str,
    /// The words by which a script shows that it takes the step.
    pub words: &'static str,
}

impl Symptoms {
    pub const NONE: Self = Self {
        cannot_start: None,
        runner: None,
        crashed: None,
        failure_heading: None,
        failure_trace: None,
        absence: &[],
        no_setting: &[],
        starts_a_server: &[],
        install_hints: &[],
        steps: &[],
        lacks_library: |_, _| false,
        never_built: |_, _| None,
    };
}

fn all() -> impl Iterator<Item = &'static Symptoms> {
    ALL.iter().map(|ecosystem| &ecosystem.symptoms)
}

/// Whether the output shows that no edit to the code could make the tests run.
pub fn cannot_start(output: &str) -> bool {
    all().filter_map(|symptoms| symptoms.cannot_start).any(|sign| sign.is_match(output))
}

/// Whether a runner was started that should have named its tests.
pub fn started_a_runner(command: &str, output: &str) -> bool {
    let transcript = format!("$ {command}\n{output}");
    all().filter_map(|symptoms| symptoms.runner).any(|sign| sign.is_match(&transcript))
}

/// Whether the output shows that a runner died before its last test.
pub fn crashed(output: &str) -> bool {
    all().filter_map(|symptoms| symptoms.crashed).any(|sign| sign.is_match(output))
}

/// Whether a line of condensed output is the first of a test's failure.
pub(crate) fn is_failure_heading(line: &str) -> bool {
    static SHARED: Pattern = pattern!(r"^(FAILED [^(]|FAIL:? |ERROR:? |not ok\b|[0-9]+\) )");
    SHARED.is_match(line) || all().filter_map(|symptoms| symptoms.failure_heading).any(|sign| sign.is_match(line))
}

/// Whether a line of a condensed failure is no part of its message.
pub(crate) fn is_failure_trace(line: &str) -> bool {
    static SHARED: Pattern = pattern!(r"^(at |in |\[px: )");
    SHARED.is_match(line) || all().filter_map(|symptoms| symptoms.failure_trace).any(|sign| sign.is_match(line))
}

/// Whether a line says that a file or a module is not there.
pub fn tells_of_absence(line: &str) -> bool {
    const SHARED: [&str; 6] = ["no such file", "enoent", "not found", "notfound", "does not exist", "cannot find"];
    let line = line.to_lowercase();
    all().flat_map(|symptoms| symptoms.absence).chain(&SHARED).any(|phrase| line.contains(phrase))
}

/// The variable that the output says has no value.
pub fn missing_setting(output: &str) -> Option<String> {
    static SHARED: [Pattern; 3] = [
        pattern!(r"(?:(?i:set the|missing(?: required)?) )[`'\x22]?([A-Z][A-Z0-9_]{2,})[`'\x22]? (?i:env)"),
        pattern!(
            r"(?:Error|Exception|error)\b.*(?i:env(?:ironment)?[ _]var)\w*(?: not found| is missing| missing)?:? [`'\x22]?([A-Z][A-Z0-9_]{2,})\b"
        ),
        pattern!(
            r"(?:Error|Exception|error)\b.*\b([A-Z][A-Z0-9]*_[A-Z0-9_]+)[`'\x22]? (?:env\w* var\w* |setting )?(?:is not set|must be set|must not be empty|is required|not found\. Declare)"
        ),
    ];
    let mut signs = all().flat_map(|symptoms| symptoms.no_setting).chain(&SHARED);
    signs.find_map(|sign| Some(sign.captures(output)?[1].to_uppercase()))
}

/// Whether a test's source starts a server, or makes up the refusal of one.
pub fn plays_a_server(source: &str) -> bool {
    static SHARED: Pattern =
        pattern!(r"\bspawn\b|\bfork\(|\.listen\(|\bThread\(|\bProcess\(|(?i:connection ?refused|ECONNREFUSED)");
    SHARED.is_match(source) || all().flat_map(|symptoms| symptoms.starts_a_server).any(|word| source.contains(word))
}

pub fn lacks_library(output: &str, files: &[String]) -> bool {
    all().any(|symptoms| (symptoms.lacks_library)(output, files))
}

pub fn never_built(output: &str, files: &[String]) -> Option<Error> {
    all().find_map(|symptoms| (symptoms.never_built)(output, files))
}

/// The refusal for tests that need a step which none of the `scripts` takes.
pub fn missed_step(output: &str, scripts: &str) -> Option<Error> {
    let mut steps = all().flat_map(|symptoms| symptoms.steps).filter(|step| !scripts.contains(step.words));
    let (step, found) = steps.find_map(|step| Some((step, step.sign.find(output)?)))?;
    let error = Error::new(ErrorKind::Verify, format!("the tests need {}, which a fresh worktree lacks", step.makes));
    Some(
        error
            .detail(one_line(found.as_str(), 300))
            .hint(format!("put \"{}\" first under `commands` in .px/verify.toml", step.command)),
    )
}

/// Whether an [`install_hint`] is about the version of a language. The packages that did install are then not the
/// project's, whatever the tests say.
pub fn is_about_a_version(hint: &str) -> bool {
    hint.starts_with("this needs ")
}

/// Why an install failed and what mends it, if its output tells.
pub fn install_hint(output: &str) -> Option<String> {
    // These come first, as an installer that cannot reach its index goes on to say that a package does not exist.
    static SHARED: [(Pattern, &str); 4] = [
        (pattern!(r"No space left on device|ENOSPC"), "the disk is full; free some space"),
        (
            pattern!(
                r"CERTIFICATE_VERIFY_FAILED|SELF_SIGNED_CERT|UNABLE_TO_(?:GET_ISSUER|VERIFY)|invalid peer certificate"
            ),
            "the package index's certificate is not trusted; give the installer your proxy's certificate",
        ),
        (
            pattern!(r"E40[13]|40[13] (?:Unauthorized|Forbidden|Client Error)|ERR_PNPM_FETCH_40[13]|HTTP error 40[13]"),
            "the package index wants a login; install the dependencies in your checkout, and px will copy them",
        ),
        (
            pattern!(
                r"ENOTFOUND|EAI_AGAIN|ECONNREFUSED|name resolution|Could not resolve host|dns error|NewConnectionError"
            ),
            "the package index cannot be reached; check the network and the proxy's settings",
        ),
    ];
    let mut hints = SHARED.iter().chain(all().flat_map(|symptoms| symptoms.install_hints));
    hints.find_map(|(sign, template)| {
        let mut hint = String::new();
        sign.captures(output)?.expand(template, &mut hint);
        Some(one_line(&hint, 300))
    })
}
