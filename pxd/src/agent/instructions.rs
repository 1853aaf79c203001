//! The instructions of folders below the root. The starting folder's are in the project block, and Zone C brings
//! another's when a call first touches it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use px_proto::Result;

use super::work::Work;
use crate::prompt::{Project, Status};

const HEADING: &str = "Instructions for ";
const MAX_FOLDERS: usize = 32;

/// The touched folders that have instructions, relative to the root.
pub struct TouchedFolders(BTreeSet<PathBuf>);

impl TouchedFolders {
    /// What the model has been told names the folders of the session's earlier work.
    pub fn new(told: &Status) -> Self {
        let folders = told.names().filter_map(|name| name.strip_prefix(HEADING)?.strip_suffix('/'));
        Self(folders.map(PathBuf::from).collect())
    }

    /// Adds the folders that hold `paths`. Those that git ignores hold other people's code, and their rules for it.
    pub async fn add(&mut self, work: &Work, paths: &[PathBuf]) -> Result<()> {
        let folders: BTreeSet<&Path> = paths.iter().flat_map(|path| path.ancestors()).collect();
        let start = start_folder(work);
        let is_new = |folder: &&Path| !self.0.contains(*folder) && !start.starts_with(folder);
        let found = folders.into_iter().filter(is_new).filter(|folder| read(work, folder).is_some());
        let mut found: Vec<String> = found.map(with_slash).collect();
        if !found.is_empty() {
            let asked = found.clone();
            let ignored = work.workdir.git(move |workspace| workspace.repo().ignored(&asked)).await?;
            found.retain(|folder| !ignored.contains(folder));
        }
        let room = MAX_FOLDERS.saturating_sub(self.0.len());
        for folder in found.into_iter().take(room).map(PathBuf::from) {
            warn(work, work.sources().instruction_warnings(&folder))?;
            self.0.insert(folder);
        }
        Ok(())
    }

    pub fn report(&self, work: &Work, status: &mut Status) {
        for folder in &self.0 {
            if let Some(text) = read(work, folder) {
                status.set(&heading(folder), text);
            }
        }
    }
}

/// Adds the instructions of the folder that the session was started in, and of those between it and the root.
pub fn add_starting(work: &Work, project: &mut Project) {
    for folder in start_folder(work).ancestors().filter(|folder| folder.parent().is_some()) {
        project.set(&heading(folder), &read(work, folder).unwrap_or_default());
    }
}

/// Tells the user, before a session's first request, what the model will not get of the files that it starts with.
pub fn warn_of_unread_instructions(work: &Work) -> Result<()> {
    if work.journal.read(|record| record.cursor().steps > 0 || record.inbox().is_empty()) {
        return Ok(());
    }
    for folder in start_folder(work).ancestors() {
        warn(work, work.sources().instruction_warnings(folder))?;
    }
    warn(work, work.sources().memory_and_skill_warnings())
}

fn warn(work: &Work, warnings: Vec<String>) -> Result<()> {
    warnings.into_iter().try_for_each(|warning| work.journal.notice(warning, None))
}

fn start_folder(work: &Work) -> PathBuf {
    work.journal.read(|record| PathBuf::from(&record.options().folder))
}

fn read(work: &Work, folder: &Path) -> Option<String> {
    let text = work.sources().instructions(folder).unwrap_or_else(|error| Some(format!("[px: {}]", error.message)));
    text.filter(|text| !text.is_empty())
}

fn heading(folder: &Path) -> String {
    format!("{HEADING}{}", with_slash(folder))
}

fn with_slash(folder: &Path) -> String {
    folder.join("").display().to_string()
}
