//! Gathers what a session is told about its project: instructions, memory, style and skills.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use px_proto::{Error, Result};

use crate::base::fs::write_atomically;
use crate::base::userfile;
use crate::condense::cap;
use crate::config::home::Home;
use crate::config::settings::Settings;
use crate::prompt::Project;

const MAX_SECTION_BYTES: usize = 32 << 10;
const MAX_DESCRIPTION_CHARS: usize = 300;
const SKILL_FOLDERS: [&str; 3] = [".claude/skills", ".agents/skills", ".px/skills"];

/// Where to look. The user's checkout comes before a worktree, as it also has what is not committed.
pub struct Sources<'a> {
    pub home: &'a Home,
    pub checkout: &'a Path,
    pub workdir: &'a Path,
}

pub struct Skill {
    pub file: PathBuf,
    pub text: String,
}

impl Sources<'_> {
    pub fn project(&self, settings: &Settings) -> Result<Project> {
        let skills = self.skills();
        let index = skills.iter().map(|(name, skill)| format!("{name}: {}\n", skill.description()));
        let mut project = Project::default();
        for (section, text) in [
            ("Instructions", self.instructions()?),
            ("Memory of the user", userfile::read(&self.home.user_memory())?),
            ("Memory of this project", userfile::read(&self.home.project_memory(self.checkout))?),
            ("Output style", settings.output_style.clone()),
            ("Reply language", settings.language.clone()),
            ("Skills (load one with use)", Some(index.collect())),
        ] {
            project.set(section, &cap(&text.unwrap_or_default(), MAX_SECTION_BYTES));
        }
        Ok(project)
    }

    fn instructions(&self) -> Result<Option<String>> {
        let places =
            [self.checkout, self.workdir].map(|root| ["AGENTS.md", "CLAUDE.md"].map(|name| (root, root.join(name))));
        let found = places.iter().flatten().find(|(root, file)| is_file_within(root, file));
        found.map_or(Ok(None), |(_, file)| userfile::read(file))
    }

    /// By folder name. The project's replace the user's, and one that cannot be read is left out.
    pub fn skills(&self) -> BTreeMap<String, Skill> {
        let own = SKILL_FOLDERS.map(|folder| (self.checkout.join(folder), self.checkout));
        let mut skills = BTreeMap::new();
        for (folder, root) in [(self.home.user_skills(), Path::new("/"))].into_iter().chain(own) {
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                let file = entry.path().join("SKILL.md");
                if is_file_within(root, &file)
                    && let Ok(Some(text)) = userfile::read(&file)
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

impl Skill {
    /// The front matter's `description`, or else the first line of prose.
    fn description(&self) -> String {
        let front = self.text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---"));
        let (front, body) = front.unwrap_or(("", &self.text));
        let mut lines = front.lines().skip_while(|line| !line.starts_with("description:"));
        let text = match lines.next().and_then(|line| line.strip_prefix("description:")) {
            Some(first) => {
                let folded = lines.take_while(|line| line.starts_with([' ', '\t'])).map(str::trim);
                [first.trim().trim_start_matches(['>', '|', '-'])]
                    .into_iter()
                    .chain(folded)
                    .collect::<Vec<_>>()
                    .join(" ")
            }
            None => body.lines().find(|line| !line.trim().is_empty() && !line.starts_with('#')).unwrap_or("").into(),
        };
        text.trim().trim_matches(['"', '\'']).chars().take(MAX_DESCRIPTION_CHARS).collect()
    }
}

/// A repository's link to a file outside it must not get that file sent to the model.
fn is_file_within(root: &Path, file: &Path) -> bool {
    file.canonicalize().is_ok_and(|real| real.starts_with(root) && real.is_file())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skill_is_described_however_its_author_wrote_it() {
        for text in [
            "---\nname: a\ndescription: \"Cuts a release.\"\n---\nBody",
            "---\ndescription: >-\n  Cuts a\n  release.\nname: a\n---\nBody",
            "# Release\n\nCuts a release.\nMore.",
        ] {
            assert_eq!(Skill { file: PathBuf::new(), text: text.into() }.description(), "Cuts a release.");
        }
    }

    #[test]
    fn instructions_are_not_read_through_a_link_that_leaves_the_repository() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::create(px_proto::Paths::under(folder.path())).unwrap();
        let repo = home.paths.state.join("repo");
        std::fs::create_dir(&repo).unwrap();
        std::fs::write(home.key_file(), "secret").unwrap();
        std::os::unix::fs::symlink(home.key_file(), repo.join("AGENTS.md")).unwrap();
        std::fs::write(repo.join("CLAUDE.md"), "Be kind.").unwrap();
        let sources = Sources { home: &home, checkout: &repo, workdir: &repo };
        assert_eq!(sources.instructions(), Ok(Some("Be kind.".into())));
    }
}
