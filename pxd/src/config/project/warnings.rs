//! What the model does not get of the files that the user wrote for it. The user has to hear of that too.

use std::path::Path;

use px_base::userfile;

use super::{MAX_SECTION_BYTES, Sources, instructions};

impl Sources<'_> {
    /// About the instructions of one folder, which is given relative to the root.
    pub fn instruction_warnings(&self, folder: &Path) -> Vec<String> {
        let name = match folder.to_str() {
            Some("") => "the repository's instruction file".into(),
            _ => format!("the instruction file in {}", folder.display()),
        };
        let text = match instructions::read(&[self.checkout, self.workdir], folder, &self.home.hidden()) {
            Ok(text) => text.unwrap_or_default(),
            Err(error) => return vec![format!("{name} cannot be read: {}", error.message)],
        };
        let failed_imports = instructions::failed_imports(&text).map(|why| format!("in {name}, {why}"));
        failed_imports.chain(too_long(&name, text.trim())).collect()
    }

    pub fn memory_and_skill_warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for file in [self.home.user_memory(), self.home.project_memory(self.checkout)] {
            if let Ok(Some(text)) = userfile::read(&file) {
                warnings.extend(too_long(&file.display().to_string(), &text));
            }
        }
        for (name, skill) in self.skills() {
            if let Err(error) = skill.text {
                warnings.push(format!("the skill {name} cannot be read: {}", error.message));
            }
        }
        warnings
    }
}

fn too_long(name: &str, text: &str) -> Option<String> {
    if text.len() <= MAX_SECTION_BYTES {
        return None;
    }
    let size = text.len().div_ceil(1 << 10);
    Some(format!("{name} has {size} KB, so its middle was cut: the model gets {} KB", MAX_SECTION_BYTES >> 10))
}
