//! Projects with real dependencies. These tests need the package registries, so they run only with `--ignored`.

use super::*;

async fn passes(project: &Project, change: &str, changed: &[&str]) {
    let session = project.session(None);
    let baseline = session.start().await.unwrap();
    let judgement = session.judge(&baseline, change).await;
    assert_eq!((judgement.verdict, judgement.tests.fixed.len()), (Verdict::Passed, 1), "{}", judgement.feedback);
    let changes = session.workspace.changes(&baseline.tree, &judgement.tree).unwrap();
    assert_eq!(changes.iter().map(|change| &change.path).collect::<Vec<_>>(), changed);
}

#[tokio::test]
#[ignore = "needs PyPI"]
async fn a_python_package_gets_its_dependencies_and_a_new_one() {
    let manifest = "[build-system]\nrequires = ['setuptools']\n[project]\nname = 'shop'\nversion = '1'\ndependencies = ['roman']\n";
    let project = Project::new(&[
        ("pyproject.toml", manifest),
        ("src/shop/__init__.py", "import roman\nNAME = 'item'\n"),
        ("tests/test_shop.py", "import shop\n\ndef test_name():\n    assert shop.NAME == 'items'\n"),
    ]);
    let change = r#"sub pyproject.toml "'roman'" "'roman', 'inflection'"
        echo 'import inflection; NAME = inflection.pluralize(NAME)' >> src/shop/__init__.py"#;
    passes(&project, change, &["pyproject.toml", "src/shop/__init__.py"]).await;
    project.sh("python3 -m venv .venv; .venv/bin/pip install -q pytest -e .");
    passes(&project, change, &["pyproject.toml", "src/shop/__init__.py"]).await;
}

#[tokio::test]
#[ignore = "needs the npm registry"]
async fn a_jest_project_gets_its_dependencies_and_a_new_one() {
    let project = Project::new(&[
        ("package.json", r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "29"}}"#),
        ("a.js", "module.exports = 1;\n"),
        ("a.test.js", "test('a second', () => {\n  expect(require('./a')).toBe(1000);\n});\n"),
    ]);
    let change = r#"sub package.json '"29"' '"29", "pretty-ms": "7"'; sub a.js 1 '1000; require("pretty-ms")'"#;
    passes(&project, change, &["a.js", "package.json"]).await;
}

#[tokio::test]
#[ignore = "needs crates.io"]
async fn a_crate_gets_a_new_dependency_and_its_build_is_reused() {
    let project = Project::new(&[
        ("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'\n[dependencies]\nitoa = '1'\n"),
        ("src/lib.rs", "pub const N: u8 = 1;\n\n#[test]\nfn two() {\n    assert_eq!(N, 2);\n}\n"),
    ]);
    let change = "echo \"cfg-if = '1'\" >> Cargo.toml; sub src/lib.rs '= 1' '= 2'";
    passes(&project, change, &["Cargo.toml", "src/lib.rs"]).await;
    let next = project.session(None);
    next.start().await.unwrap();
    let build = next.sh("cargo test --no-run 2>&1");
    assert!(build.contains("Compiling shop") && !build.contains("Compiling itoa"), "{build}");
}

#[tokio::test]
#[ignore = "needs PyPI"]
async fn a_python_extension_is_compiled_from_the_changed_sources() {
    let manifest = "[build-system]\nrequires = ['setuptools']\n[project]\nname = 'shop'\nversion = '1'\n\
        [tool.setuptools]\npackages = []\next-modules = [{ name = 'shop', sources = ['shop.c'] }]\n";
    let code = "#include <Python.h>\nstatic PyModuleDef shop = {PyModuleDef_HEAD_INIT, \"shop\", \"42\", -1};\n\
        PyMODINIT_FUNC PyInit_shop(void) { return PyModule_Create(&shop); }\n";
    let test = "def test_answer():\n    import shop\n\n    assert shop.__doc__ == '42'\n";
    let project = Project::new(&[("pyproject.toml", manifest), ("shop.c", code), ("test_shop.py", test)]);
    let cases =
        [("sub shop.c 42 41", "regressed"), ("sub shop.c return retur", "setup"), ("echo >> shop.c", "verified")];
    project.session(None).expect(&cases).await;
}

#[tokio::test]
#[ignore = "needs the npm registry"]
async fn a_dependency_that_yarn_copies_follows_its_folder() {
    let project = Project::new(&[
        ("package.json", r#"{"scripts": {"test": "node --test"}, "dependencies": {"lib": "file:lib"}}"#),
        ("yarn.lock", ""),
        ("lib/package.json", r#"{"name": "lib", "version": "1.0.0"}"#),
        ("lib/index.js", "module.exports = 42;\n"),
        ("a.test.js", "require('node:test')('answers', () => require('assert').equal(require('lib'), 42));\n"),
    ]);
    let cases = [("sub lib/index.js 42 41", "regressed"), ("echo >> lib/index.js", "verified")];
    project.session(None).expect(&cases).await;
}
