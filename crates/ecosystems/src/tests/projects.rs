//! The command and the install that a tree's files call for.

use std::collections::BTreeSet;
use std::path::Path;

use crate::{ALL, Package, Setup, infer, node, python};
use px_base::env::Env;

type Files<'a> = &'a [(&'a str, &'a str)];

const PYTEST: (&str, &str) = ("test_a.py", "def test_a(): ...");
const JEST: &str = r#"{"scripts": {"test": "jest"}}"#;
const MAKE: (&str, &str) = ("Makefile", "test:\n\t./demo");
const CMAKE: (&str, &str) = ("CMakeLists.txt", "project(a)\noption(A_BUILD_TESTS \"Tests\" OFF)\nenable_testing()");

fn with_package<T>(folder: &str, files: Files, work: impl FnOnce(Package) -> T) -> T {
    let read = |path: &str| files.iter().find(|file| file.0 == path).map(|file| file.1.into());
    let names: BTreeSet<String> = files.iter().map(|file| file.0.into()).collect();
    work(Package { folder, files: &names, read: &read, env: &Env::default(), checkout: Path::new("/nonexistent") })
}

fn commands(folder: &str, files: Files) -> String {
    with_package(folder, files, infer).map(|inferred| inferred.commands.join("; ")).unwrap_or_default()
}

fn install(ecosystem: &crate::Ecosystem, folder: &str, files: Files) -> String {
    let script = with_package(folder, files, |package| {
        let worktree = Path::new("/worktree");
        (ecosystem.install)(&Setup { package, worktree, commands: "pytest", manifests_changed: false, offline: false })
    });
    script.unwrap_or_default()
}

#[test]
fn evidence_of_tests_gives_a_command() {
    let java = ("src/test/java/ATest.java", "");
    let built = r#"{"scripts": {"test": "ava", "build": "rollup -c"}}"#;
    let cases: [(Files, &str); 20] = [
        (&[("package.json", built), ("test.js", "import a from './dist/a.js'")], "npm run build && npm test"),
        (&[("package.json", built), ("test.js", "import a from './lib/a.js'"), ("lib/a.js", "")], "npm test"),
        (&[PYTEST, ("tox.ini", "[testenv]\nsetenv = A=1\n")], "tox -e py"),
        (
            &[PYTEST, ("setup.py", "setup(ext_modules=[a])"), ("a.c", "")],
            "python3 setup.py -q build_ext --inplace && python3 -m pytest",
        ),
        (&[("Rakefile", "task 'spec' do"), ("spec/a_spec.rb", "require 'minitest/autorun'")], "rake spec"),
        (&[("Gemfile", ""), ("spec/a_spec.rb", ""), ("scripts/test_a.py", PYTEST.1)], "rspec"),
        (&[("Cargo.toml", "[workspace]"), ("a/lib.rs", "#[test]")], "cargo test --workspace"),
        (&[PYTEST], "python3 -m pytest"),
        (&[("test.py", PYTEST.1)], "python3 -m pytest test.py"),
        (&[("tests/test_a.py", "class A(TestCase):\n def test_a(self): ...")], "python3 -m unittest discover -s tests"),
        (&[("package.json", JEST), ("yarn.lock", "")], "yarn test"),
        (&[("package.json", "\u{feff}{\"scripts\": {\"test\": \"eslint .\", \"unit\": \"ava\"}}")], "npm run unit"),
        (
            &[("package.json", r#"{"workspaces": ["p/*"]}"#), ("p/a/package.json", JEST)],
            "npm test --workspaces --if-present",
        ),
        (&[("go.mod", ""), ("a_test.go", "")], "go test ./..."),
        (&[("pom.xml", ""), ("mvnw", ""), java], "./mvnw -B test"),
        (
            &[("pom.xml", ""), ("build.gradle", ""), (".travis.yml", "script: gradle check"), java],
            "gradle test --continue",
        ),
        (&[("Rakefile", "Rake::TestTask.new(:test)")], "rake test"),
        (&[("spec/a_spec.rb", "")], "rspec"),
        (&[("Makefile", "check:\n\t@./run")], "make check"),
        (
            &[("api/setup.py", ""), ("api/test_a.py", PYTEST.1), ("ui/package.json", JEST)],
            "cd api && python3 -m pytest; cd ui && npm test",
        ),
    ];
    for (files, command) in cases {
        assert_eq!(commands("", files), command);
    }
}

#[test]
fn unittest_is_chosen_only_if_it_finds_every_test() {
    let case = "class A(TestCase):\n def test_a(self): ...";
    let nested = [("tests/test_a.py", case), ("tests/unit/test_b.py", case), ("tests/unit/__init__.py", "")];
    assert_eq!(commands("", &nested), "python3 -m unittest discover -s tests");
    let missed: [Files; 4] = [
        &nested[..2],
        &[("test_a.py", case), ("test_b.py", PYTEST.1)],
        &[("a_test.py", case)],
        &[("tests/test_a.py", case), ("z/test_b.py", case)],
    ];
    for files in missed {
        assert_eq!(commands("", files), "python3 -m pytest");
    }
}

#[test]
fn a_script_that_only_leads_to_a_checker_is_passed_over() {
    let scripts = r#"{"scripts": {"test": "npm run check", "check": "vue-tsc -b", "test:unit": "node --test"}}"#;
    assert_eq!(commands("", &[("package.json", scripts)]), "npm run test:unit");
}

#[test]
fn a_file_is_left_out_with_the_nearest_package_of_its_language() {
    let left_out = |start, files: Files, paths: [&'static str; 3]| {
        let left_out = with_package(start, files, infer).unwrap().left_out;
        Vec::from_iter(paths.into_iter().filter(|path| left_out.contains(path, &[])))
    };
    let tools = [PYTEST, ("tools/package.json", JEST)];
    assert_eq!(left_out("", &tools, ["a.py", "tools/a.py", "tools/a.js"]), ["tools/a.js"]);
    let modules = [("go.mod", ""), ("a_test.go", ""), ("sub/go.mod", "")];
    assert_eq!(left_out("", &modules, ["a.go", "inner/a.go", "sub/a.go"]), ["sub/a.go"]);
    let siblings = [("web/package.json", JEST), ("api/package.json", JEST), ("shared/package.json", "{}")];
    assert_eq!(left_out("web", &siblings, ["web/a.js", "api/a.js", "shared/a.js"]), ["api/a.js"]);
    assert!(left_out("", &siblings, ["api/a.js", "shared/a.js", "dev.sh"]).is_empty());
}

#[test]
fn a_nested_package_is_left_out_if_the_settings_do_not_list_it() {
    let is_left_out = |settings: (&str, &str), others: Files, path| {
        let files = [&[settings], others].concat();
        with_package("", &files, infer).unwrap().left_out.contains(path, &[])
    };
    let crates = [("src/lib.rs", "#[test]"), ("in/a/Cargo.toml", "[package]"), ("in/a/src/lib.rs", "#[test]")];
    for (manifest, expected) in [
        ("[package]", true),
        ("[workspace]\nmembers = ['in/*']", false),
        ("[workspace]\nmembers = ['crates/*']", true),
        ("[workspace]\n[dependencies]\na = { path = 'in/a' }", false),
        ("[workspace]\nexclude = ['./in']\n[dependencies]\na = { path = 'in/a' }", true),
        ("[workspace]\nexclude = ['in']\nmembers = ['in/a']", false),
    ] {
        assert_eq!(is_left_out(("Cargo.toml", manifest), &crates, "in/a/src/lib.rs"), expected, "{manifest}");
    }
    let own_workspace = [("src/lib.rs", "#[test]"), ("a/Cargo.toml", "[workspace]"), ("a/src/lib.rs", "#[test]")];
    assert!(is_left_out(("Cargo.toml", "[workspace]"), &own_workspace, "a/src/lib.rs"));
    let untested = [("src/lib.rs", "#[test]"), ("a/Cargo.toml", "[package]")];
    assert!(!is_left_out(("Cargo.toml", "[package]"), &untested, "a/src/lib.rs"));

    let maven = [("shop/pom.xml", ""), ("shop/src/test/java/ATest.java", "")];
    assert!(is_left_out(
        ("pom.xml", "<modules><module>shop-ui</module><!-- <module>shop</module> --></modules>"),
        &maven,
        "shop/A.java"
    ));
    assert!(!is_left_out(("pom.xml", "<module>shop</module>"), &maven, "shop/A.java"));
    let gradle = [("shop/build.gradle", ""), ("shop/src/test/java/ATest.java", "")];
    assert!(is_left_out(
        ("settings.gradle", "// include 'shop'\ninclude 'cart'\nincludeBuild 'shop'"),
        &gradle,
        "shop/A.java"
    ));
    assert!(!is_left_out(("settings.gradle", "rootDir.eachDir { include it.name }"), &gradle, "shop/A.java"));
    assert!(!is_left_out(("settings.gradle", "include(':cart', ':shop')"), &gradle, "shop/A.java"));
    let gems = [("spec/a_spec.rb", ""), ("gems/a/Gemfile", ""), ("gems/a/spec/a_spec.rb", "")];
    assert!(is_left_out((".rspec", "# gems\n--require rubygems"), &gems, "gems/a/a.rb"));
    assert!(!is_left_out((".rspec", "--pattern {.,gems/*}/spec/*_spec.rb"), &gems, "gems/a/a.rb"));
}

#[test]
fn a_nested_package_is_left_out_if_the_runner_finds_none_of_its_tests() {
    let packages = [
        ("a/package.json", JEST),
        ("a/a.test.js", "test('adds', () => {});"),
        ("b/package.json", "{}"),
        ("b/test/helper.js", "exports.two = 2;"),
    ];
    let under = |manifest| {
        let files = [&[("package.json", manifest)], &packages[..]].concat();
        with_package("", &files, infer).unwrap().left_out
    };
    assert!(!under(r#"{"workspaces": ["*"]}"#).contains("a/a.js", &["ab/a.test.js::adds"]));
    assert!(!under(r#"{"scripts": {"test": "pnpm -r test"}}"#).contains("a/a.js", &["ab/a.test.js::adds"]));
    assert!(under(r#"{"scripts": {"test": "mocha -r esm"}}"#).contains("a/a.js", &["ab/a.test.js::adds"]));
    let left_out = under(JEST);
    assert!(left_out.contains("a/a.js", &["ab/a.test.js::adds"]));
    assert!(!left_out.contains("a/a.js", &["ab/a.test.js::adds", "a/a.test.js::adds"]));
    assert!(!left_out.contains("a/a.js", &["ab/a.test.js::adds", "a title with no file"]));
    assert!(!left_out.contains("b/b.js", &["ab/a.test.js::adds"]));
}

#[test]
fn packages_that_the_roots_command_does_not_reach_are_run_or_named() {
    let files = [PYTEST, ("web/package.json", JEST), ("web/a/package.json", JEST), ("bindings/package.json", JEST)];
    let inferred = with_package("", &files, infer).unwrap();
    assert_eq!(inferred.commands, ["python3 -m pytest", "cd web && npm test"]);
    assert!(inferred.choice.unwrap().starts_with("px does not run the tests of bindings;"));
    let modules = [("go.mod", ""), ("a_test.go", ""), ("v2/go.mod", ""), ("v2/a_test.go", "")];
    assert_eq!(commands("", &modules), "go test ./...; cd v2 && go test ./...");
}

#[test]
fn a_python_project_is_installed_if_its_tests_use_the_install() {
    let programs = "[build-system]\n[project.scripts]\nshop = 'shop:main'";
    for (settings, code, test, expected) in [
        ("[build-system]", "", "from importlib import metadata", true),
        ("[build-system]", "import importlib.metadata", "assert shop.__version__", true),
        ("[build-system]", "import importlib.metadata", "import subprocess", false),
        ("[build-system]\n[project.entry-points.pytest11]", "", "", true),
        (programs, "", "import subprocess", true),
        (programs, "import subprocess", "assert shop.__version__", false),
    ] {
        let files = [("pyproject.toml", settings), ("shop.py", code), ("test_shop.py", test)];
        assert_eq!(install(&python::PYTHON, "", &files).contains(r#""needs_install":true"#), expected, "{files:?}");
    }
}

#[test]
fn placeholders_give_no_command() {
    let files = [
        ("package.json", r#"{"scripts":{"test":"echo \"Error: no test specified\" && exit 1"}}"#),
        ("Makefile", ".PHONY: test\ncheck := 1\ntest:\n\t@echo none\nall:\n\tcc a.c"),
        ("Cargo.toml", "[package]"),
        ("src/main.rs", "fn main() {}"),
        ("go.mod", ""),
        ("pyproject.toml", "[project]"),
        ("CMakeLists.txt", "project(a)"),
        ("examples/a/package.json", JEST),
    ];
    assert_eq!(commands("", &files), "");
}

#[test]
fn ctest_comes_before_make_unless_ci_runs_only_make() {
    let inferred = with_package("", &[MAKE, CMAKE], infer).unwrap();
    assert!(inferred.commands[0].starts_with("cmake -S . -B cmake-build-px -DA_BUILD_TESTS=ON &&"));
    assert!(inferred.choice.unwrap().ends_with("not `make test`, as CMakeLists.txt registers tests with ctest"));
    assert_eq!(commands("", &[MAKE, CMAKE, (".github/workflows/ci.yml", "# cmake\nrun: make test")]), "make test");
}

#[test]
fn a_rival_of_the_same_ecosystem_is_named() {
    let scripts = r#"{"scripts": {"test": "eslint .", "unit": "ava"}}"#;
    let cases: [(Files, &str); 3] = [
        (
            &[("pom.xml", ""), ("build.gradle", ""), (".travis.yml", "gradle check"), ("src/test/ATest.java", "")],
            "`gradle test --continue` and not `mvn -B test`, as .travis.yml runs Gradle",
        ),
        (&[("package.json", scripts)], "`npm run unit` and not `npm run test`, as package.json keeps"),
        (
            &[(".rspec", ""), ("spec/a_spec.rb", ""), ("test/a_test.rb", ""), ("Rakefile", "task :test do")],
            "`rspec` and not `rake test`, as spec/ has",
        ),
    ];
    for (files, words) in cases {
        let choice = with_package("", files, infer).unwrap().choice.unwrap();
        assert!(choice.contains(words), "{choice}");
    }
    assert_eq!(with_package("", &[("package.json", JEST)], infer).unwrap().choice, None);
}

#[test]
fn a_run_takes_the_tests_of_the_nearest_package() {
    let files = [
        ("package.json", r#"{"packageManager": "pnpm@9.1.0+sha1.0", "scripts": {"test": "turbo test"}}"#),
        ("pnpm-workspace.yaml", "packages:\n  - 'apps/*'"),
        ("apps/my till/package.json", JEST),
        ("apps/untested/package.json", "{}"),
    ];
    assert_eq!(commands("apps/my till/src", &files), "cd 'apps/my till' && pnpm test");
    assert_eq!(commands("apps/untested", &files), "pnpm test");
    let script = install(&node::NODE, "apps/my till", &files);
    assert!(
        !script.starts_with("cd ") && script.contains(" pnpm@9.1.0)") && script.contains("pnpm install"),
        "{script}"
    );
}

#[test]
fn a_python_package_of_the_repository_is_never_asked_of_the_index() {
    let needs = "[project]\nname = 'shop'\ndependencies = ['Shop_Core>=1', 'roman']\n";
    let core = ("libs/core/pyproject.toml", "[project]\nname = 'shop-core'\ndependencies = ['shop-base']");
    let base = ("libs/base/setup.py", "setup(name='shop.base')");
    let by_pip = install(&python::PYTHON, "", &[("pyproject.toml", needs), core, base]);
    assert!(by_pip.contains(r#""needs":["roman"]"#), "{by_pip}");
    assert!(by_pip.contains(r#""local":["/worktree/libs/core","/worktree/libs/base"]"#), "{by_pip}");
    for (table, tool) in
        [("[tool.uv.sources]", "uv sync"), ("[tool.poetry.dependencies]", "poetry --no-interaction install")]
    {
        let manifest = format!("{needs}{table}\nshop-core = {{ path = '../core' }}");
        let script = install(&python::PYTHON, "", &[("pyproject.toml", &manifest)]);
        assert!(script.contains(tool) && !script.to_lowercase().contains("core"), "{script}");
    }
}

#[test]
fn included_groups_and_a_projects_own_extras_are_followed() {
    let manifest = "[project]\nname = 'shop'\n[project.optional-dependencies]\ncli = ['click']\n\
        [dependency-groups]\ntest = ['shop[cli]', { include-group = 'cov' }]\ncov = ['coverage', { include-group = 'test' }]";
    let script = install(&python::PYTHON, "", &[("pyproject.toml", manifest)]);
    assert!(script.contains(r#""needs":["coverage","click"]"#), "{script}");
}

#[test]
fn pytest_in_a_path_does_not_call_for_pytest() {
    let case = ("test_a.py", "class A(TestCase):\n def test_a(self): ...");
    let manifest = ("pyproject.toml", "# https://github.com/pytest-dev\n");
    assert_eq!(commands("", &[case, manifest]), "python3 -m unittest discover");
}

#[test]
fn test_tools_are_found_under_any_name() {
    let manifest = ("pyproject.toml", "[dependency-groups]\ndocs = ['sphinx']\nci = ['pytest', 'roman']");
    assert!(install(&python::PYTHON, "", &[manifest]).contains(r#""needs":["pytest","roman"]"#));
    assert!(install(&python::PYTHON, "", &[manifest, ("uv.lock", "")]).contains("sync --inexact --group ci ||"));
    let legacy = ("setup.py", "setup(tests_require=['mock>=1',\n \"roman[a]\"], name='a')");
    assert!(install(&python::PYTHON, "", &[legacy]).contains(r#""dev":["mock>=1","roman[a]"]"#));
}

#[test]
fn an_install_that_generates_files_runs_even_with_nothing_to_fetch() {
    let with = |script: &str| {
        install(&node::NODE, "", &[("package.json", &format!(r#"{{"scripts": {{"prepare": "{script}"}}}}"#))])
    };
    assert!(with("husky && node generate.js").contains("npm install"));
    assert_eq!(with("husky"), "");
}

#[test]
fn ctest_runs_beside_another_language_if_ci_runs_it() {
    let python = [CMAKE, PYTEST, ("pyproject.toml", "")];
    assert_eq!(commands("", &python), "python3 -m pytest");
    let both = commands("", &[&python[..], &[(".gitlab-ci.yml", "script: ctest")]].concat());
    assert!(both.starts_with("python3 -m pytest; cmake "), "{both}");
}

#[test]
fn only_a_change_to_what_an_install_compiled_or_copied_calls_for_a_rebuild() {
    let files = [
        ("requirements.txt", "core\n"),
        ("core/pyproject.toml", "[build-system]\nrequires = ['maturin>=1']\n[project]\nname = 'core'\n"),
        ("package.json", r#"{"dependencies": {"lib": "file:./lib", "outside": "file:../core"}}"#),
        ("yarn.lock", ""),
    ];
    let rebuilders = |changed: &str| {
        with_package("", &files, |package| {
            let setup =
                Setup { package, worktree: Path::new("/w"), commands: "", manifests_changed: false, offline: false };
            let due = ALL.iter().filter(|ecosystem| (ecosystem.rebuild)(&setup, &[changed.into()].into()).is_some());
            due.map(|ecosystem| ecosystem.language).collect::<String>()
        })
    };
    assert_eq!(["core/a.rs", "core/a.py", "lib/a.js", "library.js"].map(rebuilders), ["Python", "", "JavaScript", ""]);
}
