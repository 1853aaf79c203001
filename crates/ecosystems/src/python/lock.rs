//! What the lock files of uv, Poetry and PDM record of `pyproject.toml`.

use toml::{Table, Value};

use super::manifest::{EXTRAS, normalised};
use crate::locks::{Declared, Locking};
use crate::source::settings::without_mark;

pub static LOCKING: Locking = Locking {
    manifest: "pyproject.toml",
    locks: &[("uv.lock", "uv lock"), ("poetry.lock", "poetry lock"), ("pdm.lock", "pdm lock")],
    read,
};

fn read(manifest: &str, lock: &str) -> Option<Declared> {
    let document = Value::Table(without_mark(manifest).parse().ok()?);
    let get = |path: &str| path.split('.').try_fold(&document, |value, key| value.get(key));
    let groups = |path: &str| get(path).and_then(Value::as_table).into_iter().flat_map(Table::values);
    let mut declared = Declared {
        name: get("project.name").and_then(Value::as_str).unwrap_or_default().into(),
        ..Declared::default()
    };

    let lists = ["project.dependencies", "tool.uv.dev-dependencies"].into_iter().filter_map(get);
    let lists = lists.chain(groups(EXTRAS)).chain(groups("dependency-groups"));
    for requirement in lists.filter_map(Value::as_array).flatten().filter_map(Value::as_str) {
        declared.requirements.insert((normalised(requirement), requirement.replace(' ', "")));
    }

    let tables = ["tool.poetry.dependencies", "tool.poetry.dev-dependencies"].into_iter().filter_map(get);
    let tables = tables.chain(groups("tool.poetry.group").filter_map(|group| group.get("dependencies")));
    for (name, requirement) in tables.filter_map(Value::as_table).flatten() {
        declared.requirements.insert((name.clone(), requirement.to_string()));
    }

    let own_version = if lock == "uv.lock" { get("project.version") } else { None };
    for setting in own_version.into_iter().chain(get("project.requires-python")) {
        declared.requirements.insert((String::new(), setting.to_string()));
    }
    Some(declared)
}
