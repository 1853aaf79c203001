//! The packages that Python source imports, and whether the project declares them.

use super::lock::LOCKING;
use super::manifest::{declares_dependencies, normalised};
use crate::source::{Outline, file_name};
use crate::{Import, Imports, Package};

pub static IMPORTS: Imports = Imports { packages, is_provided };

/// Those of Python 3.10 and later.
const STANDARD_MODULES: &str = include_str!("standard_modules.txt");
/// px installs the runner, and a virtualenv comes with the rest.
const ALWAYS_INSTALLED: [&str; 4] = ["pytest", "pip", "setuptools", "pkg_resources"];
/// Modules whose distribution has a name that cannot be told from theirs, each with a word of that name.
const DISTRIBUTIONS: [(&str, &str); 15] = [
    ("attr", "attrs"),
    ("bs4", "beautifulsoup4"),
    ("bson", "pymongo"),
    ("crypto", "pycryptodome"),
    ("cv2", "opencv"),
    ("fitz", "pymupdf"),
    ("git", "gitpython"),
    ("google", "protobuf"),
    ("grpc", "grpcio"),
    ("mysqldb", "mysqlclient"),
    ("pil", "pillow"),
    ("rest-framework", "djangorestframework"),
    ("corsheaders", "cors"),
    ("skimage", "scikit-image"),
    ("sklearn", "scikit-learn"),
];

fn packages(outline: &Outline) -> Vec<Import> {
    let mut found = Vec::new();
    for range in outline.imports.iter().filter(|range| !is_optional(&outline.code, range.start)) {
        let statement = &outline.code[range.clone()];
        let modules: Vec<&str> = match statement.strip_prefix("from") {
            Some(rest) => vec![rest],
            None => statement.trim_start_matches("import").split(',').collect(),
        };
        for module in modules {
            let package = module.trim_start().split([' ', '.']).next().unwrap_or_default();
            if !package.is_empty() && !comes_with_python(package) {
                found.push(Import { offset: range.start, package: package.into() });
            }
        }
    }
    found
}

fn comes_with_python(package: &str) -> bool {
    package.starts_with('_') || STANDARD_MODULES.split_whitespace().chain(ALWAYS_INSTALLED).any(|name| name == package)
}

/// Whether the statement at `offset` stands right under a `try` or a condition.
fn is_optional(code: &str, offset: usize) -> bool {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let (earlier, own_line) = code[..offset].rsplit_once('\n').unwrap_or(("", &code[..offset]));
    if own_line.is_empty() {
        return false;
    }
    let header = earlier.lines().rev().find(|line| !line.trim().is_empty() && indent(line) < indent(own_line));
    let header = header.unwrap_or(own_line).trim_start();
    ["try", "except", "if ", "elif ", "else", "with "].iter().any(|keyword| header.starts_with(keyword))
}

/// A project with no list of dependencies makes no claim about them.
fn is_provided(folder: Package, package: &str) -> bool {
    let root = folder.at("");
    let is_own = |path: &str| path.split('/').any(|part| part.split('.').next() == Some(package));
    let is_lock = |path: &str| LOCKING.locks.iter().any(|(lock, _)| *lock == file_name(path));
    let is_list = |path: &str| (declares_dependencies(path) && !is_lock(path)) || path.ends_with("environment.yml");
    let lists: Vec<String> = root.texts(is_list).collect();
    lists.is_empty() || root.paths().any(is_own) || lists.iter().any(|list| names_distribution(list, package))
}

/// A distribution is mostly named after its module, as `python-dateutil` and `PyYAML` are.
fn names_distribution(list: &str, module: &str) -> bool {
    let module = normalised(module);
    let known = DISTRIBUTIONS.iter().filter(|(name, _)| *name == module).map(|(_, word)| word.to_string());
    let spellings: Vec<String> = known.chain([format!("py{module}"), module.clone()]).collect();
    let mut names = list.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c)).map(normalised);
    names.any(|name| spellings.iter().any(|spelling| format!("-{name}-").contains(&format!("-{spelling}-"))))
}
