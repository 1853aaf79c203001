//! Manifests mix dependencies with test settings. These functions put back only the settings.

use toml::{Table, Value};

use super::splice::{self, Region};

/// Returns `new` with these dotted keys, parted by spaces, as `old` has them, after `adjust` has had its say.
pub fn toml_keys(old: &str, new: &str, keys: &str, adjust: impl Fn(&Table, &mut Table)) -> Option<String> {
    let (before, now): (Table, Table) = (without_mark(old).parse().ok()?, without_mark(new).parse().ok()?);
    let mut mixed = now.clone();
    for key in keys.split_whitespace() {
        copy_key(Some(&before), &mut mixed, key);
    }
    adjust(&before, &mut mixed);
    match mixed {
        _ if mixed == now => None,
        _ if mixed == before => Some(old.to_owned()),
        _ => toml::to_string(&mixed).ok(),
    }
}

/// Copies a dotted key, or removes it if `from` lacks it.
pub fn copy_key(from: Option<&Table>, to: &mut Table, key: &str) {
    let Some((first, rest)) = key.split_once('.') else {
        match from.and_then(|from| from.get(key)) {
            Some(value) => to.insert(key.into(), value.clone()),
            None => to.remove(key),
        };
        return;
    };
    let outer = from.and_then(|from| from.get(first)).and_then(Value::as_table);
    let mut inner = to.get(first).and_then(Value::as_table).cloned().unwrap_or_default();
    let was_empty = inner.is_empty() && to.contains_key(first);
    copy_key(outer, &mut inner, rest);
    if !inner.is_empty() || was_empty || (outer.is_some() && to.contains_key(first)) {
        to.insert(first.into(), Value::Table(inner));
    } else if to.get(first).is_some_and(Value::is_table) {
        to.remove(first);
    }
}

/// Returns `new` with the sections of `old` whose headers start in one of these ways.
pub fn ini_sections(old: &str, new: &str, headers: &[&str]) -> Option<String> {
    let split = |text: &str| {
        let mut inside = false;
        let (settings, rest): (Vec<&str>, Vec<&str>) = without_mark(text).lines().partition(|line| {
            if line.starts_with('[') {
                inside = headers.iter().any(|header| line.starts_with(header));
            }
            inside
        });
        (settings.join("\n").trim().to_owned(), rest.join("\n"))
    };
    let ((before, _), (now, rest)) = (split(old), split(new));
    (before != now).then(|| format!("{rest}\n{before}\n"))
}

/// Returns `new` with each of its regions as `old` has it, and without those that `old` lacks.
pub fn regions(old: &str, new: &str, find: impl Fn(&str) -> Vec<Region>) -> Option<String> {
    let new = without_mark(new);
    let mixed = splice::swap(without_mark(old), new, find, |_, _| None);
    (mixed.trim_start() != new.trim_start()).then_some(mixed)
}

pub fn without_mark(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}
