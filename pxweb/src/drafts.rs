//! What the user has typed on the page and not sent. A browser keeps its storage apart for each port, and the next
//! `pxctl web` may get another one, so drafts are files in px's private folder.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use px_proto::{Context, Error, ErrorKind, Paths, Result};
use serde::Deserialize;
use serde_json::Value;
use tempfile::NamedTempFile;

const MAX_NAME_BYTES: usize = 64;
const MAX_DRAFT_BYTES: usize = 4 << 20;
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub struct Drafts {
    folder: PathBuf,
}

#[derive(Deserialize)]
pub struct Draft {
    name: String,
    /// Null deletes the draft.
    value: Value,
}

impl Drafts {
    pub fn new(paths: &Paths) -> Self {
        Self { folder: paths.private().join("drafts") }
    }

    /// Every draft by its name. Those that nobody has touched for a month are deleted.
    pub fn all(&self) -> BTreeMap<String, Value> {
        let mut drafts = BTreeMap::new();
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            if is_abandoned(&entry.path()) {
                let _ = fs::remove_file(entry.path());
            } else if let Ok(bytes) = fs::read(entry.path())
                && let Ok(value) = serde_json::from_slice(&bytes)
            {
                drafts.insert(entry.file_name().to_string_lossy().into_owned(), value);
            }
        }
        drafts
    }

    pub fn save(&self, Draft { name, value }: Draft) -> Result<()> {
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        if !is_plain || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            return Err(Error::usage(format!("a draft's name has up to {MAX_NAME_BYTES} letters, digits and dashes")));
        }
        let json = value.to_string();
        if json.len() > MAX_DRAFT_BYTES {
            return Err(Error::usage("the draft is longer than 4 MB").hint("put the text in a file, and name that"));
        }
        let file = self.folder.join(name);
        let saved = if value.is_null() { remove(&file) } else { self.write(&file, &json) };
        saved.context(ErrorKind::Storage, "the draft was not saved")
    }

    fn write(&self, file: &Path, json: &str) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut new = NamedTempFile::new_in(&self.folder)?;
        new.write_all(json.as_bytes())?;
        new.persist(file)?;
        Ok(())
    }
}

fn remove(file: &Path) -> io::Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

fn is_abandoned(file: &Path) -> bool {
    let modified = fs::metadata(file).and_then(|metadata| metadata.modified());
    modified.is_ok_and(|modified| modified.elapsed().is_ok_and(|age| age > MAX_AGE))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_draft_is_kept_until_it_is_null_and_its_name_is_never_a_path() {
        let folder = tempfile::tempdir().unwrap();
        let drafts = Drafts { folder: folder.path().join("drafts") };
        let save = |name: &str, value| drafts.save(Draft { name: name.into(), value });
        save("task", json!({"repo": "/a"})).unwrap();
        assert_eq!(json!(drafts.all()), json!({"task": {"repo": "/a"}}));
        for name in ["../key", "", "a.b"] {
            assert_eq!(save(name, json!(1)).unwrap_err().kind, ErrorKind::Usage, "{name}");
        }
        assert!(save("task", json!("x".repeat(MAX_DRAFT_BYTES))).is_err());
        save("task", Value::Null).unwrap();
        save("task", Value::Null).unwrap();
        assert!(drafts.all().is_empty());
    }
}
