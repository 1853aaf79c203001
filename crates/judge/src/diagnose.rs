//! Tells a baseline that is red for want of a tool or a file, which no edit can mend, from one that is simply red.

use std::collections::BTreeSet;
use std::path::Path;

use px_proto::{Error, ErrorKind, Result};

use super::execute::{Execution, Output};
use super::setup_files::SetupFiles;
use super::surroundings::refuse_if_lacking;
use super::{Recipe, disk};
use px_base::text::{Pattern, pattern};
use px_ecosystems::condense::{self, Root};
use px_ecosystems::source::{self, is_test};
use px_ecosystems::{TestStatus, is_known_program, symptoms, tool_folders};
use px_verdict::{CommandEnd, CommandRun};
use px_workspace::Workdir;
use px_workspace::git::{TreeId, Workspace};

const MOST_CANDIDATES: usize = 500;

static NO_PROGRAM: Pattern = pattern!(
    r"(?:^|: )([^\s:]+): command not found$|(?:: \d+|\bsh|: exec|: eval): ([^\s:]+): not found$",
    r"|^(?:/usr/bin/)?env: .(.+).: No such file",
    r"|^g?make(?:\[\d+\])?: ([^\s:/]+): (?:No such file or directory|Command not found)$"
);
static OUTSIDE: Pattern = pattern!(r"(?:\.\./)+[\w.@-][\w.@/-]*");

/// Fails if no edit could make the baseline's commands run their tests. `tree` is what they ran on.
pub async fn refuse_if_hopeless(
    workdir: &Workdir,
    recipe: &Recipe,
    execution: &Execution,
    tree: &TreeId,
) -> Result<()> {
    refuse_if_all_skipped(execution)?;
    if execution.run.green() && !execution.run.steps.iter().any(|step| step.report.tests.is_empty()) {
        return Ok(());
    }
    let execution = execution.clone();
    let tree = tree.clone();
    let recipe = recipe.clone();
    let own_workdir = workdir.clone();
    let check = move |workspace: &Workspace, folder: &Path| {
        let files = workspace.files(&tree)?;
        refuse_if_lacking(&own_workdir, &recipe, &execution, &files)?;
        let install_failure = SetupFiles::load(folder).install_failure;
        let mut earlier_red = false;
        for (step, output) in execution.run.steps.iter().zip(&execution.outputs) {
            let text = Root::new(workspace.root()).strip(&condense::clean(&output.text));
            // After a red build, what it should have made is missing, and that is for the model to mend.
            let never_ran = !earlier_red && never_ran(step, output, &text, &files);
            if step.ending != CommandEnd::Green {
                name_what_is_missing(workspace, step, &text, &files, install_failure.as_ref())?;
                let any_passed = step.report.tests.values().any(|&status| status == TestStatus::Passed);
                if !earlier_red && !any_passed && !step.command.contains("build") {
                    symptoms::never_built(&text, &files).map_or(Ok(()), Err)?;
                }
                earlier_red = true;
            }
            if never_ran {
                return Err(install_failure.unwrap_or_else(|| cannot_run(step, output, &text)));
            }
        }
        Ok(())
    };
    workdir.blocking(check).await
}

/// A suite that skips all of its tests lacks a package, a service or a setting, and could vouch for no change.
fn refuse_if_all_skipped(execution: &Execution) -> Result<()> {
    // A module that is skipped whole has no tests to name.
    static SKIPPED: Pattern = pattern!(r"\b[1-9]\d* skipped\b");
    let reports = || execution.run.steps.iter().map(|step| &step.report);
    let statuses = || reports().flat_map(|report| report.tests.values());
    let ran_nothing = reports().all(|report| report.recognised && !report.unfinished && report.build_errors.is_empty())
        && statuses().all(|&status| status == TestStatus::Skipped);
    let skipped = |output: &&Output| statuses().next().is_some() || SKIPPED.is_match(&output.text);
    let Some(output) = execution.outputs.iter().find(skipped).filter(|_| ran_nothing) else { return Ok(()) };
    Err(Error::new(ErrorKind::Verify, "every test is skipped, so none could vouch for a change")
        .detail(condense::cap(condense::clean(&output.text).trim(), 1_500))
        .hint("supply what the tests need with `setup` or `copy` in .px/verify.toml, or pass another --verify"))
}

fn cannot_run(step: &CommandRun, output: &Output, text: &str) -> Error {
    Error::new(ErrorKind::Verify, format!("the verify command `{}` cannot run ({})", step.command, output.exit))
        .detail(condense::cap(text.trim(), 1_500))
        .hint("install what is missing, commit it, or supply it with `setup` or `copy` in .px/verify.toml")
}

/// Whether the runner is missing or crashed, for a reason other than the project's own code.
fn never_ran(step: &CommandRun, output: &Output, text: &str, files: &[String]) -> bool {
    let report = &step.report;
    if !report.tests.is_empty() || step.ending == CommandEnd::TimedOut {
        return false;
    }
    let last_lines = || text.lines().rev().filter(|line| !line.trim().is_empty()).take(8);
    let mut not_found =
        last_lines().filter_map(|line| NO_PROGRAM.captures(line)).map(|found| found.extract::<1>().1[0]);
    let cannot_start = symptoms::cannot_start(text);
    if step.ending == CommandEnd::Green {
        // A wrapper may have swallowed the failure.
        return !report.recognised && (cannot_start || not_found.any(is_known_program));
    }
    let no_program = matches!(output.code, Some(126 | 127)) || not_found.next().is_some();
    let started = symptoms::started_a_runner(&step.command, text);
    let crashed = report.unfinished || (started && !report.recognised && !text.trim().is_empty());
    cannot_start
        || symptoms::lacks_library(text, files)
        || (report.build_errors.is_empty() && (no_program || (crashed && !blames_project(text, files))))
}

/// Whether the output points to one of the project's files. Runners also name their settings in passing.
fn blames_project(text: &str, files: &[String]) -> bool {
    static PLACE: Pattern = pattern!(r"([\w./@+-]+\.(\w+))(:[0-9]|: .*\bline [0-9])?");
    let names: BTreeSet<&str> = files.iter().map(|file| disk::name(Path::new(file))).collect();
    PLACE.captures_iter(text).any(|place| {
        let path = &place[1];
        let is_foreign = path.starts_with('/') || path.split('/').any(tool_folders::holds_libraries);
        let in_passing =
            place.get(3).is_none() && ["toml", "cfg", "ini", "json", "lock", "xml", "txt"].contains(&&place[2]);
        !is_foreign && !in_passing && names.contains(disk::name(Path::new(path)))
    })
}

/// Fails if a red command misses a dependency beside the checkout, one that did not install, or an ignored file.
fn name_what_is_missing(
    workspace: &Workspace,
    step: &CommandRun,
    text: &str,
    files: &[String],
    install_failure: Option<&Error>,
) -> Result<()> {
    let complaints: Vec<&str> =
        text.lines().filter(|line| symptoms::tells_of_absence(line)).take(MOST_CANDIDATES).collect();
    let lacks_package = complaints.iter().any(|line| line.contains("module") || line.contains("package"));
    let has_wrong_version =
        install_failure.and_then(|error| error.hint.as_deref()).is_some_and(symptoms::is_about_a_version);
    if lacks_package || has_wrong_version || step.report.tests.is_empty() {
        let installer_said = install_failure.and_then(|error| error.detail.as_deref()).unwrap_or_default();
        beside_the_checkout(workspace, files, &format!("{}\n{installer_said}", complaints.join("\n")), text)?;
        install_failure.map_or(Ok(()), |error| Err(error.clone()))?;
    }
    left_behind(workspace, &complaints)
}

/// Fails if a manifest has a path that leaves the repository, and the tools looked for it beside the worktree.
fn beside_the_checkout(workspace: &Workspace, files: &[String], complaints: &str, text: &str) -> Result<()> {
    for manifest in files.iter().filter(|file| px_ecosystems::declares_dependencies(file) && !is_test(file)) {
        let folder = Path::new(manifest).parent().unwrap_or(Path::new(""));
        let bytes = disk::read_manifest(&workspace.root().join(manifest)).unwrap_or_default();
        for path in OUTSIDE.find_iter(&String::from_utf8_lossy(&bytes)).map(|found| found.as_str()) {
            let name = disk::name(Path::new(path));
            let is_missed = complaints.contains(name) || text.contains(&format!("/{name}"));
            let real = workspace.repo().root().join(folder).join(path).canonicalize().ok();
            if let Some(real) = real.filter(|real| is_missed && !real.starts_with(workspace.repo().root())) {
                return Err(Error::new(
                    ErrorKind::Verify,
                    format!("{manifest} depends on {path}, outside the repository"),
                )
                .detail("a worktree lies elsewhere, where that path leads to nothing")
                .hint(format!(
                    "depend on it as {}, as a submodule or by version, or work in place with `pxctl chat`",
                    real.display()
                )));
            }
        }
    }
    Ok(())
}

/// Fails if the output misses a file that the checkout has and git ignores.
fn left_behind(workspace: &Workspace, complaints: &[&str]) -> Result<()> {
    let words = complaints.iter().flat_map(|line| line.split(|c: char| c.is_whitespace() || "'\"`:,()".contains(c)));
    let relative = words.filter_map(|word| {
        let path = Path::new(word.trim_start_matches("./"));
        let path = path.strip_prefix(workspace.root()).unwrap_or(path);
        path.to_str().filter(|path| !path.is_empty() && !path.starts_with('/') && !path.contains(".."))
    });
    let paths = relative.flat_map(|path| {
        let as_module = source::module_files(path).flat_map(|file| [format!("src/{file}"), file]);
        as_module.chain([path.to_owned()])
    });
    // A bare word of the message may happen to be the name of a folder, such as `build`.
    let there =
        |path: &String| workspace.repo().root().join(path).is_file() && !disk::exists(&workspace.root().join(path));
    let built = |path: &String| !path.contains('.') || tool_folders::is_build_output(path);
    let candidates: Vec<String> =
        paths.filter(|path| there(path) && !built(path)).collect::<BTreeSet<_>>().into_iter().collect();
    if candidates.is_empty() {
        return Ok(());
    }
    let ignored = workspace.repo().ignored(&candidates)?;
    let Some(first) = ignored.first() else { return Ok(()) };
    let message = format!("the tests need {}, which git ignores and a fresh worktree lacks", ignored.join(", "));
    Err(Error::new(ErrorKind::Verify, message)
        .detail(complaints.iter().find(|line| line.contains(first)).or(complaints.first()).unwrap_or(&"").trim())
        .hint(format!("add copy = {ignored:?} to .px/verify.toml; copied files are never committed")))
}
