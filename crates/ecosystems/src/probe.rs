//! Gets per-test results out of a command without rewriting it: the hooks travel in its environment.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::junit::junit_or_cut;
use super::node::expected_failures::skip_expected_failures;
use super::relocation::prepend;
use super::{ALL, Parser, Report, TestStatus, events, start_folder, symptoms, tap};
use crate::condense::{Root, clean};
use px_base::env::Env;
use px_base::text::{Pattern, pattern};

const SHIM: &str = "shim.sh";
const MAX_RESULT_BYTES: u64 = 64 << 20;

/// One run of one command, set up so that the runners behind it report each test.
#[derive(Debug)]
pub struct Probe {
    env: Env,
    results: PathBuf,
}

impl Probe {
    /// Makes every known runner behind a command report each test, with fail-fast off and no cached results.
    /// `scratch` is an empty folder that the command can write, and serves one run. If `only` names tests, the
    /// runners that can select leave out most others.
    pub fn new(env: Env, scratch: &Path, only: &[String]) -> io::Result<Probe> {
        let scratch = std::path::absolute(scratch)?;
        install(&scratch, &env)?;
        if !only.is_empty() {
            fs::write(scratch.join("results/only"), only.join("\n") + "\n")?;
        }
        let folder = scratch.to_str().ok_or_else(|| io::Error::other("the scratch folder's path is not UTF-8"))?;
        let env = prepend(env, "PATH", vec![scratch.join("bin")]).with("PX_PROBE", format!("{folder}/results"));
        let env = ALL.iter().fold(env, |env, ecosystem| (ecosystem.hooked)(env, folder));
        Ok(Probe { env, results: scratch.join("results") })
    }

    pub fn env(&self) -> &Env {
        &self.env
    }

    /// What the runners said. `output` is read only if none of them came by a hook, as tests can print anything.
    pub fn report(&self, script: &str, output: &str, folder: &Path) -> Report {
        let root = Root::new(folder);
        let mut report = Report::default();
        for entry in fs::read_dir(&self.results).into_iter().flatten().flatten() {
            report.merge(read_result(&entry.path(), &root));
        }
        if !report.recognised {
            let output = root.strip(&clean(output));
            report.merge(from_output(&output));
            report.unfinished |= symptoms::crashed(&output);
        }
        skip_expected_failures(&mut report, &[folder, &folder.join(start_folder(script).unwrap_or_default())]);
        report
    }
}

/// Left to themselves, runners may name only the tests that fail, and then a mended test would seem to vanish.
/// So output counts only if it shows that passes are named, or that nothing was built.
fn from_output(output: &str) -> Report {
    let mut report = Report::default();
    for found in parsers().map(|(_, parse)| parse(output)) {
        let names_passes = found.tests.values().any(|outcome| *outcome == TestStatus::Passed);
        if names_passes || (found.tests.is_empty() && !found.build_errors.is_empty()) {
            report.merge(found);
        }
    }
    if !report.recognised {
        report = tap::parse(output);
    }
    report
}

fn parsers() -> impl Iterator<Item = (&'static str, Parser)> {
    ALL.iter().flat_map(|ecosystem| ecosystem.parsers).copied()
}

fn install(scratch: &Path, env: &Env) -> io::Result<()> {
    ["bin", "shims", "results"].iter().try_for_each(|folder| fs::create_dir_all(scratch.join(folder)))?;
    for (path, text) in ALL.iter().flat_map(|ecosystem| ecosystem.hooks) {
        let path = scratch.join(path);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, text)?;
    }
    fs::write(scratch.join(SHIM), include_str!("shim.sh"))?;
    fs::set_permissions(scratch.join(SHIM), fs::Permissions::from_mode(0o755))?;
    for ecosystem in ALL {
        // A shim for a tool that is not installed would mislead `command -v`.
        for tool in ecosystem.shimmed.iter().filter(|tool| env.which(tool).is_some()) {
            fs::write(scratch.join("shims").join(tool), ecosystem.shim)?;
            symlink(scratch.join(SHIM), scratch.join("bin").join(tool))?;
        }
    }
    Ok(())
}

/// Reads what one runner left. The file's stem says which format it has.
fn read_result(path: &Path, root: &Root) -> Report {
    let format = path.file_stem().and_then(|stem| stem.to_str());
    let mut formats =
        parsers().chain([("events", events::parse as Parser), ("tap", tap::parse), ("junit", junit_or_cut)]);
    let Some((_, parse)) = formats.find(|(name, _)| format == Some(name)) else { return Report::default() };
    let Ok(text) = read_capped(path) else {
        return Report { recognised: true, unfinished: true, ..Report::default() };
    };
    let mut report = parse(&root.strip(&clean(&text)));
    report.unfinished |= !matches!(format, Some("events" | "tap" | "junit")) && !ended_by_itself(&text);
    report
}

/// The shim ends a log with the runner's status, which is above 128 after a signal.
fn ended_by_itself(log: &str) -> bool {
    static EXIT: Pattern = pattern!(r"px-probe: [0-9]+ exit ([0-9]+)$");
    let exit = log.lines().next_back().and_then(|line| EXIT.captures(line));
    exit.is_some_and(|exit| exit[1].parse().is_ok_and(|status: u8| status <= 128))
}

fn read_capped(path: &Path) -> io::Result<String> {
    // Commands can write this folder, and opening a named pipe would block.
    if !fs::symlink_metadata(path)?.is_file() {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_RESULT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
