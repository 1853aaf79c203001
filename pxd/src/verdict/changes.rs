//! What a diff did to the tests, and how to put the baseline's tests on the new code.

use std::collections::{BTreeMap, BTreeSet};

use super::bodies::{self, Body, is_import, is_trivial};
use super::files::{self, Harness, RECIPE_FILE, file_name};
use super::{Run, inline, manifest, names};

/// One changed file. A side on which it does not exist is None; one that is not text is empty.
#[derive(Debug, Clone)]
pub struct Edit {
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Debug, Default)]
pub struct TestChanges {
    /// Every file in which tests or their configuration changed.
    pub paths: Vec<String>,
    /// Files to take whole from the baseline, or to remove if it lacks them.
    pub restore: Vec<String>,
    /// Files that mix new code with the baseline's tests or settings.
    pub spliced: BTreeMap<String, String>,
    /// Edits that the tests saw and that the branch cannot carry.
    pub off_the_branch: Vec<String>,
    /// Names of test functions that the baseline lacks.
    pub(super) added: BTreeSet<String>,
    /// Those whose old body is nowhere to be found.
    pub(super) rewritten: BTreeSet<String>,
    /// Those that no longer check anything.
    pub(super) gutted: BTreeSet<String>,
    /// The old tests differ only in where they are and where they import the same names from.
    pub(super) only_moved: bool,
    /// All the old test code and data is still there, and only code was added to it.
    pub(super) only_grown: bool,
    /// Fewer lines of tests and test scripts are left than there were.
    pub(super) shrunk: bool,
    /// px's own settings changed, which no rerun can vouch for.
    pub(super) recipe: bool,
}

impl TestChanges {
    /// Whether [`Self::new`] reads this file's text. For any other, it is enough to know that it changed.
    pub fn reads(path: &str, harness: &Harness) -> bool {
        has_inline_tests(path)
            || is_document(path)
            || manifest::is_manifest(file_name(path))
            || files::is_test(path)
            || harness.contains(path)
    }

    pub fn new(edits: &[Edit], harness: &Harness, baseline: &Run) -> Self {
        let tests = baseline.tests();
        let ran: BTreeSet<&str> = tests.keys().map(|name| names::function(name)).collect();
        let mut changes = Self::default();
        let (mut old_code, mut new_code) = (Vec::new(), Vec::new());
        // Settings, scripts or data changed, whose effect cannot be told from their lines.
        let mut beyond_code = false;
        for edit @ Edit { path, before, after } in edits {
            let (old, new) = (before.as_deref().unwrap_or_default(), after.as_deref().unwrap_or_default());
            if path == RECIPE_FILE {
                changes.recipe = true;
            } else if files::is_configuration(path, before.is_none()) {
                beyond_code = true;
                changes.restore.push(path.clone());
            } else if files::is_test(path) || harness.contains(path) {
                beyond_code |= !files::is_test(path) || (before.is_some() && after.is_some() && !is_source(path));
                changes.restore.push(path.clone());
                old_code.push(old.to_owned());
                new_code.push(new.to_owned());
            } else if manifest::is_manifest(file_name(path)) && after.is_some() {
                let mixed =
                    manifest::with_old_settings(file_name(path), before.as_deref(), new, &harness.package_scripts);
                beyond_code |= mixed.is_some();
                changes.spliced.extend(mixed.map(|text| (path.clone(), text)));
            } else if has_inline_tests(path) {
                old_code.push(inline::test_code(path, old, &ran));
                new_code.push(inline::test_code(path, new, &ran));
                let ancestor = before.as_deref().or_else(|| moved_from(edit, edits, &ran)).unwrap_or_default();
                let mixed = after.as_ref().and_then(|new| inline::splice(path, ancestor, new, &ran));
                changes.spliced.extend(mixed.map(|text| (path.clone(), text)));
            } else if is_document(path) && inline::examples_changed(old, new) {
                changes.restore.push(path.clone());
            }
        }
        changes.paths = changes.restore.iter().chain(changes.spliced.keys()).cloned().collect();
        changes.paths.extend(changes.recipe.then(|| RECIPE_FILE.into()));
        changes.paths.sort();
        changes.compare(&old_code.join("\n"), &new_code.join("\n"));
        changes.only_moved &= !beyond_code;
        changes.only_grown &= !beyond_code;
        changes
    }

    pub fn with_edits_off_the_branch(mut self, paths: Vec<String>) -> Self {
        self.paths.extend(paths.iter().cloned());
        Self { off_the_branch: paths, ..self }
    }

    pub fn need_a_rerun(&self) -> bool {
        !self.restore.is_empty() || !self.spliced.is_empty()
    }

    fn compare(&mut self, old_code: &str, new_code: &str) {
        let (old, new) = (bodies::bodies(old_code), bodies::bodies(new_code));
        let (old_by_name, new_by_name) = (by_name(&old), by_name(&new));
        for body in &old {
            let namesakes = new_by_name.get(body.name).map_or(&[][..], Vec::as_slice);
            if !namesakes.iter().any(|now| body.same(now)) {
                self.rewritten.insert(body.name.into());
                if !namesakes.is_empty() && namesakes.iter().all(|now| body.gutted(now)) {
                    self.gutted.insert(body.name.into());
                }
            }
        }
        let added: Vec<&Body> =
            new.iter().filter(|body| body.is_test && !old_by_name.contains_key(body.name)).collect();
        self.added = added.iter().map(|body| body.name.into()).collect();

        let (old_lines, new_lines) = (substance(old_code), substance(new_code));
        self.shrunk = new_lines.len() < old_lines.len();
        let (old_lines, new_lines) = (BTreeSet::from_iter(old_lines), BTreeSet::from_iter(new_lines));
        let of_new_tests: BTreeSet<&str> =
            added.iter().flat_map(|body| body.lines.iter().copied().chain([body.head])).collect();
        self.only_grown = self.rewritten.is_empty() && old_lines.is_subset(&new_lines);
        self.only_moved = self.only_grown
            && new_lines.difference(&old_lines).all(|line| of_new_tests.contains(line))
            && imported(old_code).is_subset(&imported(new_code))
            && new_code.matches(" as ").count() <= old_code.matches(" as ").count();
    }
}

/// The deleted file whose inline tests the new file `edit` took over.
fn moved_from<'a>(edit: &Edit, edits: &'a [Edit], ran: &BTreeSet<&str>) -> Option<&'a str> {
    let tests = |path: &str, text: &str| -> BTreeSet<String> {
        let code = inline::test_code(path, text, ran);
        bodies::bodies(&code).iter().filter(|body| body.is_test).map(|body| body.name.into()).collect()
    };
    let taken = tests(&edit.path, edit.after.as_deref()?);
    let deleted = edits.iter().filter(|other| other.after.is_none() && has_inline_tests(&other.path));
    deleted.filter(|other| !files::is_test(&other.path)).find_map(|other| {
        let text = other.before.as_deref()?;
        let had = tests(&other.path, text);
        let same_tests = !had.is_empty() && had.is_subset(&taken);
        (same_tests || (had.is_empty() && file_name(&other.path) == file_name(&edit.path))).then_some(text)
    })
}

fn by_name<'a>(bodies: &'a [Body<'a>]) -> BTreeMap<&'a str, Vec<&'a Body<'a>>> {
    let mut named = BTreeMap::<_, Vec<_>>::new();
    for body in bodies {
        named.entry(body.name).or_default().push(body);
    }
    named
}

fn substance(code: &str) -> Vec<&str> {
    let structure = |line: &str| line.starts_with("mod ") || is_import(line) || is_trivial(line);
    code.lines().map(str::trim).filter(|line| !structure(line)).collect()
}

fn imported(code: &str) -> BTreeSet<&str> {
    let imports = code.lines().map(str::trim).filter(|line| is_import(line));
    let words = imports.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'));
    words.filter(|word| !["", "super", "crate", "import", "from", "use"].contains(word)).collect()
}

fn has_inline_tests(path: &str) -> bool {
    path.ends_with(".rs") || path.ends_with(".py")
}

fn is_source(path: &str) -> bool {
    let extension = path.rsplit('.').next().unwrap_or_default();
    ["py", "rs", "go", "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "java", "kt", "rb"].contains(&extension)
}

fn is_document(path: &str) -> bool {
    [".md", ".rst", ".txt"].iter().any(|extension| path.ends_with(extension))
}
