//! What `Cargo.lock` records of `Cargo.toml`.

use toml::{Table, Value};

use crate::locks::{Declared, Locking};
use crate::source::settings::without_mark;

pub static LOCKING: Locking =
    Locking { manifest: "Cargo.toml", locks: &[("Cargo.lock", "cargo update --workspace")], read };

fn read(manifest: &str, _lock: &str) -> Option<Declared> {
    let manifest = Value::Table(without_mark(manifest).parse().ok()?);
    let own = |key: &str| manifest.get("package").and_then(|package| package.get(key)?.as_str()).unwrap_or_default();
    let mut declared = Declared { name: own("name").into(), ..Declared::default() };
    declared.requirements.insert((String::new(), own("version").into()));

    let targets = manifest.get("target").and_then(Value::as_table).into_iter().flat_map(Table::values);
    for section in targets.chain([&manifest]) {
        let lists =
            ["dependencies", "dev-dependencies", "build-dependencies"].map(|list| section.get(list)?.as_table());
        for (name, requirement) in lists.into_iter().flatten().flatten() {
            let name = requirement.get("package").and_then(Value::as_str).unwrap_or(name);
            let version = requirement.get("version").unwrap_or(requirement).as_str().unwrap_or_default();
            declared.requirements.insert((name.into(), compatible_series(version).into()));
        }
    }
    Some(declared)
}

/// The version up to its first part that is not zero. Within such a series, the locked version mostly still fits.
fn compatible_series(version: &str) -> &str {
    let version = version.trim_start_matches(['^', '~', '=', ' ']);
    let significant = version.find(|c| c != '0' && c != '.').unwrap_or(0);
    &version[..version[significant..].find('.').map_or(version.len(), |dot| significant + dot)]
}
