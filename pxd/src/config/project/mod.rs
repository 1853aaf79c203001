//! Gathers what a session is told about its project: instructions, memory, style and skills.

mod instructions;
mod skill;
mod warnings;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use px_proto::{Error, Result};

use crate::config::home::Home;
use crate::config::settings::Settings;
use crate::prompt::{Project, ToolSet};
use instructions::file_within;
use px_base::fs::write_atomically;
use px_base::userfile;
use px_ecosystems::condense::cap;
pub use skill::Skill;

const MAX_SECTION_BYTES: usize = 32 << 10;
const SKILL_FOLDERS: [&str; 3] = [".claude/skills", ".agents/skills", ".px/skills"];

/// Where to look. The user's checkout comes before a worktree, as it also has what is not committed.
pub struct Sources<'a> {
    pub home: &'a Home,
    pub checkout: &'a Path,
    pub workdir: &'a Path,
}

impl Sources<'_> {
    pub fn project(&self, settings: &Settings, tools: ToolSet) -> Result<Project> {
        let skills = self.skills();
        let index = skills.iter().map(|(name, skill)| match tools {
            ToolSet::All => format!("{name}: {}\n", skill.description()),
            ToolSet::Shell => format!("{}: {}\n", skill.file.display(), skill.description()),
        });
        let skills_heading = match tools {
            ToolSet::All => "Skills (load one with use)",
            ToolSet::Shell => "Skills (read the file to load one)",
        };
        let mut project = Project::default();
        for (section, text) in [
            ("Instructions", self.instructions(Path::new(""))?),
            ("Memory of the user", userfile::read(&self.home.user_memory())?),
            ("Memory of this project", userfile::read(&self.home.project_memory(self.checkout))?),
            ("Output style", settings.output_style.clone()),
            ("Reply language", settings.language.clone()),
            (skills_heading, Some(index.collect())),
        ] {
            project.set(section, &cap(&text.unwrap_or_default(), MAX_SECTION_BYTES));
        }
        Ok(project)
    }

    /// The instructions of one folder, which is given relative to the root.
    pub fn instructions(&self, folder: &Path) -> Result<Option<String>> {
        let text = instructions::read(&[self.checkout, self.workdir], folder, &self.home.hidden())?;
        Ok(text.map(|text| cap(text.trim(), MAX_SECTION_BYTES).into_owned()))
    }

    /// By folder name. The project's replace the user's.
    pub fn skills(&self) -> BTreeMap<String, Skill> {
        let own = SKILL_FOLDERS.map(|folder| (self.checkout.join(folder), self.checkout));
        let mut skills = BTreeMap::new();
        for (folder, root) in [(self.home.user_skills(), Path::new("/"))].into_iter().chain(own) {
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                let file = entry.path().join("SKILL.md");
                if file_within(root, &file).is_some()
                    && let Some(text) = userfile::read(&file).transpose()
                {
                    skills.insert(entry.file_name().to_string_lossy().into_owned(), Skill { file, text });
                }
            }
        }
        skills
    }

    /// The folders whose files a skill may refer to.
    pub fn skill_folders(&self) -> Vec<PathBuf> {
        let own = SKILL_FOLDERS.iter().filter_map(|folder| self.checkout.join(folder).canonicalize().ok());
        own.filter(|folder| folder.starts_with(self.checkout)).chain([self.home.user_skills()]).collect()
    }
}

/// Adds a line to a memory file.
pub fn remember(file: &Path, fact: &str) -> Result<()> {
    let fact = fact.split_whitespace().collect::<Vec<_>>().join(" ");
    if fact.is_empty() {
        return Err(Error::usage("there is nothing to remember").hint("give the fact in a sentence"));
    }
    let known = userfile::read(file)?.unwrap_or_default();
    let line = format!("- {fact}");
    if known.lines().any(|known| known == line) {
        return Ok(());
    }
    let text = format!("{}\n{line}\n", known.trim_end());
    write_atomically(file.canonicalize().as_deref().unwrap_or(file), text.trim_start())
}
