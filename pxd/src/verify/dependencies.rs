//! The setup that px works out for itself when the recipe has none. Cargo and Go fetch for themselves.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use px_proto::{Context, ErrorKind, Result};
use serde_json::Value;

use super::{Recipe, disk, environment};
use crate::base::fs::remove_all;
use crate::workspace::Workspace;

const LOCKS: [(&str, &str); 5] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("package-lock.json", "npm"),
];
const TEST_GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];

pub struct Project<'a> {
    pub workspace: &'a Workspace,
    pub files: &'a BTreeSet<String>,
    pub recipe: &'a Recipe,
    pub manifests_changed: bool,
}

impl Project<'_> {
    /// The commands that install what is missing. Their helper is written to `scratch`.
    pub fn installs(&self, scratch: &Path) -> Result<Vec<String>> {
        let folders = disk::folders(self.files);
        let commands = self.recipe.to_string();
        // The root's package, and those in folders that the commands name.
        let named = |folder: &&&str| {
            folder.is_empty() || commands.split([' ', '=', ';']).any(|word| word.trim_matches(['.', '/']) == **folder)
        };
        let mut installs: Vec<String> = folders.iter().filter(named).filter_map(|folder| self.node(folder)).collect();
        installs.extend(self.python(scratch)?);
        Ok(installs)
    }

    /// False only if every command plainly belongs to another ecosystem.
    fn may_use(&self, own: &[&str]) -> bool {
        let known =
            ["cargo", "go", "python", "python3", "pytest", "uv", "poetry", "npm", "pnpm", "yarn", "node", "npx"];
        let foreign = |program: &str| known.contains(&program) && !own.contains(&program);
        let commands = self.recipe.commands.iter().flat_map(|command| command.split(['&', ';', '\n']));
        !commands.filter_map(|command| command.split_whitespace().next()).all(foreign)
    }

    fn node(&self, folder: &str) -> Option<String> {
        let (home, original) = (self.workspace.root().join(folder), self.workspace.repo().root().join(folder));
        let text = fs::read_to_string(home.join("package.json")).ok()?;
        let package: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
        let lists = ["dependencies", "devDependencies"].into_iter().filter_map(|list| package.get(list)?.as_object());
        let needs: Vec<&String> = lists.flat_map(|list| list.keys()).collect();
        let has_members = package.get("workspaces").is_some() || home.join("pnpm-workspace.yaml").exists();
        let modules = home.join("node_modules");
        let same = |name: &str| fs::read(home.join(name)).ok() == fs::read(original.join(name)).ok();
        let current = !self.manifests_changed
            && modules.exists()
            && needs.iter().all(|name| modules.join(name).exists())
            && same("package.json")
            && LOCKS.iter().all(|(lock, _)| !home.join(lock).exists() || same(lock));
        if current || (needs.is_empty() && !has_members) || !self.may_use(&["npm", "pnpm", "yarn", "node", "npx"]) {
            return None;
        }
        let install = match package_manager(|lock| home.join(lock).exists(), &package) {
            "pnpm" => "CI=1 pnpm install --no-frozen-lockfile",
            "yarn" => "YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install",
            "bun" => "bun install",
            _ => "npm install --no-save --no-audit --no-fund --prefer-offline",
        };
        Some(format!("cd {} && {install}", quoted(&format!("./{folder}"))))
    }

    fn python(&self, scratch: &Path) -> Result<Option<String>> {
        let (root, commands) = (self.workspace.root(), self.recipe.to_string());
        let self_serving = ["uv run", "tox", "nox", "hatch ", "poetry run"].iter().any(|tool| commands.contains(tool));
        if !is_python(root) || self_serving || !self.may_use(&["python", "python3", "pytest"]) {
            return Ok(None);
        }
        let mut needs = pyproject_needs(&fs::read_to_string(root.join("pyproject.toml")).unwrap_or_default());
        needs.extend(self.files.iter().filter(|file| is_requirements(file)).map(|file| format!("-r{file}")));
        // A pytest that is a program on PATH need not be a package too.
        needs.extend(commands.contains("-m pytest").then(|| "pytest".into()));
        let helper = scratch.join("px-install.py");
        remove_all(&helper)?;
        fs::write(&helper, include_str!("install.py"))
            .context(ErrorKind::Storage, "cannot write the install script")?;
        let venv = environment::venv_name(root).unwrap_or(".venv");
        let words = [&*helper.to_string_lossy(), venv]
            .into_iter()
            .chain(needs.iter().map(String::as_str))
            .map(quoted)
            .collect::<Vec<_>>();
        let python = if commands.contains("python3") { "python3" } else { "\"$(command -v python || echo python3)\"" };
        Ok((!needs.is_empty()).then(|| format!("{python} {}", words.join(" "))))
    }
}

pub fn package_manager(has: impl Fn(&str) -> bool, package: &Value) -> &'static str {
    let declared = package.get("packageManager").and_then(Value::as_str).unwrap_or_default();
    let by_name = LOCKS.iter().find(|(_, manager)| declared.starts_with(manager));
    by_name.or(LOCKS.iter().find(|(lock, _)| has(lock))).map_or("npm", |(_, manager)| manager)
}

pub fn is_python(root: &Path) -> bool {
    let names = ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "requirements-dev.txt"];
    names.iter().any(|name| root.join(name).exists())
}

/// A file whose change may call for other dependencies.
pub fn declares_dependencies(path: &str) -> bool {
    let name = disk::name(Path::new(path));
    ["package.json", "pyproject.toml", "setup.py", "setup.cfg"].contains(&name)
        || LOCKS.iter().any(|(lock, _)| *lock == name)
        || (path.contains("requirements") && name.ends_with(".txt"))
}

/// Where tools put what they fetch and build, which is no change even if nothing ignores it.
pub fn output_paths(files: &BTreeSet<String>) -> Vec<String> {
    let folders = disk::folders(files);
    let outputs = [("Cargo.toml", "target"), ("package.json", "node_modules")];
    let beside = outputs.iter().flat_map(|(manifest, output)| {
        files.iter().filter_map(move |file| Some(format!("{}{output}", file.strip_suffix(manifest)?)))
    });
    let all = beside.chain([".venv", "node_modules", ".pytest_cache"].map(String::from));
    all.filter(|path| !folders.contains(path.as_str()) && !files.contains(path)).collect()
}

fn is_requirements(path: &str) -> bool {
    let Some(stem) = path.strip_suffix(".txt").filter(|stem| stem.contains("requirements")) else { return false };
    stem.split(['-', '_', '.', '/']).all(|word| ["requirements", "base"].contains(&word) || TEST_GROUPS.contains(&word))
}

fn pyproject_needs(text: &str) -> Vec<String> {
    let document = toml::Value::Table(text.parse().unwrap_or_default());
    let at = |keys: &[&str]| keys.iter().try_fold(&document, |value, key| value.get(key));
    let mut lists = vec![at(&["project", "dependencies"])];
    let mut poetry = vec![at(&["tool", "poetry", "dependencies"]), at(&["tool", "poetry", "dev-dependencies"])];
    for group in TEST_GROUPS {
        lists.extend([at(&["project", "optional-dependencies", group]), at(&["dependency-groups", group])]);
        poetry.push(at(&["tool", "poetry", "group", group, "dependencies"]));
    }
    let listed =
        lists.into_iter().flatten().filter_map(toml::Value::as_array).flatten().filter_map(toml::Value::as_str);
    let named = poetry.into_iter().flatten().filter_map(toml::Value::as_table).flat_map(|table| table.keys());
    // An extra may name the project itself, which must never come from an index.
    let itself = at(&["project", "name"]).and_then(toml::Value::as_str).unwrap_or_default();
    let wanted = |need: &&str| *need != "python" && need.split('[').next() != Some(itself) && !need.starts_with('-');
    listed.chain(named.map(String::as_str)).filter(wanted).map(String::from).collect()
}

fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
