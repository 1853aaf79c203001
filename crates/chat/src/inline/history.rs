//! The messages that were sent before, in this chat and in others.

use std::path::PathBuf;

use rustyline::Config;
use rustyline::history::{FileHistory, History as _};

const ENTRIES: usize = 1000;
const MAX_ENTRY_BYTES: usize = 16 << 10;

pub struct History {
    entries: FileHistory,
    file: PathBuf,
}

impl History {
    /// There is no file the first time, and a chat works without one.
    pub fn load(file: PathBuf) -> Self {
        let mut entries = empty();
        let _ = entries.load(&file);
        Self { entries, file }
    }

    /// Remembers a line for as long as this chat lasts.
    pub fn add(&mut self, line: &str) {
        if line.len() <= MAX_ENTRY_BYTES {
            let _ = self.entries.add(line);
        }
    }

    /// Keeps a message for later chats if the daemon has `logged` it as it was typed, and so found no secret in it.
    pub fn save(&self, logged: &str) {
        let mut new = empty();
        if self.entries.iter().any(|typed| typed.trim() == logged) && new.add(logged).is_ok() {
            let _ = new.append(&self.file);
        }
    }

    /// Among the entries that contain `text`, the one that has `newer` others after it.
    pub fn find(&self, text: &str, newer: usize) -> Option<&str> {
        let text = text.to_lowercase();
        self.entries.iter().rev().filter(|entry| entry.to_lowercase().contains(&text)).nth(newer).map(String::as_str)
    }
}

fn empty() -> FileHistory {
    let mut entries = FileHistory::with_config(&Config::builder().history_ignore_space(true).build());
    let _ = entries.set_max_len(ENTRIES);
    entries
}
