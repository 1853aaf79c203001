//! A whole `pxctl run` on a sample crate, with a script in place of the model. `scripts/demo` builds and starts it.
//! With `night`, it queues a night's jobs instead, and opens the review page on them. With `shell`, it opens a
//! shell in which to follow the tutorial. With `goal`, it plans, runs and applies a feature of three steps.

mod goal;
mod night;
mod sample;

use std::env;
use std::error::Error;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use px_standin::{Reply, Script, Settings, StandIn, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const NOTICE: &str = "\
SCRIPTED DEMO: no model is called, and nothing is spent. A stand-in on this machine plays back
fixed replies, so the tokens, cache hits and dollars are simulated. The daemon, the worktree,
the tools, the tests and the verdict are real. It all happens in a temporary folder.";

fn main() -> ExitCode {
    demo().inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn demo() -> Result<()> {
    let args: Vec<String> = env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    let script = match &args[..] {
        [] => script(),
        ["goal"] => goal::script(),
        ["night", ..] | ["shell"] => night::script(),
        _ => return Err("usage: scripts/demo [shell | goal | night [FLAGS OF pxctl web]]".into()),
    };
    println!("{NOTICE}");
    outlive_ctrl_c()?;
    let folder = tempfile::Builder::new().prefix("px-demo-").tempdir()?;
    let api = StandIn::start(script, Settings::default())?;
    let px = Px { program: pxctl()?, folder: folder.path(), url: api.url() };
    match &args[..] {
        ["night", web_flags @ ..] => a_night(&px, web_flags),
        ["goal"] => goal::play(&px),
        ["shell"] => a_shell(&px),
        _ => one_run(&px),
    }
}

fn a_shell(px: &Px) -> Result<()> {
    night::create(&px.repo())?;
    println!("\nThis shell is in a sample repository. The script knows the tutorial's tasks. Leave with `exit`.");
    let programs = px.program.parent().map(Path::to_owned);
    let path = env::join_paths(programs.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap_or_default())))?;
    // The user's own start-up files could point px at the real service.
    px.in_sample("bash").arg("--norc").env("PATH", path).env("PS1", "(px demo) $ ").status()?;
    Ok(())
}

fn a_night(px: &Px, web_flags: &[&str]) -> Result<()> {
    night::create(&px.repo())?;
    std::fs::write(px.folder.join("plan.md"), night::GOAL_PLAN)?;
    let tasks = night::jobs().into_iter().map(|job| job.task);
    for task in tasks.chain(["--plan=../plan.md"]) {
        let queued = px.command(&["run", "--detach", task]).output()?;
        if !queued.status.success() {
            return Err(String::from_utf8_lossy(&queued.stderr).into());
        }
    }
    println!(
        "\nThe jobs are queued. One has a question, one fails, one is a goal, two conflict,\nand two break only together: try Apply all."
    );
    px.show(&[&["web"], web_flags].concat())
}

fn one_run(px: &Px) -> Result<()> {
    sample::create(&px.repo())?;
    px.show(&["run", "Fix the failing test"])?;
    let id = px.only_session()?;
    px.show(&["diff", &id])?;
    px.show(&["cost"])?;
    println!("\nThat was scripted. For a real run: pxctl login, then pxctl run \"TASK\" in your own repository.");
    Ok(())
}

/// It claims success too early, as models do, and is sent back by the tests.
fn script() -> Script {
    let say = |text: &str, reply: Reply| reply.saying(text).paced(Duration::from_millis(40));
    let finish = |summary: &str| Reply::call("finish", json!({"summary": summary}));
    let (first, half_right, right) = (sample::WRONG_LINE, sample::HALF_RIGHT_LINE, sample::RIGHT_LINE);
    Script::new()
        .reply(say(
            "I'll start with the code and its tests.",
            Reply::read("src/lib.rs").and(Reply::read("tests/leap.rs")),
        ))
        .then(move |request| say("Centuries are not leap years.", request.edit("src/lib.rs", first, half_right)))
        .reply(say("That should do it.", finish("Centuries are no longer leap years.")))
        .then(move |request| {
            say("The tests disagree: every fourth century is one.", request.edit("src/lib.rs", half_right, right))
        })
        .reply(say("", finish("is_leap now follows the Gregorian rule for centuries.")))
}

/// A `pxctl` with a daemon of its own, which stops when this is dropped.
struct Px<'a> {
    program: PathBuf,
    folder: &'a Path,
    url: String,
}

impl Px<'_> {
    fn repo(&self) -> PathBuf {
        self.folder.join("calendar")
    }

    fn show(&self, args: &[&str]) -> Result<()> {
        let quote = |arg: &&str| if arg.contains(' ') { format!("{arg:?}") } else { (*arg).to_owned() };
        println!("\n$ pxctl {}", args.iter().map(quote).collect::<Vec<_>>().join(" "));
        let status = self.command(args).status()?;
        if status.success() { Ok(()) } else { Err(format!("pxctl ended with {status}").into()) }
    }

    fn only_session(&self) -> Result<String> {
        let listed: serde_json::Value = serde_json::from_slice(&self.command(&["ls", "--json"]).output()?.stdout)?;
        Ok(listed[0]["id"].as_str().ok_or("pxctl lists no session")?.into())
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.in_sample(&self.program);
        command.args(args);
        command
    }

    fn in_sample(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = sample::command(program, &self.repo());
        command.env("PX_HOME", self.folder.join("px"));
        command.env("DEEPSEEK_BASE_URL", &self.url).env("DEEPSEEK_API_KEY", "scripted-demo-key").env("no_proxy", "*");
        command
    }
}

impl Drop for Px<'_> {
    fn drop(&mut self) {
        let _ = self.command(&["daemon", "stop"]).stdout(Stdio::null()).stderr(Stdio::null()).status();
    }
}

/// Cargo puts examples one folder below the binaries.
fn pxctl() -> Result<PathBuf> {
    let program = env::current_exe()?.ancestors().nth(2).map(|folder| folder.join("pxctl"));
    Ok(program.filter(|program| program.exists()).ok_or("pxctl is not built; run scripts/demo")?)
}

/// Ctrl-C is for pxctl, which cancels the run. This process stays to stop the daemon and remove the folder.
fn outlive_ctrl_c() -> Result<()> {
    extern "C" fn nothing(_: i32) {}
    let action = SigAction::new(SigHandler::Handler(nothing), SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: a handler that does nothing is async-signal-safe.
    unsafe { sigaction(Signal::SIGINT, &action) }?;
    Ok(())
}
