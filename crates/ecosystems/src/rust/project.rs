//! Cargo's command, environment and build folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use globset::Glob;

use crate::build_caches::changed_at;
use crate::package::has_name;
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

/// Whether `member` belongs to a workspace in `top`: it is listed, or else is a dependency and not excluded.
pub fn is_in_workspace(top: Package, member: Package) -> bool {
    let workspace_of = |package: Package| package.text("Cargo.toml").parse::<toml::Table>().ok()?.remove("workspace");
    let nearest = member.lineage().find_map(|above| Some((above.folder, workspace_of(above)?)));
    let Some((_, workspace)) = nearest.filter(|(folder, _)| *folder == top.folder) else { return false };
    let paths_under = |key: &str| {
        let paths = workspace.get(key).and_then(toml::Value::as_array).into_iter().flatten();
        paths.filter_map(toml::Value::as_str).map(|path| top.path(path.trim_start_matches("./").trim_end_matches('/')))
    };
    if paths_under("members").any(|path| path == member.folder) {
        return true;
    }
    let is_excluded = paths_under("exclude").any(|path| Path::new(member.folder).starts_with(path));
    let mut globs = paths_under("members").filter_map(|path| Glob::new(&path).ok());
    !is_excluded && (globs.any(|glob| glob.compile_matcher().is_match(member.folder)) || is_depended_on(top, member))
}

fn is_depended_on(top: Package, member: Package) -> bool {
    let name = file_name(Path::new(member.folder));
    let names_its_path = |manifest: String| manifest.lines().any(|line| line.contains("path") && has_name(line, name));
    let crates = top.members(&["Cargo.toml"]).into_iter().chain([top]);
    crates.map(|other| other.text("Cargo.toml")).any(names_its_path)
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

/// Cargo writes a unit's fingerprint after its output, so a newer output is not Cargo's. It builds a unit again if
/// either is missing. The compiler checks its incremental state by itself.
pub fn units_to_redo(target: &Path, written: &[PathBuf]) -> Vec<PathBuf> {
    let mut built_at = BTreeMap::new();
    let mut parts = Vec::new();
    for file in written {
        let is_in = |path: &Path, name: &str| path.parent().is_some_and(|parent| parent.ends_with(name));
        let script_output = file.ancestors().filter(|folder| is_in(folder, "build")).last();
        let Some(unit) = script_output.or(is_in(file, "deps").then_some(file.as_path())) else { continue };
        let fingerprints = unit.ancestors().nth(2).unwrap_or(unit).join(".fingerprint");
        let times =
            built_at.entry(fingerprints.clone()).or_insert_with(|| times_of_builds(&target.join(&fingerprints)));
        if times.get(hash_of(unit)).is_some_and(|&built| changed_at(&target.join(file)) <= built) {
            continue;
        }
        parts.push(unit.to_owned());
        if script_output.is_some() {
            parts.push(fingerprints.join(file_name(unit)));
        }
    }
    parts
}

/// When each unit was last built, by its hash.
fn times_of_builds(fingerprints: &Path) -> BTreeMap<String, SystemTime> {
    let last_written = |unit: &Path| children(unit).map(|file| changed_at(&file)).max();
    children(fingerprints).filter_map(|unit| Some((hash_of(&unit).to_owned(), last_written(&unit)?))).collect()
}

/// A unit's files and folders have names such as `libcalc-1a2b.rlib`.
fn hash_of(path: &Path) -> &str {
    let stem = file_name(path).split('.').next().unwrap_or_default();
    stem.rsplit('-').next().unwrap_or_default()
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
