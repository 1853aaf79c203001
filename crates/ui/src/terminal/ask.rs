use std::io::{self, BufRead, IsTerminal, Read};
use std::os::fd::AsFd;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use px_proto::{Context, ErrorKind, MAX_MESSAGE_BYTES, Result};
use tokio::sync::Mutex;
use tokio::task::{JoinHandle, spawn_blocking};

use super::Stream;

type Line = io::Result<Option<String>>;

/// A read cannot be called off, so one whose caller gave up is kept for the next.
static READING: Mutex<Option<JoinHandle<Line>>> = Mutex::const_new(None);

/// Whether a person is there to answer.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal()
}

/// Asks on stderr, and reads one line. None at the end of the input. Safe to cancel.
pub async fn ask(question: &str) -> Result<Option<String>> {
    let _ = Stream::Err.write(question);
    // A read that began too early and was then abandoned would take a line that is meant for the shell.
    while is_interactive() && !has_input() {
        tokio::time::sleep(Duration::from_millis(15)).await;
    }
    let mut reading = READING.lock().await;
    let line = reading.get_or_insert_with(|| spawn_blocking(read_line)).await;
    *reading = None;
    if !question.is_empty() && !is_interactive() {
        Stream::Err.say("");
    }
    line.unwrap_or_else(|cause| Err(io::Error::other(cause))).context(ErrorKind::Usage, "cannot read stdin")
}

pub async fn confirm(question: &str) -> Result<bool> {
    let answer = ask(&format!("{question} [y/N] ")).await?;
    Ok(answer.is_some_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")))
}

fn has_input() -> bool {
    poll(&mut [PollFd::new(io::stdin().as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO).is_ok_and(|ready| ready > 0)
}

fn read_line() -> Line {
    let mut line = String::new();
    match io::stdin().lock().take(MAX_MESSAGE_BYTES as u64).read_line(&mut line)? {
        0 => Ok(None),
        MAX_MESSAGE_BYTES => Err(io::Error::other("a line is too long")),
        _ => Ok(Some(line.trim_start_matches('\u{feff}').trim_end().to_owned())),
    }
}
