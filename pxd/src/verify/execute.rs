//! Runs the verify commands, and runs the red ones again to tell a flaky test from a failing one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use px_proto::{Context, ErrorKind, Result};
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{Recipe, cancelled, disk, environment, guard};
use crate::base::env::Env;
use crate::ecosystems::{self, Probe, Report};
use crate::exec::{Access, Command, Exit, Finished};
use crate::verdict::{CommandEnd, CommandRun, Run};
use crate::workdir::Workdir;
use crate::workspace::TreeId;

const FEEDBACK_BYTES: usize = 8_000;
const SIGPIPE_EXIT: i32 = 128 + 13;
const MAX_JUNIT_BYTES: u64 = 64 << 20;

/// A run, with the output of each of its steps.
#[derive(Clone, Serialize, Deserialize)]
pub struct Execution {
    pub run: Run,
    pub outputs: Vec<Output>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Output {
    pub text: String,
    pub log: PathBuf,
    pub code: Option<i32>,
    /// As in "exit 1".
    pub exit: String,
}

/// Every command runs, also after a red one, so that each test has an outcome.
pub async fn once(workdir: &Workdir, recipe: &Recipe) -> Result<Execution> {
    let mut trial = Execution { run: Run::default(), outputs: Vec::new() };
    for command in &recipe.commands {
        let (step, output) = step(workdir, recipe, command).await?;
        trial.run.steps.push(step);
        trial.outputs.push(output);
    }
    Ok(trial)
}

impl Execution {
    pub fn may_be_flaky(&self, recipe: &Recipe) -> bool {
        self.run.steps.iter().any(|step| step.may_be_flaky(&recipe.known_failures))
    }

    /// Runs the red steps again. Tracked files that the first run rewrote go back to `tree` before that.
    pub async fn rerun(&mut self, workdir: &Workdir, recipe: &Recipe, tree: &TreeId) -> Result<()> {
        let tree = tree.clone();
        workdir
            .blocking(move |workspace, _| {
                let tracked = guard::files(workspace, &tree)?;
                let written =
                    workspace.changes(&tree, &workspace.checkpoint()?.tree)?.into_iter().map(|change| change.path);
                guard::restore(workspace, &tree, written.filter(|path| tracked.contains(path)).collect())
            })
            .await?;
        for (first, shown) in self.run.steps.iter_mut().zip(&mut self.outputs) {
            if first.may_be_flaky(&recipe.known_failures) {
                let (again, output) = step(workdir, recipe, &first.command).await?;
                // Show the run with the least noise from flaky tests.
                if again.ending != CommandEnd::Green
                    && !again.cut_short()
                    && again.failing().count() < first.failing().count()
                {
                    *shown = output;
                }
                first.absorb(again);
            }
        }
        Ok(())
    }

    /// The output of the red steps, for the model.
    pub fn condensed(&self, workdir: &Workdir) -> String {
        let steps = self.run.steps.iter().zip(&self.outputs);
        let red: Vec<_> = steps.filter(|(step, _)| step.ending != CommandEnd::Green).collect();
        let shown = red.iter().map(|(step, output)| {
            let text = ecosystems::condense(&output.text, workdir.root(), &output.log, FEEDBACK_BYTES / red.len());
            let hint = workdir.shell.explain_denial(&output.text).map(|hint| format!("\n{hint}")).unwrap_or_default();
            format!("$ {} ({})\n{}{hint}", step.command, output.exit, text.trim_end())
        });
        shown.collect::<Vec<_>>().join("\n")
    }
}

async fn step(workdir: &Workdir, recipe: &Recipe, command: &str) -> Result<(CommandRun, Output)> {
    let script = unmasked(command, recipe.commands.len() == 1);
    let (mut finished, mut report) = probe(workdir, recipe, script, true).await?;
    // `yes | ./check` ends its writer with SIGPIPE, which is no failure. With `head`, it may be the tests that were cut.
    if finished.exit == Exit::Code(SIGPIPE_EXIT) && (report.recognised || !script.contains("head")) {
        (finished, report) = probe(workdir, recipe, script, false).await?;
    }
    let (ending, code) = match finished.exit {
        Exit::Code(0) => (CommandEnd::Green, Some(0)),
        // How a shell reports SIGKILL and SIGTERM.
        Exit::Code(code @ (137 | 143)) => (CommandEnd::Killed, Some(code)),
        Exit::Code(code) => (CommandEnd::Unexplained, Some(code)),
        Exit::TimedOut => (CommandEnd::TimedOut, None),
        Exit::Signal(_) | Exit::Cancelled => (CommandEnd::Killed, None),
    };
    let output = Output { text: finished.output, log: finished.log, code, exit: finished.exit.to_string() };
    Ok((CommandRun::new(command, ending, report), output))
}

async fn probe(workdir: &Workdir, recipe: &Recipe, script: &str, pipefail: bool) -> Result<(Finished, Report)> {
    let scratch =
        tempfile::tempdir_in(workdir.shell.tmp()).context(ErrorKind::Storage, "cannot make a temporary folder")?;
    let env = environment::for_script(workdir.env.clone(), script, workdir.checkout(), workdir.root());
    let probe = Probe::new(script, env, scratch.path()).context(ErrorKind::Storage, "cannot set up the test probes")?;
    let earlier = junit_files(workdir.root(), &recipe.junit);
    let command = Command { pipefail, ..command(workdir, probe.script(), probe.env().clone(), recipe.timeout) };
    let finished = run(workdir, command).await?;
    let junit = recipe.junit.clone();
    workdir
        .blocking(move |workspace, _| {
            let mut report = probe.report(&finished.output, workspace.root());
            for (path, _) in
                junit_files(workspace.root(), &junit).iter().filter(|&(path, at)| earlier.get(path) != Some(at))
            {
                let small = path.metadata().is_ok_and(|meta| meta.is_file() && meta.len() <= MAX_JUNIT_BYTES);
                let xml = small.then(|| std::fs::read(path).ok()).flatten().unwrap_or_default();
                // A report that does not parse was cut off.
                let cut = Report { recognised: true, unfinished: true, ..Report::default() };
                report.merge(ecosystems::junit(&String::from_utf8_lossy(&xml)).unwrap_or(cut));
            }
            drop(scratch);
            Ok((finished, report))
        })
        .await
}

pub fn command(workdir: &Workdir, script: &str, env: Env, timeout: Duration) -> Command {
    let access = Access::Write(vec![workdir.root().to_owned()]);
    Command { script: script.into(), cwd: workdir.root().to_owned(), env, timeout, access, pipefail: true }
}

pub async fn run(workdir: &Workdir, command: Command) -> Result<Finished> {
    if workdir.cancel.is_cancelled() {
        return Err(cancelled());
    }
    let finished = workdir.shell.run(command, &workdir.cancel).await?;
    if finished.exit == Exit::Cancelled { Err(cancelled()) } else { Ok(finished) }
}

fn junit_files(root: &Path, patterns: &[String]) -> BTreeMap<PathBuf, Option<SystemTime>> {
    let paths = patterns.iter().flat_map(|pattern| disk::matching(root, pattern)).map(|path| root.join(path));
    let files = paths.flat_map(|path| match path.is_dir() {
        true => disk::children(&path).filter(|file| disk::name(file).ends_with(".xml")).collect(),
        false => vec![path],
    });
    files.map(|file| (file.clone(), disk::modified(&file))).collect()
}

/// The command without an ending that would cut its output short or, if it is the only one, keep it from ever failing.
fn unmasked(command: &str, only_command: bool) -> &str {
    static PAGER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"([^|])\|\s*(?:head|tail)(?:\s+(?:-[nc]|[-+]?\d+|-[nc]\d+))*\s*$").expect("a constant")
    });
    static EXCUSE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(.)(?:\|\||;)\s*(?:true|:|exit 0|echo\b[^|&;<>(){}\n]*)\s*$").expect("a constant")
    });
    let excuse = only_command.then(|| EXCUSE.captures(command)).flatten();
    let kept = excuse.or_else(|| PAGER.captures(command)).and_then(|found| Some(&command[..found.get(1)?.end()]));
    let outside_quotes = |kept: &&str| ['"', '\''].iter().all(|&quote| kept.matches(quote).count().is_multiple_of(2));
    kept.filter(outside_quotes).map_or(command, |kept| unmasked(kept.trim_end(), only_command))
}

#[cfg(test)]
mod tests {
    use super::unmasked;

    #[test]
    fn an_ending_that_hides_failure_is_dropped() {
        assert_eq!(unmasked("pytest 2>&1 | head -n 5 || true", true), "pytest 2>&1");
        assert_eq!(unmasked("./check; echo \"exit $?\"", true), "./check");
        for kept in ["sh -c 'a || echo no'", "a && (b || true)", "a | head -1 | grep ok", "a || exit 1"] {
            assert_eq!(unmasked(kept, true), kept);
        }
        assert_eq!(unmasked("lint || true", false), "lint || true");
    }
}
