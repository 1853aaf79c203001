//! Tells a baseline that is red for want of a tool or a file, which no edit can mend, from one that is simply red.

use std::collections::BTreeSet;
use std::path::Path;

use px_proto::{Error, ErrorKind, Result};

use super::disk;
use super::execute::{Execution, Output};
use super::prepare::Supplies;
use crate::condense;
use crate::verdict::{CommandEnd, CommandRun};
use crate::workdir::Workdir;

const ABSENCE: [&str; 8] = [
    "no such file",
    "enoent",
    "not found",
    "notfound",
    "does not exist",
    "no module named",
    "cannot find",
    "couldn't read",
];
const MOST_CANDIDATES: usize = 500;

pub async fn incomplete(workdir: &Workdir, trial: &Execution) -> Result<()> {
    let mut earlier_red = false;
    for (step, output) in
        trial.run.steps.iter().zip(&trial.outputs).filter(|(step, _)| step.ending != CommandEnd::Green)
    {
        let text = condense::clean(&output.text);
        let absent = |line: &&str| ABSENCE.iter().any(|phrase| line.to_lowercase().contains(phrase));
        let complaints: Vec<&str> = text.lines().filter(absent).take(MOST_CANDIDATES).collect();
        let lacks_package = complaints.iter().any(|line| line.contains("module") || line.contains("package"));
        // After a red build, what it should have made is missing, and that is for the model to mend.
        let cannot_run = !earlier_red && cannot_run(step, output, &text);
        if let Some(failure) = Supplies::load(&workdir.folder()).install_failure.filter(|_| lacks_package || cannot_run)
        {
            return Err(failure);
        }
        left_behind(workdir, &complaints).await?;
        if cannot_run {
            return Err(Error::new(
                ErrorKind::Verify,
                format!("the verify command `{}` cannot run ({})", step.command, output.exit),
            )
            .detail(condense::cap(text.trim(), 1_000))
            .hint("install what is missing, commit it, or supply it with `setup` or `copy` in .px/verify.toml"));
        }
        earlier_red = true;
    }
    Ok(())
}

fn cannot_run(step: &CommandRun, output: &Output, text: &str) -> bool {
    let last = text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    // Python's own words for a failed `-m` have no quotes, where those of a failed import do.
    let no_runner =
        text.lines().any(|line| line.split_once(": No module named ").is_some_and(|(_, name)| !name.contains('\'')));
    let missing = matches!(output.code, Some(126 | 127)) || last.ends_with("] Error 127") || no_runner;
    step.ending == CommandEnd::Unexplained
        && step.report.tests.is_empty()
        && (missing || last.contains("error: no such command"))
}

/// Fails if the output misses a file that the checkout has and git ignores.
async fn left_behind(workdir: &Workdir, complaints: &[&str]) -> Result<()> {
    let words = complaints.iter().flat_map(|line| line.split(|c: char| c.is_whitespace() || "'\"`:,()".contains(c)));
    let relative = words.filter_map(|word| {
        let path = Path::new(word.trim_start_matches("./"));
        let path = path.strip_prefix(workdir.root()).unwrap_or(path);
        path.to_str().filter(|path| !path.is_empty() && !path.starts_with('/') && !path.contains(".."))
    });
    let paths = relative.flat_map(|path| {
        let module = path.replace('.', "/");
        [path.to_owned(), format!("{module}.py"), format!("src/{module}.py")]
    });
    // A bare word of the message may happen to be the name of a folder, such as `build`.
    let there = |path: &String| workdir.checkout().join(path).is_file() && !disk::exists(&workdir.root().join(path));
    let built = |path: &String| {
        !path.contains('.') || ["target/", "build/", "dist/", "out/"].iter().any(|home| path.starts_with(home))
    };
    let candidates: Vec<String> =
        paths.filter(|path| there(path) && !built(path)).collect::<BTreeSet<_>>().into_iter().collect();
    if candidates.is_empty() {
        return Ok(());
    }
    let ignored = workdir.blocking(move |workspace, _| workspace.repo().ignored(&candidates)).await?;
    let Some(first) = ignored.first() else { return Ok(()) };
    let message = format!("the tests need {}, which git ignores and a fresh worktree lacks", ignored.join(", "));
    Err(Error::new(ErrorKind::Verify, message)
        .detail(complaints.iter().find(|line| line.contains(first)).or(complaints.first()).unwrap_or(&"").trim())
        .hint(format!("add copy = {ignored:?} to .px/verify.toml; copied files are never committed")))
}
