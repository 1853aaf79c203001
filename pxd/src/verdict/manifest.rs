//! Manifests mix dependencies with test settings. Only the settings go back to the baseline's.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;
use toml::{Table, Value};

const CARGO_KEYS: &[&[&str]] = &[
    &["test"],
    &["package", "autotests"],
    &["lib", "test"],
    &["lib", "doctest"],
    &["lib", "harness"],
    &["profile", "test"],
    &["profile", "dev", "debug-assertions"],
    &["profile", "dev", "overflow-checks"],
];
const PYPROJECT_KEYS: &[&[&str]] =
    &[&["tool", "pytest"], &["tool", "coverage"], &["tool", "tox"], &["project", "entry-points", "pytest11"]];
const PACKAGE_KEYS: &[&str] = &["jest", "vitest", "mocha", "ava", "tap", "c8", "nyc"];

pub fn is_manifest(name: &str) -> bool {
    matches!(name, "Cargo.toml" | "pyproject.toml" | "setup.cfg" | "package.json")
}

/// `new` with the test settings of `old`; None when it has them, or when either does not parse.
/// `scripts` are the package scripts that the verify commands reach.
pub fn with_old_settings(name: &str, old: Option<&str>, new: &str, scripts: &BTreeSet<String>) -> Option<String> {
    let (old, new) = (old.map(|old| old.trim_start_matches('\u{feff}')), new.trim_start_matches('\u{feff}'));
    match name {
        // A new crate or package has no tests of the baseline's, but pytest reads any new file of its own.
        "Cargo.toml" => toml_keys(old?, new, CARGO_KEYS),
        "package.json" => package(old?, new, scripts),
        "pyproject.toml" => toml_keys(old.unwrap_or_default(), new, PYPROJECT_KEYS),
        _ => ini(old.unwrap_or_default(), new),
    }
}

fn toml_keys(old: &str, new: &str, keys: &[&[&str]]) -> Option<String> {
    let (old, new): (Table, Table) = (old.parse().ok()?, new.parse().ok()?);
    let mut mixed = new.clone();
    for key in keys {
        copy_key(Some(&old), &mut mixed, key);
    }
    if let Some(Value::Array(binaries)) = mixed.get_mut("bin") {
        let before = old.get("bin").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_table);
        for binary in binaries.iter_mut().filter_map(Value::as_table_mut) {
            let was = before.clone().find(|was| was.get("name") == binary.get("name"));
            copy_key(was, binary, &["test"]);
            copy_key(was, binary, &["harness"]);
        }
    }
    if mixed == new { None } else { toml::to_string(&mixed).ok() }
}

fn copy_key(from: Option<&Table>, to: &mut Table, key: &[&str]) {
    let Some((&first, rest)) = key.split_first() else { return };
    let value = from.and_then(|from| from.get(first));
    if rest.is_empty() {
        match value {
            Some(value) => to.insert(first.into(), value.clone()),
            None => to.remove(first),
        };
        return;
    }
    let mut inner = to.get(first).and_then(Value::as_table).cloned().unwrap_or_default();
    copy_key(value.and_then(Value::as_table), &mut inner, rest);
    if !inner.is_empty() || to.contains_key(first) {
        to.insert(first.into(), Value::Table(inner));
    }
}

/// Values stay raw, because the order of the keys within `exports` has a meaning.
type Object = BTreeMap<String, Box<RawValue>>;

fn package(old: &str, new: &str, reached: &BTreeSet<String>) -> Option<String> {
    let (old, mut new): (Object, Object) = (serde_json::from_str(old).ok()?, serde_json::from_str(new).ok()?);
    let scripts = |package: &Object| {
        package.get("scripts").and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
    };
    let (old_scripts, mut new_scripts): (Object, Object) = (scripts(&old), scripts(&new));
    let names = reached.iter().map(String::as_str).chain(["test"]);
    let hooks: Vec<String> = names.flat_map(|name| ["", "pre", "post"].map(|when| format!("{when}{name}"))).collect();
    let changed = copy_members(&old_scripts, &mut new_scripts, hooks.iter().map(String::as_str))
        | copy_members(&old, &mut new, PACKAGE_KEYS.iter().copied());
    new.insert("scripts".into(), serde_json::value::to_raw_value(&new_scripts).ok()?);
    serde_json::to_string(&new).ok().filter(|_| changed)
}

fn copy_members<'a>(from: &Object, to: &mut Object, keys: impl Iterator<Item = &'a str>) -> bool {
    let parsed = |raw: Option<&RawValue>| raw.and_then(|raw| serde_json::from_str::<serde_json::Value>(raw.get()).ok());
    let mut changed = false;
    for key in keys {
        changed |= parsed(from.get(key).map(Box::as_ref)) != parsed(to.remove(key).as_deref());
        to.extend(from.get(key).map(|value| (key.to_owned(), value.clone())));
    }
    changed
}

fn ini(old: &str, new: &str) -> Option<String> {
    let split = |text: &str| {
        let mut inside = false;
        let (settings, rest): (Vec<&str>, Vec<&str>) = text.lines().partition(|line| {
            if line.starts_with('[') {
                inside = ["[tool:pytest", "[pytest", "[coverage:", "[tox:"].iter().any(|head| line.starts_with(head));
            }
            inside
        });
        (settings.join("\n").trim().to_owned(), rest.join("\n"))
    };
    let ((before, _), (now, rest)) = (split(old), split(new));
    (before != now).then(|| format!("{rest}\n{before}\n"))
}
