//! The install scripts, run for real on packages that need no registry.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use crate::symptoms::install_hint;
use crate::{Ecosystem, Package, Setup, node, python};
use px_base::env::Env;

/// Runs `before`, the install and `check` among `files`. The check must pass. Returns the install's hint, if it failed.
fn installed(ecosystem: &Ecosystem, files: &[(&str, &str)], before: &str, check: &str) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    for (path, text) in files {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), text).unwrap();
    }
    let names: BTreeSet<String> = files.iter().map(|(path, _)| path.to_string()).collect();
    let read = |path: &str| fs::read(root.join(path)).ok();
    let env = Env::inherited().retaining(|name, _| name != "VIRTUAL_ENV");
    let env = env.with("PIP_NO_INDEX", "1").with("PIP_FIND_LINKS", ".").with("npm_config_offline", "true");
    let package = Package { folder: "", files: &names, read: &read, env: &env, checkout: root };
    let commands = "python3 -m pytest; npm test";
    let setup = Setup { package, worktree: root, commands, manifests_changed: false, offline: false };
    let run = |script: &str| {
        let mut shell = Command::new("bash");
        shell.args(["-c", &format!("exec 2>&1; {script}")]).current_dir(root).env_clear().envs(env.iter());
        let done = shell.output().unwrap();
        (done.status.success(), String::from_utf8_lossy(&done.stdout).into_owned())
    };
    run(before);
    let (succeeded, output) = run(&(ecosystem.install)(&setup).unwrap());
    assert!(run(check).0, "{output}");
    (!succeeded).then(|| install_hint(&output).unwrap_or(output))
}

#[test]
fn npm_keeps_and_builds_the_other_packages_when_one_does_not_build() {
    let files = [
        ("package.json", r#"{"dependencies": {"good": "file:good"}, "devDependencies": {"bad": "file:bad"}}"#),
        ("good/package.json", r#"{"name": "good", "version": "1.0.0", "scripts": {"prepare": "touch index.js"}}"#),
        ("bad/package.json", r#"{"name": "bad", "version": "1.0.0", "scripts": {"install": "false"}}"#),
    ];
    assert!(installed(&node::NODE, &files, "", r#"node -e 'require("good")'"#).is_some());
}

#[test]
fn a_script_for_git_hooks_that_cannot_work_in_a_worktree_fails_no_install() {
    let manifest =
        r#"{"dependencies": {"good": "file:good"}, "scripts": {"prepare": "cp lint .git/hooks/pre-commit"}}"#;
    let good = ("good/package.json", r#"{"name": "good", "version": "1.0.0"}"#);
    let files = [("package.json", manifest), good, ("good/index.js", "")];
    assert_eq!(installed(&node::NODE, &files, "", r#"node -e 'require("good")'"#), None);
}

#[test]
fn pip_installs_the_rest_when_one_package_is_not_to_be_had() {
    let files = [
        ("requirements.txt", "absent-tool\ngood\n"),
        ("wheel/good.py", ""),
        ("wheel/good-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: good\nVersion: 1\n"),
        ("wheel/good-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("wheel/good-1.dist-info/RECORD", ""),
    ];
    let build = "cd wheel && python3 -m zipfile -c ../good-1-py3-none-any.whl *";
    let hint = installed(&python::PYTHON, &files, build, ".venv/bin/python -c 'import good'").unwrap();
    assert!(hint.contains("has no absent-tool"), "{hint}");
}

#[test]
fn too_old_a_python_is_a_failure_only_if_the_tests_do_not_load() {
    let manifest = ("pyproject.toml", "[project]\nname = 'calc'\nrequires-python = '>=3.99'\n");
    let with_test = |test| installed(&python::PYTHON, &[manifest, ("test_a.py", test)], "", "true");
    assert_eq!(with_test("def test_a(): pass"), None);
    assert!(with_test("def test_a() => pass").unwrap().starts_with("this needs Python >=3.99, and px found 3."));
}

#[test]
fn a_pinned_package_that_needs_a_newer_python_says_so() {
    let page = r#"<a href="new-2-py3-none-any.whl" data-requires-python="&gt;=3.99">new</a>"#;
    let files = [("requirements.txt", "--find-links index.html\nnew==2\n"), ("index.html", page)];
    let hint = installed(&python::PYTHON, &files, "", "true").unwrap();
    assert!(hint.starts_with("this needs Python >=3.99 for new 2, and px found 3."), "{hint}");
}
