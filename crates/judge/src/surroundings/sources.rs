//! The places that a worktree's settings come from.

use std::collections::BTreeSet;
use std::path::Path;

use px_ecosystems::{Package, tool_folders};
use px_workspace::Workdir;

use super::addresses::Settings;
use super::dotenv;
use crate::{Recipe, disk};

const MOST_PACKAGES: usize = 64;
/// Where `.env` files are looked for in a folder that is copied.
const IN_A_FOLDER: [&str; 3] = ["*", "*/*", "*/*/*"];

/// From the weakest to the strongest, as loaders let a variable win over a file.
pub struct Sources {
    /// The sample of each package that has no `.env`, under the path that one would have.
    pub samples: Vec<Dotenv>,
    pub tracked: Vec<Dotenv>,
    /// As the checkout has them.
    pub copied: Vec<Dotenv>,
    pub variables: Settings,
}

pub struct Dotenv {
    pub path: String,
    pub bytes: Vec<u8>,
    pub settings: Settings,
}

impl Sources {
    /// `files` are those of the tree on disk.
    pub fn find(workdir: &Workdir, recipe: &Recipe, files: &BTreeSet<String>) -> Self {
        let copied = copied_dotenvs(workdir.checkout(), recipe, files);
        let read = |path: &str| {
            let is_own_file = files.contains(path) && disk::is_plain(workdir.root(), path);
            is_own_file.then(|| disk::read_manifest(&workdir.root().join(path))).flatten()
        };
        let root = Package::of_files(files, &read);
        let mut samples = Vec::new();
        let mut tracked = Vec::new();
        for package in [root].into_iter().chain(root.members(&px_ecosystems::manifests())).take(MOST_PACKAGES) {
            for path in dotenv::LOADED.map(|name| package.path(name)) {
                tracked.extend(read(&path).map(|bytes| Dotenv::new(path, bytes)));
            }
            let path = package.path(".env");
            if !files.contains(&path) && !copied.iter().any(|file| file.path == path) {
                let sample = dotenv::SAMPLES.iter().find_map(|name| read(&package.path(name)));
                samples.extend(sample.map(|bytes| Dotenv::new(path, bytes)));
            }
        }
        Self { samples, tracked, copied, variables: variables(workdir) }
    }

    pub fn all(&self) -> Vec<&Settings> {
        let files = self.samples.iter().chain(&self.tracked).chain(&self.copied);
        files.map(|file| &file.settings).chain([&self.variables]).collect()
    }

    /// Whether anything but a sample sets the variable.
    pub fn has_setting(&self, name: &str) -> bool {
        self.variables.contains_key(name) || self.has_in_a_file(name)
    }

    pub fn has_in_a_file(&self, name: &str) -> bool {
        self.tracked.iter().chain(&self.copied).any(|file| file.settings.contains_key(name))
    }
}

impl Dotenv {
    fn new(path: String, bytes: Vec<u8>) -> Self {
        Self { path, settings: dotenv::parse(&bytes), bytes }
    }
}

pub fn variables(workdir: &Workdir) -> Settings {
    workdir.env.iter().map(|(name, value)| (name.into(), value.into())).collect()
}

/// Those that `copy` names, or that lie in a folder that it names.
fn copied_dotenvs(checkout: &Path, recipe: &Recipe, files: &BTreeSet<String>) -> Vec<Dotenv> {
    let mut paths: BTreeSet<String> =
        recipe.copy.iter().flat_map(|pattern| disk::matching(checkout, pattern)).collect();
    for path in paths.clone() {
        let folder = checkout.join(&path);
        if folder.is_dir() && !tool_folders::is_tool_folder(&folder) {
            let patterns = IN_A_FOLDER.map(|inside| format!("{}/{inside}", globset::escape(&path)));
            paths.extend(patterns.iter().flat_map(|pattern| disk::matching(checkout, pattern)));
        }
    }
    paths.retain(|path| dotenv::is_dotenv(path) && !files.contains(path));
    let read = |path: String| disk::read_manifest(&checkout.join(&path)).map(|bytes| Dotenv::new(path, bytes));
    paths.into_iter().filter_map(read).collect()
}
