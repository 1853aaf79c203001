use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use px_proto::{Context, ErrorKind, Result};
use px_ui::report::Report;

/// How much of the end of each file is read.
const TAIL_BYTES: u64 = 8 << 20;

/// Reads the files directly, since the log matters most when pxd will not start.
pub fn run(folder: &Path, count: usize) -> Result<Report> {
    let lines = last_lines(folder, count).context(ErrorKind::Storage, format!("cannot read {}", folder.display()))?;
    let text = if lines.is_empty() { format!("Nothing is logged in {}", folder.display()) } else { lines.join("\n") };
    Report::new(serde_json::json!({ "folder": folder.to_string_lossy(), "lines": lines }), text)
}

fn last_lines(folder: &Path, count: usize) -> io::Result<Vec<String>> {
    let mut files: Vec<PathBuf> = match folder.read_dir() {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
        entries => entries?.flatten().map(|entry| entry.path()).collect(),
    };
    files.retain(|file| file.extension().is_some_and(|extension| extension == "log"));
    files.sort();
    let mut lines = Vec::new();
    while lines.len() < count
        && let Some(file) = files.pop()
    {
        lines.extend(tail(&file)?.lines().rev().take(count - lines.len()).map(str::to_owned));
    }
    lines.reverse();
    Ok(lines)
}

fn tail(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_lines_reach_back_into_the_older_file() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("pxd.1.log"), "a\nb\n").unwrap();
        std::fs::write(folder.path().join("pxd.log"), "c\nd\n").unwrap();
        assert_eq!(last_lines(folder.path(), 3).unwrap(), ["b", "c", "d"]);
    }
}
