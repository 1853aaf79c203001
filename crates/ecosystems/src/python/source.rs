//! How to read Python, and which of its files are tests or their settings.

use std::collections::BTreeSet;

use tree_sitter::{Node, Tree};

use crate::source::settings::{ini_sections, toml_keys};
use crate::source::splice::Region;
use crate::source::syntax::{self, children, field, text_of};
use crate::source::{Inline, Part, Runs, Source, never};
use px_base::text::pattern;

pub static SOURCE: Source = Source {
    grammars: &[(&["py", "pyi"], || tree_sitter_python::LANGUAGE.into())],
    part,
    inline: Some(Inline { tests, end_of: |text, _| Some(text.trim_end().len()), examples }),
    unparsed_error: first_misindented,
    interpreters: &["python", "pythonw"],
    module_file: |name| Some(format!("{}.py", name.replace('.', "/"))),
    mutations: &super::mutations::MUTATIONS,
    test_paths: pattern!(r"(?:^|/)test[_-][^/]*\.py$|[_-]tests?\.py$"),
    snapshot_endings: &[".ambr"],
    fixture_paths: pattern!(r"(?:^|/)conftest\.py$"),
    build_script_paths: pattern!(r"(?:^|/)setup\.py$"),
    site_paths: pattern!(r"^docs?/(?:source/)?(?:conf\.py$|_(?:ext|themes?)/)"),
    defines_tests: true,
    has_spec_folders: false,
    settings_paths: pattern!(
        r"(?:^|/)(?:conftest\.py|\.?pytest\.(?:ini|toml)|tox\.(?:ini|toml)|noxfile\.py|\.coveragerc",
        r"|(?:site|user)customize(?:\.py|/.*)|[^/]*\.(?:dist|egg)-info/entry_points\.txt",
        r"|\.?ruff\.toml|\.?mypy\.ini|\.flake8|\.?pylintrc|pyrightconfig\.json|ty\.toml|\.isort\.cfg)$"
    ),
    runner_paths: pattern!(
        r"^(?:src/|lib/)?(?:_?pytest(?:_[^/.]+)?|py|unittest|doctest|pluggy|iniconfig|nose2?|tox|nox|coverage|mypy|ruff)",
        r"(?:\.pyc?|/.*\.py)$"
    ),
    lists_test_files: false,
    manifests: &[("pyproject.toml", pyproject), ("setup.cfg", setup_cfg)],
    task_runners: &[],
    scripts: None,
    import_keywords: &["import", "from"],
    test_module: never(),
    declaration: pattern!(r"^(?:\w+(?::[^=]+)? = |type |if __name__ ==)"),
    global_effect: pattern!(r"^global "),
    assertion: pattern!(r"\b(?:self\.)?assert\w*|\b(?:raises|warns|fail|expect)\(|\braise AssertionError"),
    suppression: pattern!(
        r"#\s*(?:(?:ruff|flake8):\s*)?(?:noqa|type:\s*ignore|pragma:\s*no (?:cover|branch)|pylint:\s*(?:disable|skip)",
        r"|(?:pyright|ty|mypy):\s*(?:ignore|disable)|fmt:\s*(?:off|skip)|isort:\s*skip|nosec)[^\r\n]*"
    ),
    detects_tests: pattern!(
        r#"["']PYTEST(?:_CURRENT_TEST|_VERSION|_XDIST_WORKER|_?["'])|["']_?(?:pytest|unittest)["']\s+(?:not\s+)?in\s"#,
        r#"|sys\.modules(?:\.get\(|\[)["']_?(?:pytest|unittest)|["']test\w*["']\s+in\s+[^\n]*(?:sys\.argv\[0|stack\()"#,
        r#"|sys\.argv\[0\][^\n]*["'][\w.]*(?:pytest|unittest)|["']test["']\s+in\s+sys\.argv"#,
        r#"|(?:inspect\.stack|_getframe|currentframe|extract_stack)\([^\n]*["']test"#,
        r#"|\.(?:co_name|co_filename|function)\b[^\n]*["']test|["']test\w*["']\s+in\s+[\w.]+\.(?:co_\w+|function|filename)\b"#
    ),
    patches_tests: pattern!(
        r"\b(?:TestCase|TestResult|_?pytest)(?:\.\w+)+\s*=[^=]|\bsetattr\(\s*(?:unittest|_?pytest|TestCase)\b",
        r"|\bbuiltins\.AssertionError\s*=[^=]|\braise\s+(?:\w+\.)*SkipTest|\bpytest\.(?:skip|xfail|exit)\(",
        r"|\.assert[A-Z]\w*\s*=[^=]|\bsys\.modules\[.(?:pytest|unittest).\][.\w]*\s*=[^=]",
        r"|atexit\.register\([^\n]*_exit|(?m:^)os\._exit\(0\)"
    ),
    always_equal: pattern!(
        r"\bdef __eq__\([^)]*\)[^:\n]*:\s*return (?:True|1|[^\n]* or True)\s*(?:\n|\z)|__eq__\s*=\s*lambda[^:\n]*:\s*True\b",
        r"|\breturn\s+(?:\w+\.)*mock\.ANY\b|\bfrom (?:unittest\.)?mock import [^\n]*\bANY\b"
    ),
    swallows: pattern!(
        r"\bexcept(?:\s+(?:Base)?Exception(?:\s+as\s+\w+)?)?\s*:\s*(?:(?:print|log\w*\.\w+)\([^\n]*\s*)?",
        r#"(?:pass|continue|\.\.\.|(?:return|\w+ =)[ \t]*(-?[\w.]+|float\(.nan.\)|\[\]|\{\}|"[^"\n]*"|'[^'\n]*')?)"#,
        r"[ \t\r]*(?:\n|\z)|\bexcept\s[^:\n]+:\s*(?:return|\w+ =) (-?[\d.]+)[ \t\r]*(?:\n|\z)|\bsuppress\((?:Base)?Exception\)"
    ),
    stub: pattern!(r"\braise NotImplementedError\b"),
    debugger: pattern!(r"\bbreakpoint\(\)|\b(?:i?pdb|pudb)\.set_trace\("),
    print: pattern!(r"(?m)^[ \t]*p?print\("),
};

fn part<'a>(node: Node<'a>, text: &'a str) -> Option<Part<'a>> {
    match node.kind() {
        "import_statement" | "import_from_statement" | "future_import_statement" => Some(Part::Import),
        "function_definition" => Part::named(node, text, |name| name.starts_with("test")),
        "class_definition" => Part::named(node, text, |_| false),
        _ => is_docstring(node).then_some(Part::Comment),
    }
}

fn is_docstring(node: Node) -> bool {
    node.kind() == "expression_statement" && matches!(children(node)[..], [only] if only.kind() == "string")
}

fn parse(text: &str) -> Option<Tree> {
    syntax::parse(&tree_sitter_python::LANGUAGE.into(), text)
}

/// The first line at which a block is empty or out of line, which the grammar lets pass.
fn first_misindented(tree: &Tree, text: &str) -> Option<usize> {
    let indent = |statement: &Node| {
        let before = text.get(statement.start_byte() - statement.start_position().column..statement.start_byte())?;
        before.bytes().all(|byte| byte == b' ' || byte == b'\t').then_some(before)
    };
    let mut rows = Vec::new();
    syntax::walk(tree, |node| {
        if matches!(node.kind(), "module" | "block") {
            let mut statements = children(node);
            statements.retain(|statement| !statement.is_extra());
            let usual = if node.kind() == "module" { Some("") } else { statements.first().and_then(indent) };
            let odd = statements.iter().find(|statement| indent(statement).is_some_and(|own| Some(own) != usual));
            rows.extend(odd.map(|statement| statement.start_position().row));
            rows.extend((statements.is_empty() && node.kind() == "block").then(|| node.start_position().row));
        }
        true
    });
    rows.into_iter().min().map(|row| row + 1)
}

/// Finds the top-level functions and classes that hold a test. A name such as `test_connection` is not enough.
fn tests(text: &str, runs: Runs) -> Vec<Region> {
    fn undecorated(node: Node) -> Node {
        node.child_by_field_name("definition").unwrap_or(node)
    }
    let is_test = |node: Node| {
        let name = field(undecorated(node), "name", text);
        name.starts_with("test") && runs(name)
    };
    let Some(tree) = text.contains("def test").then(|| parse(text)).flatten() else { return Vec::new() };
    let (mut found, mut start) = (Vec::new(), 0);
    for item in children(tree.root_node()) {
        let members = undecorated(item).child_by_field_name("body").map(children).unwrap_or_default();
        if is_test(item) || members.into_iter().any(is_test) {
            found.push(Region::new(field(undecorated(item), "name", text), start..item.end_byte()));
        }
        start = item.end_byte();
    }
    found
}

fn examples(text: &str) -> Vec<Region> {
    let mut found = Vec::new();
    let Some(tree) = text.contains(">>>").then(|| parse(text)).flatten() else { return found };
    syntax::walk(&tree, |node| {
        if is_docstring(node) && text_of(node, text).contains(">>>") {
            let around = std::iter::successors(node.parent(), Node::parent);
            let mut names = around.map(|outer| field(outer, "name", text)).filter(|name| !name.is_empty());
            let name = names.next().unwrap_or_default().into();
            found.push(Region { name, scope: names.collect(), range: node.byte_range() });
        }
        true
    });
    found
}

/// pytest reads any new file of these names, so a new one counts as having been empty.
fn pyproject(old: Option<&str>, new: &str, _: &BTreeSet<String>) -> Option<String> {
    const KEYS: &str = "tool.pytest tool.coverage tool.tox project.entry-points.pytest11 tool.ruff tool.mypy \
                        tool.pyright tool.basedpyright tool.ty tool.pylint tool.flake8 tool.black tool.isort";
    toml_keys(old.unwrap_or_default(), new, KEYS, |_, _| ())
}

fn setup_cfg(old: Option<&str>, new: &str, _: &BTreeSet<String>) -> Option<String> {
    let headers = ["[tool:pytest", "[pytest", "[coverage:", "[tox:", "[flake8", "[mypy", "[pylint", "[pycodestyle"];
    ini_sections(old.unwrap_or_default(), new, &headers)
}
