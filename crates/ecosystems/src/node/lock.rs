//! What the lock files of npm, pnpm, Yarn and Bun record of `package.json`.

use serde_json::Value;

use crate::locks::{Declared, Locking};
use crate::source::settings::without_mark;

/// A command starts with its package manager's name. A project with several lock files is the first one's.
pub const LOCKS: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm install --no-frozen-lockfile"),
    ("yarn.lock", "yarn install"),
    ("bun.lock", "bun install"),
    ("bun.lockb", "bun install"),
    ("package-lock.json", "npm install"),
    ("npm-shrinkwrap.json", "npm install"),
];

pub static LOCKING: Locking = Locking { manifest: "package.json", locks: &LOCKS, read };

/// Each lock file, with its package manager.
pub fn managers() -> impl Iterator<Item = (&'static str, &'static str)> {
    LOCKS.into_iter().map(|(lock, command)| (lock, command.split(' ').next().unwrap_or(command)))
}

fn read(manifest: &str, lock: &str) -> Option<Declared> {
    let manifest: Value = serde_json::from_str(without_mark(manifest)).ok()?;
    let mut declared = Declared { name: manifest["name"].as_str().unwrap_or_default().into(), ..Declared::default() };
    for list in ["dependencies", "devDependencies", "optionalDependencies"] {
        // Yarn does not record which list a package is in.
        let kind = if lock == "yarn.lock" { "" } else { list };
        for (name, range) in manifest[list].as_object().into_iter().flatten() {
            declared.requirements.insert((name.clone(), format!("{kind} {range}")));
        }
    }
    Some(declared)
}
