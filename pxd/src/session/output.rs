//! Tells whoever is watching what the model's command has printed last, while it runs.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use px_proto::Event;

use crate::agent::Work;

const LINES: usize = 4;
const MAX_LINE_CHARS: usize = 200;
const READ_BYTES: u64 = 8 << 10;
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
/// Each report stays in the session's log, so those of a long command come less and less often.
const PAUSES_IN_A_RUN: u32 = 30;

/// The command that is being reported on.
struct Reported {
    log: PathBuf,
    began: Instant,
    at: Instant,
    text: String,
}

pub async fn report(work: &Work) -> Infallible {
    if work.journal.read(|record| record.options().detached) {
        return std::future::pending().await;
    }
    let mut reported: Option<Reported> = None;
    loop {
        tokio::time::sleep(SHORTEST_PAUSE).await;
        let Some(log) = work.workdir.shell.shown_log() else { continue };
        let now = Instant::now();
        reported.take_if(|reported| reported.log != log);
        let last = reported.get_or_insert(Reported { log, began: now, at: now, text: String::new() });
        if now - last.at < (now - last.began) / PAUSES_IN_A_RUN {
            continue;
        }
        let text = last_lines(&last.log).unwrap_or_default();
        if text != last.text {
            last.at = now;
            last.text.clone_from(&text);
            // A full disk ends the work by itself.
            let _ = work.journal.emit(Event::Output { text });
        }
    }
}

fn last_lines(log: &Path) -> io::Result<String> {
    let mut file = File::open(log)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(READ_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(READ_BYTES).read_to_end(&mut bytes)?;

    let text = String::from_utf8_lossy(&bytes);
    // Of a line that a progress bar wrote again and again, the last writing counts.
    let lines: Vec<&str> =
        text.lines().filter_map(|line| line.rsplit('\r').find(|part| !part.trim().is_empty())).collect();
    let last = &lines[lines.len().saturating_sub(LINES)..];
    let clipped: Vec<String> = last.iter().map(|line| line.chars().take(MAX_LINE_CHARS).collect()).collect();
    Ok(clipped.join("\n"))
}
