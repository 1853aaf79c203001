//! A verify command from evidence of tests. None is better than one that exits 0 by accident.

use std::path::Path;

use px_proto::Result;

use super::{dependencies, environment, recipe};
use crate::base::env::Env;
use crate::verdict::is_test;
use crate::workspace::{CommitId, Repo};

/// How many files are read in search of one that holds a test.
const MOST_READS: usize = 300;

pub fn commands(repo: &Repo, start: &CommitId, env: &Env) -> Result<Vec<String>> {
    let read = |path: &str| repo.read(start, path).ok().flatten().map(|bytes| String::from_utf8_lossy(&bytes).into());
    let tree = Tree { files: repo.files(start)?, read: &read };
    let found = [tree.cargo(), tree.python(env, repo.root()), tree.node(), tree.go()];
    let commands: Vec<String> = found.into_iter().flatten().collect();
    if commands.is_empty() {
        tree.make().map(|command| vec![command]).ok_or_else(recipe::not_found)
    } else {
        Ok(commands)
    }
}

struct Tree<'a> {
    files: Vec<String>,
    read: &'a dyn Fn(&str) -> Option<String>,
}

impl Tree<'_> {
    fn has(&self, path: &str) -> bool {
        self.files.iter().any(|file| file == path)
    }

    fn text(&self, path: &str) -> String {
        self.has(path).then(|| (self.read)(path)).flatten().unwrap_or_default()
    }

    /// The texts of the wanted files, those with a test's name first.
    fn sources(&self, wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = String> {
        let mut paths: Vec<&String> = self.files.iter().filter(|path| wanted(path)).collect();
        paths.sort_by_key(|path| !is_test(path));
        paths.into_iter().take(MOST_READS).filter_map(|path| (self.read)(path))
    }

    fn cargo(&self) -> Option<String> {
        let marks = ["#[test]", "::test]", "::test(", "#[rstest", "#[test_case", "/// ```", "//! ```"];
        let holds_test = |text: String| marks.iter().any(|mark| text.contains(mark));
        let tested = self.has("Cargo.toml") && self.sources(|path| path.ends_with(".rs")).any(holds_test);
        let all = self.text("Cargo.toml").contains("[workspace");
        tested.then(|| if all { "cargo test --workspace" } else { "cargo test" }.into())
    }

    fn python(&self, env: &Env, checkout: &Path) -> Option<String> {
        let named = |path: &str| {
            let name = path.rsplit('/').next().unwrap_or(path);
            let data = path.split('/').any(|part| ["fixtures", "testdata", "vendor", "node_modules"].contains(&part));
            !data && name.ends_with(".py") && (name.starts_with("test") || name.ends_with("_test.py"))
        };
        let test = self.sources(named).find(|text| text.contains("def test"))?;
        let settings =
            ["pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "requirements.txt", "requirements-dev.txt"];
        let other_language = ["Cargo.toml", "package.json", "go.mod"].iter().any(|manifest| self.has(manifest));
        let configured = self.has("pytest.ini") || self.has("conftest.py");
        if other_language && !configured && !settings.iter().any(|file| self.has(file)) {
            return None;
        }
        let has_venv = environment::venv_name(checkout).is_some();
        let python = if has_venv || env.which("python").is_some() { "python" } else { "python3" };
        let wants_pytest = configured || settings.iter().any(|file| self.text(file).contains("pytest"));
        if !wants_pytest && test.contains("TestCase") && !test.contains("pytest") {
            return Some(self.unittest(python, named));
        }
        // A pytest from pipx or the like is on PATH without being importable.
        let beside = |tool| env.which(tool).and_then(|path| path.parent().map(Path::to_owned));
        let apart = !has_venv && !wants_pytest && beside("pytest").is_some() && beside("pytest") != beside(python);
        Some(if apart { "PYTHONPATH=\"$PYTHONPATH:.\" pytest".into() } else { format!("{python} -m pytest") })
    }

    fn unittest(&self, python: &str, named: impl Fn(&str) -> bool) -> String {
        let folder = self.files.iter().find(|path| named(path)).and_then(|path| path.split_once('/'));
        match folder.map(|(folder, _)| folder) {
            _ if self.has("manage.py") => format!("{python} manage.py test"),
            // Discovery enters only packages.
            Some(folder @ ("test" | "tests")) if !self.has(&format!("{folder}/__init__.py")) => {
                format!("{python} -m unittest discover -s {folder}")
            }
            _ => format!("{python} -m unittest discover"),
        }
    }

    fn node(&self) -> Option<String> {
        let text = self.text("package.json");
        let package: serde_json::Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
        let script = package.get("scripts")?.get("test")?.as_str()?;
        let manager = dependencies::package_manager(|lock| self.has(lock), &package);
        does_something(script).then(|| format!("{manager} {}", if manager == "bun" { "run test" } else { "test" }))
    }

    fn go(&self) -> Option<String> {
        (self.has("go.mod") && self.files.iter().any(|path| path.ends_with("_test.go"))).then(|| "go test ./...".into())
    }

    fn make(&self) -> Option<String> {
        let text = self.text(["GNUmakefile", "makefile", "Makefile"].into_iter().find(|name| self.has(name))?);
        let target = ["test", "check", "tests"].into_iter().find(|target| has_real_target(&text, target))?;
        Some(format!("make {target}"))
    }
}

fn has_real_target(makefile: &str, target: &str) -> bool {
    let lines: Vec<&str> = makefile.lines().collect();
    lines.iter().enumerate().any(|(at, line)| {
        let Some((targets, rest)) = line.split_once(':').filter(|_| !line.starts_with(['\t', '#'])) else {
            return false;
        };
        let rest = rest.split('#').next().unwrap_or_default().trim_start_matches(':');
        let (needs, inline) = rest.split_once(';').unwrap_or((rest, ""));
        let mut recipe = lines[at + 1..].iter().take_while(|line| line.starts_with('\t')).chain([&inline]);
        targets.split_whitespace().any(|name| name == target)
            && !targets.contains('=')
            && !needs.contains('=')
            && (!needs.trim().is_empty() || recipe.any(|line| does_something(line)))
    })
}

fn does_something(script: &str) -> bool {
    let mut programs = script.split(['&', ';', '|']).filter_map(|command| command.split_whitespace().next());
    programs.any(|program| {
        !["echo", "exit", "true", "false", ":", "#", ""].contains(&program.trim_start_matches(['@', '-']))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inferred(files: &[(&str, &str)]) -> Vec<String> {
        let read = |path: &str| files.iter().find(|file| file.0 == path).map(|file| file.1.to_owned());
        let tree = Tree { files: files.iter().map(|file| file.0.into()).collect(), read: &read };
        let python = tree.python(&Env::default(), Path::new("/nonexistent"));
        [tree.cargo(), python, tree.node(), tree.go(), tree.make()].into_iter().flatten().collect()
    }

    #[test]
    fn evidence_of_tests_gives_a_command() {
        assert_eq!(inferred(&[("Cargo.toml", "[workspace]"), ("a/lib.rs", "#[test]")]), ["cargo test --workspace"]);
        assert_eq!(inferred(&[("test_a.py", "def test_a(): ...")]), ["python3 -m pytest"]);
        let case = ("tests/test_a.py", "class A(TestCase):\n def test_a(self): ...");
        assert_eq!(inferred(&[case]), ["python3 -m unittest discover -s tests"]);
        assert_eq!(inferred(&[("package.json", r#"{"scripts":{"test":"jest"}}"#), ("yarn.lock", "")]), ["yarn test"]);
        assert_eq!(inferred(&[("go.mod", ""), ("a_test.go", "")]), ["go test ./..."]);
        assert_eq!(inferred(&[("Makefile", "check:\n\t@./run")]), ["make check"]);
    }

    #[test]
    fn placeholders_give_none() {
        let files = [
            ("package.json", r#"{"scripts":{"test":"echo \"Error: no test specified\" && exit 1"}}"#),
            ("Makefile", ".PHONY: test\ncheck := 1\ntest:\n\t@echo none\nall:\n\tcc a.c"),
            ("Cargo.toml", "[package]"),
            ("src/main.rs", "fn main() {}"),
            ("go.mod", ""),
            ("pyproject.toml", "[project]"),
        ];
        assert_eq!(inferred(&files), [""; 0]);
    }
}
