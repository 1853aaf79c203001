//! Finds an installed interpreter of the version that a project asks for.

mod version;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

pub use version::Version;

use crate::Relocation;
use crate::relocation::prepend;
use px_base::env::Env;
use px_base::fs::{children, file_name};
use px_base::userfile;

/// An interpreter of which people keep several versions.
pub struct Toolchain {
    pub program: &'static str,
    /// Its names in `.tool-versions` and in mise's settings.
    pub names: &'static [&'static str],
    /// The files that hold nothing but the wanted version.
    pub version_files: &'static [&'static str],
    /// The manifest that may give a range of versions, and how to read it.
    pub range: (&'static str, fn(&str) -> Option<String>),
    /// How many leading parts of two versions must agree for one to stand in for the other.
    pub series_parts: usize,
    pub managers: &'static [Manager],
    /// The version of the program at a path, if that can be told without running it.
    pub version_of: fn(&Path) -> Option<Version>,
}

/// Where a version manager keeps a folder for each version.
pub struct Manager {
    /// The variable that moves `base`.
    pub variable: &'static str,
    /// From the home folder.
    pub base: &'static str,
    pub versions: &'static str,
    /// In a version's folder.
    pub bin: &'static str,
}

struct Installed {
    version: Version,
    bin: PathBuf,
    /// Whether its manager is also that of the program on `PATH`.
    is_users_choice: bool,
}

impl Toolchain {
    /// Puts a fitting version first on `PATH`, unless the one there fits. `folder` is the package's, from the root.
    pub fn select(&self, env: Env, relocation: &Relocation, folder: &str) -> Env {
        let program = env.which(self.program);
        if program.as_ref().is_some_and(|program| program.starts_with(relocation.worktree)) {
            return env;
        }
        let current = program.as_deref().and_then(self.version_of);
        // A version file is often not committed.
        let homes = [relocation.worktree.join(folder), relocation.worktree.into(), relocation.checkout.into()];
        let pinned = homes.iter().find_map(|home| self.pinned_in(home));
        let installed = || self.installed(&env, program.as_deref()).into_iter();

        let chosen = if let Some(pinned) = pinned {
            let Some(pinned) = Version::parse(&pinned) else { return env };
            let fits =
                |version: &Version| version.series(self.series_parts).starts_with(pinned.series(self.series_parts));
            if current.is_some_and(|version| fits(&version)) {
                return env;
            }
            let fitting = installed().filter(|it| fits(&it.version));
            fitting.max_by_key(|it| (it.version == pinned, it.is_users_choice, it.version.clone()))
        } else {
            let (manifest, read_range) = self.range;
            let Some(range) = homes[..2].iter().find_map(|home| read_range(&text_of(&home.join(manifest)))) else {
                return env;
            };
            if program.is_some() && current.is_none_or(|version| version.satisfies(&range)) {
                return env;
            }
            // The oldest series that fits is the likeliest to have ready-built packages.
            let fitting = installed().filter(|it| it.version.satisfies(&range));
            fitting.max_by_key(|it| (Reverse(it.version.series(self.series_parts).to_vec()), it.version.clone()))
        };
        prepend(env, "PATH", chosen.into_iter().map(|it| it.bin).collect())
    }

    /// The version as it is written, which may also be a name that only its manager knows.
    fn pinned_in(&self, home: &Path) -> Option<String> {
        let first_word = |text: &str| text.split_whitespace().next().map(String::from);
        let in_own_file =
            |name: &&str| text_of(&home.join(name)).lines().filter(|line| !line.starts_with('#')).find_map(first_word);
        let in_mise = |name: &&str| {
            let settings: toml::Table = text_of(&home.join(name)).parse().ok()?;
            let tool = self.names.iter().find_map(|name| settings.get("tools")?.get(name))?;
            let version = tool.get(0).or(tool.get("version")).unwrap_or(tool);
            version.as_str().map(String::from)
        };
        let in_tool_versions = || {
            let text = text_of(&home.join(".tool-versions"));
            let (_, versions) =
                text.lines().filter_map(|line| line.split_once(' ')).find(|(name, _)| self.names.contains(name))?;
            first_word(versions)
        };
        let own = self.version_files.iter().find_map(in_own_file);
        own.or_else(|| ["mise.toml", ".mise.toml"].iter().find_map(in_mise)).or_else(in_tool_versions)
    }

    fn installed(&self, env: &Env, program_on_path: Option<&Path>) -> Vec<Installed> {
        let mut found = Vec::new();
        for manager in self.managers {
            let base = env.get(manager.variable).map(PathBuf::from).or_else(|| Some(env.home()?.join(manager.base)));
            let Some(base) = base.filter(|base| base.is_absolute()) else { continue };
            let is_users_choice = program_on_path.is_some_and(|program| program.starts_with(&base));
            for folder in children(&base.join(manager.versions)) {
                let bin = folder.join(manager.bin);
                if let Some(version) = version_in_name(file_name(&folder))
                    && bin.join(self.program).exists()
                {
                    found.push(Installed { version, bin, is_users_choice });
                }
            }
        }
        found
    }
}

/// uv's folders have names such as `cpython-3.12.4-linux-x86_64-gnu`, and the others' only the version.
fn version_in_name(name: &str) -> Option<Version> {
    match name.strip_prefix("cpython-") {
        Some(rest) => Version::parse(rest.split('-').next()?),
        None => Version::parse(name),
    }
}

/// Empty if the file is missing or cannot be read.
pub fn text_of(path: &Path) -> String {
    userfile::read(path).ok().flatten().unwrap_or_default()
}
