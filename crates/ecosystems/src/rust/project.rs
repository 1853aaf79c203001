//! Cargo's command, environment and build folder.

use std::path::{Path, PathBuf};

use crate::{Build, Package, Relocation, Suggestion};
use px_base::env::Env;
use px_base::fs::{children, file_name};

pub static BUILD: Build =
    Build { manifest: "Cargo.toml", folder: "target", units: "debug/.fingerprint", parts: reusable_parts };

/// Beyond this, building afresh is kinder to the disk than a copy for each run.
const MAX_BUILD_BYTES: u64 = 4 << 30;

pub fn infer(package: Package) -> Option<Suggestion> {
    let marks = ["#[test]", "::test]", "::test(", "#[rstest", "#[test_case", "/// ```", "//! ```"];
    let holds_test = |text: String| marks.iter().any(|mark| text.contains(mark));
    let tested = package.has("Cargo.toml") && package.texts(|path| path.ends_with(".rs")).any(holds_test);
    let command =
        if package.text("Cargo.toml").contains("[workspace") { "cargo test --workspace" } else { "cargo test" };
    tested.then(|| package.suggest(command, "Cargo.toml", "has tests"))
}

/// A shared build folder would let one tree's binaries pass for another's.
pub fn environment(env: Env, relocation: &Relocation, _script: &str) -> Env {
    let names = ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"];
    if !relocation.worktree.join("Cargo.toml").exists() && names.iter().all(|name| env.get(name).is_none()) {
        return env;
    }
    names.into_iter().fold(env, |env, name| env.with(name, relocation.worktree.join("target").to_string_lossy()))
}

pub fn is_build_cache(folder: &Path) -> bool {
    folder.ends_with("target") && (folder.join(".rustc_info.json").exists() || folder.join(BUILD.units).exists())
}

/// Cargo builds a unit again if its output or its fingerprint is missing. The compiler checks its incremental state.
pub fn units_to_redo(_target: &Path, written: &[PathBuf]) -> Vec<PathBuf> {
    let mut parts = Vec::new();
    for file in written {
        let is_in = |folder: &Path, name: &str| folder.parent().is_some_and(|parent| parent.ends_with(name));
        let unit = file.ancestors().filter(|folder| is_in(folder, "build") || is_in(folder, ".fingerprint")).last();
        if let Some(unit) = unit {
            let profile = unit.ancestors().nth(2).unwrap_or(unit);
            parts.extend([unit.to_owned(), profile.join(".fingerprint").join(file_name(unit))]);
        } else if is_in(file, "deps") {
            parts.push(file.clone());
        }
    }
    parts
}

/// Only libraries and build scripts: the project's own binaries are built again in any case.
fn reusable_parts(target: &Path) -> Vec<PathBuf> {
    let libraries: Vec<PathBuf> =
        children(&target.join("debug/deps")).filter(|file| file.extension().is_some()).collect();
    if libraries.iter().filter_map(|file| file.metadata().ok()).map(|meta| meta.len()).sum::<u64>() > MAX_BUILD_BYTES {
        return Vec::new();
    }
    // Fingerprints go first: should a build be running, they are then older than what they vouch for.
    [target.join(BUILD.units), target.join("debug/build")].into_iter().chain(libraries).collect()
}
