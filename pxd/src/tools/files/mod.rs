//! The tools that read, search and change files. All of them block, and none spawns a process.

mod change;
mod disk;
mod edit;
mod edit_file;
mod edit_lines;
mod encoding;
mod glob;
mod grep;
mod image;
mod lines;
mod listing;
mod pasted;
mod place;
mod read_file;
#[cfg(test)]
mod tests;
mod walk;
mod write_file;

use std::path::PathBuf;

pub use edit::EditKind;
pub use image::image_url;

use super::{Args, ToolResult};
use crate::anchors::Seen;

/// The part of the file system that one session's tools may touch.
#[derive(Debug, Clone)]
pub struct Files {
    pub root: PathBuf,
    /// Folders that can also be read, by absolute path.
    pub readable: Vec<PathBuf>,
    /// Never read or written, even under `root`.
    pub hidden: Vec<PathBuf>,
    /// Whether the model can see images.
    pub images: bool,
    /// About how much a search may show. A read may show a few times that.
    pub max_bytes: usize,
}

impl Files {
    pub fn read_file(&self, args: &Args, seen: &Seen) -> ToolResult {
        read_file::run(self, args, seen).unwrap_or_else(ToolResult::error)
    }

    /// Every match is shown, whatever was seen before.
    pub fn grep(&self, args: &Args, _seen: &Seen) -> ToolResult {
        grep::run(self, args).unwrap_or_else(ToolResult::error)
    }

    pub fn glob(&self, args: &Args) -> ToolResult {
        glob::run(self, args).unwrap_or_else(ToolResult::error)
    }

    /// It needs no earlier read.
    pub fn write_file(&self, args: &Args, _seen: &Seen) -> ToolResult {
        write_file::run(self, args).unwrap_or_else(ToolResult::error)
    }

    /// Applies one reply's edits to one file, together or not at all, and answers each.
    pub fn edit(&self, edits: &[(EditKind, &Args)], seen: &Seen) -> Vec<ToolResult> {
        edit::run(self, edits, seen).unwrap_or_else(|error| vec![ToolResult::error(error); edits.len()])
    }

    /// Where a call's `path` leads, if that is allowed.
    pub fn target(&self, args: &Args) -> Option<PathBuf> {
        self.to_read(&args.text("path").ok()?).ok().map(|place| place.path())
    }

    /// A path that may be written, relative to the root.
    pub fn relative(&self, path: &str) -> Result<String, String> {
        self.to_write(path).map(|place| place.name)
    }
}

/// `1 line`, `2 lines`.
fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
