//! Jobs that outlive their client and the daemon, and what they cost.

mod best_of;
mod budgets;
mod costs;
mod daemon;
mod doctor;
mod off_peak;
mod queue;
mod restart;
mod retries;

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use px_proto::{IdParams, Money, Session, Waiting};

use crate::harness::*;

/// Judges the sample far faster than pytest does.
pub const VERIFY: &str = "grep -q 'a + b' calc.py";

/// Submits a detached job, and gives its id.
#[track_caller]
pub fn submit(px: &Px, task: &str, flags: &[&str]) -> String {
    let verify: &[&str] = if flags.contains(&"--verify") { &[] } else { &["--verify", VERIFY] };
    px.ctl(&[&["run", task, "--detach"], verify, flags].concat()).ok().trim().into()
}

#[track_caller]
pub fn wait(px: &Px, id: &str) -> Run {
    px.session(&["wait", id])
}

/// The session, through a connection that offers the daemon no key.
#[track_caller]
fn peek(px: &Px, id: &str) -> Session {
    Socket::connect(&px.paths.socket).call::<method::SessionGet>(IdParams { id: id.into() })
}

#[track_caller]
fn waits_for(px: &Px, id: &str, cause: &str) -> Waiting {
    let mut found = None;
    until(&format!("{id} waits for {cause}"), || {
        let session = peek(px, id);
        assert!(!session.state.at_rest(), "it never waited for {cause}: {session:#?}");
        found = session.waiting.filter(|waiting| waiting.cause.as_str() == cause);
        found.is_some()
    });
    found.unwrap()
}

#[track_caller]
fn until_turns(px: &Px, count: usize) {
    until(&format!("{count} turns were asked for"), || px.api.turns().len() >= count);
}

fn usd(amount: &str) -> Money {
    amount.parse().unwrap()
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// The command lines of the processes that are at work under `folder`.
pub fn processes_in(folder: &Path) -> Vec<String> {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path());
    let inside =
        processes.filter(|process| fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd.starts_with(folder)));
    inside.map(|process| read(process.join("cmdline")).replace('\0', " ")).collect()
}

/// Holds the model's replies back until the test lets them go.
#[derive(Clone, Default)]
struct Gate(Arc<AtomicBool>);

impl Gate {
    /// A model that fixes the sample in each conversation, once the gate is open.
    fn fixer(&self) -> Script {
        let gate = self.clone();
        Script::new().otherwise(move |request| {
            until("the gate opens", || gate.0.load(Ordering::Relaxed));
            if request.replies == 0 { fix() } else { Reply::finish() }
        })
    }

    fn open(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Sets a notify hook, and gives a way to read what it has been told.
fn notified(px: &Px) -> impl Fn() -> Vec<Session> + use<> {
    let file = px.path("notified");
    px.configure(format!("notify = \"cat >> {}\"", text(&file)));
    move || read(&file).lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}
