//! Gets per-test results out of a command without rewriting it: the hooks travel in its environment.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::{ALL, Parser, Report, TestStatus, events};
use crate::base::env::Env;
use crate::condense::{Root, clean, pattern};

const SHIM: &str = "shim.sh";
/// Makes pytest name its tests in the output, for when the plugin does not get loaded.
const PYTEST_OPTIONS: &str = " -rfEp --maxfail=0 --continue-on-collection-errors";
const MAX_RESULT_BYTES: u64 = 64 << 20;

/// One run of one command, set up so that the runners behind it report each test.
#[derive(Debug)]
pub struct Probe {
    script: String,
    env: Env,
    results: PathBuf,
}

impl Probe {
    /// Makes every known runner behind `script` report each test, with fail-fast off and no cached results.
    /// `scratch` is an empty folder that the command can write, and serves one run.
    pub fn new(script: &str, env: Env, scratch: &Path) -> io::Result<Probe> {
        let scratch = std::path::absolute(scratch)?;
        install(&scratch, &env)?;
        let folder = scratch.to_str().ok_or_else(|| io::Error::other("the scratch folder's path is not UTF-8"))?;
        Ok(Probe { script: script.to_owned(), env: hooked(env, folder), results: scratch.join("results") })
    }

    pub fn script(&self) -> &str {
        &self.script
    }

    pub fn env(&self) -> &Env {
        &self.env
    }

    /// What the runners said. `output` is read only if none of them came by a hook, as tests can print anything.
    pub fn report(&self, output: &str, root: &Path) -> Report {
        let root = Root::new(root);
        let mut report = Report::default();
        for entry in fs::read_dir(&self.results).into_iter().flatten().flatten() {
            report.merge(read_result(&entry.path(), &root));
        }
        if !report.recognised {
            report.merge(from_output(&root.strip(&clean(output))));
        }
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
    report
}

fn parsers() -> impl Iterator<Item = (&'static str, Parser)> {
    ALL.iter().flat_map(|ecosystem| ecosystem.parsers).copied()
}

fn install(scratch: &Path, env: &Env) -> io::Result<()> {
    for folder in ["bin", "results", "node", "python/px_probe-0.dist-info"] {
        fs::create_dir_all(scratch.join(folder))?;
    }
    ALL.iter()
        .flat_map(|ecosystem| ecosystem.hooks)
        .try_for_each(|(path, text)| fs::write(scratch.join(path), text))?;
    fs::write(scratch.join(SHIM), include_str!("shim.sh"))?;
    fs::set_permissions(scratch.join(SHIM), fs::Permissions::from_mode(0o755))?;
    // A shim for a tool that is not installed would mislead `command -v`.
    let path = env.get("PATH").unwrap_or_default();
    let installed = |tool: &&&str| std::env::split_paths(path).any(|folder| folder.join(tool).is_file());
    let shimmed = ALL.iter().flat_map(|ecosystem| ecosystem.shimmed);
    shimmed.filter(installed).try_for_each(|tool| symlink(scratch.join(SHIM), scratch.join("bin").join(tool)))
}

fn hooked(env: Env, scratch: &str) -> Env {
    let before = |name, ours: String, separator| match env.get(name) {
        Some(theirs) => format!("{ours}{separator}{theirs}"),
        None => ours,
    };
    let quoted = scratch.replace('\\', "\\\\").replace('"', "\\\"");
    let variables = [
        ("PX_PROBE", format!("{scratch}/results")),
        ("PX_PROBE_ADDOPTS", PYTEST_OPTIONS.to_owned()),
        ("PYTEST_ADDOPTS", format!("{}{PYTEST_OPTIONS}", env.get("PYTEST_ADDOPTS").unwrap_or_default())),
        ("PATH", before("PATH", format!("{scratch}/bin"), ':')),
        ("PYTHONPATH", before("PYTHONPATH", format!("{scratch}/python"), ':')),
        ("NODE_OPTIONS", before("NODE_OPTIONS", format!("--require \"{quoted}/node/preload.cjs\""), ' ')),
    ];
    variables.into_iter().fold(env, |env, (name, value)| env.with(name, value))
}

/// Reads what one runner left. The file's stem says which format it has.
fn read_result(path: &Path, root: &Root) -> Report {
    let format = path.file_stem().and_then(|stem| stem.to_str());
    let mut formats = parsers().chain([("events", events::parse as Parser)]);
    let Some((_, parse)) = formats.find(|(name, _)| format == Some(name)) else { return Report::default() };
    let Ok(text) = read_capped(path) else {
        return Report { recognised: true, unfinished: true, ..Report::default() };
    };
    let mut report = parse(&root.strip(&clean(&text)));
    report.unfinished |= format != Some("events") && !ended_by_itself(&text);
    report
}

/// The shim ends a log with the runner's status, which is above 128 after a signal.
fn ended_by_itself(log: &str) -> bool {
    pattern!(EXIT = r"px-probe: [0-9]+ exit ([0-9]+)$");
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
