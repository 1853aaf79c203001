//! The mutants of a change's added code.

use super::diff::Diff;
use super::findings::is_product;
use super::roles::Role;
use px_ecosystems::source::{self, Mutant};

pub struct FileMutants {
    pub path: String,
    /// The file as the change has it.
    pub text: String,
    /// In the order of the text, and never empty.
    pub mutants: Vec<Mutant>,
}

impl Diff {
    /// The mutants of each changed file of the product. Tests, examples and build scripts have none.
    pub fn mutants(&self) -> Vec<FileMutants> {
        let mut found = Vec::new();
        for file in self.with_role(Role::Code).filter(|file| is_product(file)) {
            let text = &file.new.outline.text;
            let mutants = source::mutants(&file.path, text, &file.new.changed);
            if !mutants.is_empty() {
                found.push(FileMutants { path: file.path.clone(), text: text.clone(), mutants });
            }
        }
        found
    }
}
