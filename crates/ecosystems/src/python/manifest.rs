//! What `pyproject.toml` says about installing.

use std::collections::BTreeSet;

use toml::Value;

use super::lock::LOCKING;
use crate::Package;
use crate::source::{file_name, is_test};
use px_base::text::{Pattern, pattern};

/// The files that make a folder a Python project.
pub const MANIFESTS: [&str; 6] =
    ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "requirements-dev.txt", "tox.ini"];
/// The files that make a folder a package which pip can install.
pub const PACKAGING: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
pub const EXTRAS: &str = "project.optional-dependencies";
const TEST_GROUPS: [&str; 3] = ["test", "tests", "testing"];
pub const DEV_GROUPS: [&str; 1] = ["dev"];

pub fn declares_dependencies(path: &str) -> bool {
    let name = file_name(path);
    let lists_requirements = path.contains("requirements") && (name.ends_with(".txt") || name.ends_with(".in"));
    lists_requirements
        || MANIFESTS.contains(&name)
        || name == "Pipfile"
        || LOCKING.locks.iter().any(|(lock, _)| *lock == name)
}

pub struct Manifest<'a> {
    pub package: Package<'a>,
    document: Value,
}

/// The tool that knows where the project's dependencies come from.
#[derive(PartialEq)]
pub enum Installer {
    Uv,
    Poetry,
    Pip,
}

impl<'a> Manifest<'a> {
    /// A missing or broken file reads as an empty one.
    pub fn read(package: Package<'a>) -> Self {
        Self { package, document: Value::Table(package.text("pyproject.toml").parse().unwrap_or_default()) }
    }

    /// `path` is keys with dots between them.
    pub fn get(&self, path: &str) -> Option<&Value> {
        path.split('.').try_fold(&self.document, |value, key| value.get(key))
    }

    pub fn installer(&self) -> Installer {
        let any = |table: &str, keys: &[&str]| keys.iter().any(|key| self.get(&format!("{table}.{key}")).is_some());
        if self.package.has("uv.lock") {
            Installer::Uv
        } else if self.package.has("poetry.lock") || any("tool.poetry", &["dependencies", "dev-dependencies", "group"])
        {
            Installer::Poetry
        } else if any("tool.uv", &["sources", "workspace", "index", "index-url", "dev-dependencies", "default-groups"])
        {
            Installer::Uv
        } else {
            Installer::Pip
        }
    }

    /// The uv workspace that this package lies in, unless it has a lock file of its own.
    pub fn workspace(&self) -> Option<Self> {
        let mut above = self.package.lineage().skip(1).map(Self::read);
        above
            .find(|top| top.get("tool.uv.workspace").is_some())
            .filter(|_| !self.package.has_any(&["uv.lock", "poetry.lock"]))
    }

    /// Those of `names` that the table at `path` has.
    pub fn present<'n>(&self, path: &str, names: &[&'n str]) -> Vec<&'n str> {
        names.iter().copied().filter(|name| self.get(&format!("{path}.{name}")).is_some()).collect()
    }

    /// The names under which test tools may be listed: the usual ones, or else the first group or extra with pytest.
    pub fn test_groups(&self) -> Vec<&str> {
        let tables = ["dependency-groups", EXTRAS, "tool.poetry.group"].map(|path| self.get(path)?.as_table());
        let groups = tables.into_iter().flatten().flatten();
        let with_pytest: Vec<&str> =
            groups.filter(|(_, needs)| needs.to_string().contains("pytest")).map(|(name, _)| name.as_str()).collect();
        let is_usual = |name: &&str| TEST_GROUPS.contains(name) || DEV_GROUPS.contains(name);
        let other = with_pytest.first().filter(|_| !with_pytest.iter().any(is_usual));
        TEST_GROUPS.iter().chain(other).copied().collect()
    }

    /// What `setup.py` needs in order to run.
    pub fn build_needs(&self) -> Vec<String> {
        [self.expand(vec!["build-system.requires".into()]), vec!["setuptools".into()]].concat()
    }

    /// What `setup.py` lists under `tests_require`, which pip no longer reads.
    pub fn tests_require(&self) -> Vec<String> {
        static LIST: Pattern = pattern!(r#"tests_require\s*=\s*\[((?:\s*['"][^'"]*['"]\s*,?)*)"#);
        let text = self.package.text("setup.py");
        let list = LIST.captures(&text).map_or("", |found| found.extract::<1>().1[0]);
        list.split(['\'', '"']).skip(1).step_by(2).filter(|need| !need.starts_with('-')).map(String::from).collect()
    }

    pub fn name(&self) -> Option<String> {
        static NAME: Pattern = pattern!(r#"(?m)(?:^|[\s(,])name\s*=\s*['"]?([\w.-]+)['"]?\s*(?:[,)]|$)"#);
        let declared = self.get("project.name").or(self.get("tool.poetry.name")).and_then(Value::as_str);
        let legacy =
            || Some(normalised(&NAME.captures(&(self.package.text("setup.cfg") + &self.package.text("setup.py")))?[1]));
        declared.map(normalised).or_else(legacy)
    }

    pub fn is_installable(&self) -> bool {
        self.package.has("setup.py") || self.get("build-system").is_some()
    }

    /// Whether its tests use what only an install makes: its metadata, its programs or its plugins.
    pub fn uses_its_install(&self) -> bool {
        static READS_METADATA: Pattern =
            pattern!(r"importlib[._]metadata|importlib import metadata|pkg_resources|version_option\(");
        static ASKS_VERSION: Pattern = pattern!(r"__version__|--version");
        static HAS_PROGRAMS: Pattern = pattern!(r"console_scripts|(?m)^\[(?:project|tool\.[a-z]+)\.scripts\]");
        static STARTS_PROGRAMS: Pattern = pattern!(r"subprocess|script_runner|pexpect|os\.system");
        let settings = PACKAGING.map(|file| self.package.text(file)).join("\n");
        let sources = |wanted: fn(&str) -> bool| self.package.texts(move |path| path.ends_with(".py") && wanted(path));
        let tests_have = |sign: &Pattern| sources(is_test).any(|text| sign.is_match(&text));
        let code_reads_metadata = || sources(|path| !is_test(path)).any(|text| READS_METADATA.is_match(&text));
        settings.contains("pytest11")
            || tests_have(&READS_METADATA)
            || (HAS_PROGRAMS.is_match(&settings) && tests_have(&STARTS_PROGRAMS))
            || (tests_have(&ASKS_VERSION) && code_reads_metadata())
    }

    /// Whether `setup.py` compiles an extension.
    pub fn has_ext_modules(&self) -> bool {
        let is_compiled = |path: &str| [".c", ".cc", ".cpp", ".pyx"].iter().any(|kind| path.ends_with(kind));
        self.package.text("setup.py").contains("ext_modules") && self.package.paths().any(is_compiled)
    }

    /// Whether installing it compiles an extension in any way.
    pub fn compiles(&self) -> bool {
        const BUILDERS: [&str; 7] = [
            "maturin",
            "setuptools-rust",
            "scikit-build",
            "scikit-build-core",
            "meson-python",
            "cython",
            "hatch-cython",
        ];
        self.build_needs().iter().any(|need| BUILDERS.contains(&normalised(need).as_str()))
            || self.get("tool.setuptools.ext-modules").is_some()
            || self.has_ext_modules()
    }

    pub fn dependencies(&self) -> Vec<String> {
        self.expand(vec!["project.dependencies".into()])
    }

    /// The requirements in the extras and groups of these names.
    pub fn groups(&self, names: &[&str]) -> Vec<String> {
        let lists = names.iter().flat_map(|name| [extra(name), format!("dependency-groups.{name}")]);
        self.expand(lists.collect())
    }

    /// Follows `include-group`, and extras that name the project itself, which must never come from an index.
    fn expand(&self, mut lists: Vec<String>) -> Vec<String> {
        let (mut seen, mut needs, itself) = (BTreeSet::new(), Vec::new(), self.name());
        while let Some(list) = lists.pop() {
            let items = self.get(&list).and_then(Value::as_array).filter(|_| seen.insert(list.clone()));
            for item in items.into_iter().flatten() {
                lists.extend(
                    item.get("include-group").and_then(Value::as_str).map(|group| format!("dependency-groups.{group}")),
                );
                let Some(need) = item.as_str().map(str::trim).filter(|need| !need.starts_with('-')) else { continue };
                if itself == Some(normalised(need)) {
                    lists.extend(
                        need.split(['[', ']']).nth(1).into_iter().flat_map(|names| names.split(',')).map(extra),
                    );
                } else {
                    needs.push(need.to_owned());
                }
            }
        }
        needs
    }
}

fn extra(name: &str) -> String {
    format!("{EXTRAS}.{}", name.trim())
}

/// The name that a requirement starts with, as an index compares it.
pub fn normalised(requirement: &str) -> String {
    let name = requirement.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c)).next().unwrap_or_default();
    name.to_lowercase().replace(['.', '_'], "-")
}
