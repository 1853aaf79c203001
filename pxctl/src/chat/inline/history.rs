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
        let mut entries = FileHistory::with_config(&Config::builder().history_ignore_space(true).build());
        let _ = entries.set_max_len(ENTRIES);
        let _ = entries.load(&file);
        Self { entries, file }
    }

    pub fn add(&mut self, message: &str) {
        if message.len() <= MAX_ENTRY_BYTES && self.entries.add(message).unwrap_or(false) {
            let _ = self.entries.append(&self.file);
        }
    }

    /// Among the entries that contain `text`, the one that has `newer` others after it.
    pub fn find(&self, text: &str, newer: usize) -> Option<&str> {
        let text = text.to_lowercase();
        self.entries.iter().rev().filter(|entry| entry.to_lowercase().contains(&text)).nth(newer).map(String::as_str)
    }
}
