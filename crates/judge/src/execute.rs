//! Runs the verify commands on the files as they are, and reads what their runners report.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use px_proto::{Context, Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::script::{marking_last_part, unmasked};
use super::{Recipe, disk, environment, ports};
use px_base::env::Env;
use px_ecosystems::{Probe, Report, TestStatus};
use px_verdict::{CommandEnd, CommandRun, Run};
use px_workspace::Workdir;
use px_workspace::exec::{Access, Command, Exit, Finished};
use px_workspace::git::Workspace;

const FEEDBACK_BYTES: usize = 8_000;
const SIGPIPE_EXIT: i32 = 128 + 13;
/// More names might not fit on a command line.
const MOST_SELECTED: usize = 500;
const MAX_JUNIT_BYTES: u64 = 64 << 20;

/// A run, with the output of each of its steps.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Execution {
    pub run: Run,
    pub outputs: Vec<Output>,
    #[serde(skip)]
    pub took: Duration,
    /// Why no command ran. Each then counts as cut short.
    #[serde(skip)]
    pub setup_failure: Option<Error>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Output {
    pub text: String,
    pub log: PathBuf,
    pub code: Option<i32>,
    /// As in "exit 1".
    pub exit: String,
}

/// Which tests a run is about.
#[derive(Debug, Clone, PartialEq)]
pub enum Selection {
    All,
    Only(Vec<String>),
}

impl Selection {
    /// These tests, or all if there are none or too many.
    pub fn of(tests: Vec<String>) -> Self {
        if (1..=MOST_SELECTED).contains(&tests.len()) { Self::Only(tests) } else { Self::All }
    }

    pub fn names(&self) -> &[String] {
        match self {
            Self::All => &[],
            Self::Only(tests) => tests,
        }
    }
}

/// Every command runs, also after a red one, so that each test has an outcome.
pub async fn commands(workdir: &Workdir, recipe: &Recipe, selection: &Selection) -> Result<Execution> {
    let began = Instant::now();
    let mut execution = Execution::default();
    for command in &recipe.commands {
        let (step, output) = step(workdir, recipe, command, selection.names()).await?;
        execution.run.steps.push(step);
        execution.outputs.push(output);
    }
    execution.took = began.elapsed();
    Ok(execution)
}

impl Execution {
    pub fn without_setup(recipe: &Recipe, failure: Error) -> Self {
        let not_run = |command: &String| CommandRun::new(command, CommandEnd::Killed, Report::default());
        let run = Run { steps: recipe.commands.iter().map(not_run).collect() };
        Self { run, setup_failure: Some(failure), ..Self::default() }
    }

    pub fn passed(&self) -> usize {
        self.run.with_outcome(TestStatus::Passed).len()
    }

    /// The output of the red steps, for the model.
    pub fn condensed(&self, workdir: &Workdir) -> String {
        let steps = self.run.steps.iter().zip(&self.outputs);
        let red: Vec<_> = steps.filter(|(step, _)| step.ending != CommandEnd::Green).collect();
        let shown = red.iter().map(|(step, output)| {
            let text = px_ecosystems::condense(&output.text, workdir.root(), &output.log, FEEDBACK_BYTES / red.len());
            let hint = workdir.shell.explain_denial(&output.text).map(|hint| format!("\n{hint}")).unwrap_or_default();
            format!("$ {} ({})\n{}{hint}", step.command, output.exit, text.trim_end())
        });
        shown.collect::<Vec<_>>().join("\n")
    }
}

/// A red command that may have lost a port to another session's is run again alone, and only that run counts.
async fn step(workdir: &Workdir, recipe: &Recipe, command: &str, only: &[String]) -> Result<(CommandRun, Output)> {
    let (first, overlapped) =
        ports::shared(&workdir.cancel, attempt(workdir, recipe, command, only)).await.ok_or_else(cancelled)?;
    let (run, output) = first?;
    if run.ending == CommandEnd::Green || !overlapped || !ports::may_have_clashed(&output.text) {
        return Ok((run, output));
    }
    ports::alone(&workdir.cancel, attempt(workdir, recipe, command, only)).await.ok_or_else(cancelled)?
}

async fn attempt(workdir: &Workdir, recipe: &Recipe, command: &str, only: &[String]) -> Result<(CommandRun, Output)> {
    let script = unmasked(command, recipe.commands.len() == 1);
    let mut probed = probe(workdir, recipe, script, true, only).await?;
    // `yes | ./check` ends its writer with SIGPIPE, which is no failure. With `head`, it may be the tests that were cut.
    if probed.finished.exit == Exit::Code(SIGPIPE_EXIT) && (probed.report.recognised || !script.contains("head")) {
        probed = probe(workdir, recipe, script, false, only).await?;
    }
    let Probed { finished, report, broke_chain } = probed;
    let (ending, code) = match finished.exit {
        Exit::Code(0) => (CommandEnd::Green, Some(0)),
        // How a shell reports SIGKILL and SIGTERM.
        Exit::Code(code @ (137 | 143)) => (CommandEnd::Killed, Some(code)),
        Exit::Code(code) => (CommandEnd::Unexplained, Some(code)),
        Exit::TimedOut => (CommandEnd::TimedOut, None),
        Exit::Signal(_) | Exit::Cancelled => (CommandEnd::Killed, None),
    };
    let output = Output { text: finished.output, log: finished.log, code, exit: finished.exit.to_string() };
    Ok((CommandRun { broke_chain, ..CommandRun::new(command, ending, report) }, output))
}

struct Probed {
    finished: Finished,
    report: Report,
    broke_chain: bool,
}

async fn probe(workdir: &Workdir, recipe: &Recipe, script: &str, pipefail: bool, only: &[String]) -> Result<Probed> {
    let scratch =
        tempfile::tempdir_in(workdir.shell.tmp()).context(ErrorKind::Storage, "cannot make a temporary folder")?;
    // Outside CI, a browser suite would take the user's dev server for the worktree's.
    let env = workdir.env.clone().with("CI", "true");
    let mut junit = recipe.junit.clone();
    let set_up = {
        let script = script.to_owned();
        let scratch = scratch.path().to_owned();
        let only = only.to_vec();
        move |workspace: &Workspace| {
            let root = workspace.root();
            let env = environment::for_script(env, &script, workspace.repo().root(), root);
            let probe =
                Probe::new(env, &scratch, &only).context(ErrorKind::Storage, "cannot set up the test probes")?;
            if junit.is_empty() {
                junit = px_ecosystems::junit_patterns(root, &script);
            }
            Ok((probe, junit_files(root, &junit), junit))
        }
    };
    let (probe, earlier, junit) = workdir.git(set_up).await?;
    let mark = scratch.path().join("last-part");
    let chain = marking_last_part(script, &mark);
    let command = command(workdir, chain.as_deref().unwrap_or(script), probe.env().clone(), recipe.timeout);
    let finished = run(workdir, Command { pipefail, ..command }).await?;
    let broke_chain = chain.is_some() && !finished.exit.success() && !mark.exists();
    let own_script = script.to_owned();
    workdir
        .blocking(move |workspace, _| {
            let mut report = probe.report(&own_script, &finished.output, workspace.root());
            for (path, _) in
                junit_files(workspace.root(), &junit).iter().filter(|&(path, at)| earlier.get(path) != Some(at))
            {
                let small = path.metadata().is_ok_and(|meta| meta.is_file() && meta.len() <= MAX_JUNIT_BYTES);
                let xml = small.then(|| std::fs::read(path).ok()).flatten().unwrap_or_default();
                report.merge(px_ecosystems::junit_or_cut(&String::from_utf8_lossy(&xml)));
            }
            drop(scratch);
            Ok(Probed { finished, report, broke_chain })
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

pub fn cancelled() -> Error {
    Error::new(ErrorKind::Verify, "verify was cancelled")
}
