//! Chooses between pytest, unittest and tox.

use std::path::Path;

use super::environment::venv_name;
use super::manifest::{Installer, MANIFESTS, Manifest, PACKAGING};
use crate::package::{MOST_READS, quoted};
use crate::source::file_name;
use crate::{ALL, Package, Suggestion, tool_folders};
use px_base::text::{Pattern, pattern};

pub fn infer(package: Package) -> Option<Suggestion> {
    let configured = package.has_any(&["pytest.ini", "conftest.py"]);
    let is_project = configured || package.has_any(&MANIFESTS);
    // Without a project here, tests in a package further down are that package's.
    let members =
        if is_project { Vec::new() } else { package.members(&[&PACKAGING[..], &["requirements.txt"]].concat()) };
    let is_own =
        |path: &str| is_test(path) && !members.iter().any(|member| package.path(path).starts_with(&member.path("")));
    let test = package.texts(is_own).find(|text| text.contains("def test"))?;
    // Another language's project may have a few scripts with tests, which are not its suite.
    let is_foreign = ALL.iter().any(|ecosystem| package.has_any(ecosystem.manifests));
    if !is_project && is_foreign && package.ci_file_with("pytest").is_none() {
        return None;
    }
    let tests: Vec<&str> = package.paths().filter(|path| is_own(path)).collect();
    let manifest = Manifest::read(package);
    let has_venv = venv_name(&package.in_checkout()).is_some();
    let gets_venv = has_venv || manifest.workspace().is_some() || manifest.installer() != Installer::Pip;
    if !gets_venv && needs_tox(package) {
        return Some(package.suggest("tox -e py", "tox.ini", "gives the tests variables or a folder"));
    }
    let python = if gets_venv || package.env.which("python").is_some() { "python" } else { "python3" };
    // A word in a path or an address, as in a link to pytest's pages, is no dependency.
    let has_word = |text: String, word: &str| text.match_indices(word).any(|(at, _)| !text[..at].ends_with('/'));
    let mentions = |word: &str| MANIFESTS.iter().any(|file| has_word(package.text(file), word));
    let wants_pytest = configured || mentions("pytest");
    let is_django = package.has("manage.py") && !configured && !mentions("pytest-django");
    let command = if is_django && test.contains("TestCase") && !test.contains("pytest") {
        format!("{python} manage.py test")
    } else if let Some(discover) = (!wants_pytest).then(|| unittest(package, &tests)).flatten() {
        format!("{python} -m unittest {discover}")
    } else {
        // A pytest from pipx or the like is on PATH without being importable.
        let beside = |tool| package.env.which(tool).and_then(|path| path.parent().map(Path::to_owned));
        let apart = !gets_venv && !wants_pytest && beside("pytest").is_some() && beside("pytest") != beside(python);
        let pytest = if apart { "PYTHONPATH=\"$PYTHONPATH:.\" pytest".into() } else { format!("{python} -m pytest") };
        // pytest does not find a `test.py` or a `tests.py` by itself.
        let found = |path: &&str| file_name(path).starts_with("test_") || path.ends_with("_test.py");
        let must_name = !tests.iter().any(found)
            && !mentions("python_files")
            && !package.text("pytest.ini").contains("python_files");
        tests.iter().filter(|_| must_name).fold(pytest, |command, path| format!("{command} {}", quoted(path)))
    };
    // This is quicker than to install it anew after each change.
    let build = if manifest.has_ext_modules() {
        format!("{python} setup.py -q build_ext --inplace && ")
    } else {
        String::new()
    };
    Some(package.suggest(&(build + &command), tests.first()?, "is among its tests"))
}

fn is_test(path: &str) -> bool {
    let is_data = path.split('/').any(|part| ["fixtures", "testdata"].contains(&part));
    let has_test_name = path.ends_with(".py") && (file_name(path).starts_with("test") || path.ends_with("_test.py"));
    has_test_name && !is_data && !tool_folders::is_third_party(path)
}

/// The runner alone is quicker and runs no linters, so tox is used only where it changes how the tests run.
fn needs_tox(package: Package) -> bool {
    static SETS_UP: Pattern = pattern!(r"(?m)^\[testenv\]\n(?:(?:[^\[\n].*)?\n)*?(?:set_?env|change_?dir)\s*=");
    SETS_UP.is_match(&package.text("tox.ini"))
}

/// The arguments with which unittest finds every test. None if some are pytest's, or lie where it does not look.
fn unittest(package: Package, tests: &[&str]) -> Option<String> {
    static FOR_PYTEST: Pattern =
        pattern!(r"(?m)^(?:async )?def test|^class Test\w*(?:\((?:object)?\))?:|^(?:import|from) pytest\b");
    let texts = tests.iter().take(MOST_READS).map(|&path| (path, package.text(path)));
    let tests: Vec<_> = texts.filter(|(_, text)| text.contains("def test")).collect();
    // Discovery enters only packages.
    let is_package = |folder: &Path| package.has(&folder.join("__init__.py").to_string_lossy());
    let top = tests.first()?.0.split('/').next();
    let start = top.filter(|&top| ["test", "tests"].contains(&top) && !is_package(Path::new(top)));
    let is_found = |path: &str| {
        let folders = Path::new(path).ancestors().skip(1);
        let mut below_start = folders.take_while(|&folder| folder != Path::new(start.unwrap_or_default()));
        file_name(path).starts_with("test")
            && Path::new(path).starts_with(start.unwrap_or_default())
            && below_start.all(is_package)
    };
    let suits = tests.iter().any(|(_, text)| text.contains("TestCase"))
        && tests.iter().all(|(path, text)| is_found(path) && !FOR_PYTEST.is_match(text));
    suits.then(|| start.map_or("discover".into(), |folder| format!("discover -s {folder}")))
}
