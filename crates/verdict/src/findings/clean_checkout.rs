//! What works in the tested tree, and would not in a clean checkout of the branch.

use std::collections::{BTreeMap, BTreeSet};

use px_proto::{Finding, FindingKind};

use super::MOST_OF_A_KIND;
use super::matches::finding;
use crate::diff::{Diff, File};
use crate::roles::Role;
use crate::tree::Tree;
use px_base::text::one_line;
use px_ecosystems::source::{self, file_name};
use px_ecosystems::{Imports, Package, StaleLock};

/// Each of these costs a search of the whole tree, so a sweeping change has only its first ones checked.
const MOST_SEARCHES: usize = 50;

pub fn find(diff: &Diff, tree: Tree) -> Vec<Finding> {
    let changed: BTreeMap<&str, &File> = diff.files.iter().map(|file| (file.path.as_str(), file)).collect();
    let mut files = tree.files.clone();
    for file in &diff.files {
        if file.is_deleted() {
            files.remove(&file.path);
        } else {
            files.insert(file.path.clone());
        }
    }
    let read = |path: &str| match changed.get(path) {
        Some(file) => Some(file.new.outline.text.clone().into_bytes()),
        None => (tree.read)(path).map(String::into_bytes),
    };
    let root = Package::of_files(&files, &read);
    let is_changed = |path: &str| changed.contains_key(path);
    [stale_locks(diff, root, &is_changed), edited_generated_files(diff, tree), undeclared_imports(diff, tree, root)]
        .concat()
}

fn stale_locks(diff: &Diff, root: Package, is_changed: &dyn Fn(&str) -> bool) -> Vec<Finding> {
    let manifests = diff.with_role(Role::Dependencies).filter(|file| file.new.exists).take(MOST_SEARCHES);
    let stale = manifests.filter_map(|manifest| {
        let old_text = &manifest.old.outline.text;
        let StaleLock { path, command } = px_ecosystems::stale_lock(root, &manifest.path, old_text, is_changed)?;
        let message = format!("this lock file has not kept up with {}; `{command}` updates it", manifest.path);
        Some(Finding { kind: FindingKind::StaleLock, path, line: None, message })
    });
    stale.collect()
}

/// Finds the generated files that changed although nothing did that they could have been made from.
fn edited_generated_files(diff: &Diff, tree: Tree) -> Vec<Finding> {
    let may_be_generated = |file: &&File| matches!(file.role, Role::Code | Role::Test) && file.new.exists;
    let (generated, others): (Vec<&File>, Vec<&File>) =
        diff.files.iter().partition(|file| source::generated_header(&file.old.outline.text).is_some());
    let edited = generated.into_iter().filter(may_be_generated).take(MOST_SEARCHES);
    let message =
        "this file is generated, and nothing that it is made from changed, so the next build may undo the edit";
    let by_hand = edited.filter(|file| !has_changed_input(file, &others, tree));
    by_hand
        .map(|file| finding(FindingKind::EditedGenerated, file, file.new.changed.first().copied(), message))
        .collect()
}

/// An input is a file that the header names, one with the same stem, or any data or schema. If the header names no
/// file, it may also be source in the same folder.
fn has_changed_input(generated: &File, changed: &[&File], tree: Tree) -> bool {
    let header = source::generated_header(&generated.old.outline.text).unwrap_or_default();
    let words = header.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
    let named: BTreeSet<&str> = words.map(|word| word.trim_matches('.')).filter(|word| word.contains('.')).collect();
    let names_a_file = tree.files.iter().any(|path| *path != generated.path && named.contains(file_name(path)));
    changed.iter().any(|file| {
        let is_data = file.role == Role::Code && file.new.outline.language.is_none();
        let is_beside = file.role == Role::Code && file.folder() == generated.folder();
        named.contains(file_name(&file.path))
            || (file.role == Role::Code && file.stem() == generated.stem())
            || is_data
            || (is_beside && !names_a_file)
    })
}

/// Finds the first import of each package that the project does not declare, and did not import before.
fn undeclared_imports(diff: &Diff, tree: Tree, root: Package) -> Vec<Finding> {
    let mut seen = BTreeSet::new();
    let mut found = Vec::new();
    for file in diff.files.iter().filter(|file| matches!(file.role, Role::Code | Role::Test)) {
        let outline = &file.new.outline;
        let Some(imports) = outline.language.and_then(Imports::of) else { continue };
        for import in (imports.packages)(outline) {
            let line = outline.line_at(import.offset);
            let has_room = seen.len() < MOST_SEARCHES && found.len() < MOST_OF_A_KIND;
            if !has_room || !file.new.changed.contains(&line) || !seen.insert(import.package.clone()) {
                continue;
            }
            if !(imports.is_provided)(root.at(file.folder()), &import.package)
                && !was_imported(&import.package, imports, tree)
            {
                let message =
                    format!("`{}` is imported, but the project does not declare it", one_line(&import.package, 80));
                found.push(finding(FindingKind::UndeclaredImport, file, line, message));
            }
        }
    }
    found
}

fn was_imported(package: &str, imports: &Imports, tree: Tree) -> bool {
    let is_same_language =
        |path: &str| source::language(path).and_then(Imports::of).is_some_and(|it| std::ptr::eq(it, imports));
    let mut mentioning = tree.texts(is_same_language).filter(|(_, text)| text.contains(package));
    mentioning
        .any(|(path, text)| (imports.packages)(&source::outline(path, text)).iter().any(|it| it.package == package))
}
