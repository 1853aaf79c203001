//! How to read Go, and which of its files are tests or their settings.

use tree_sitter::Node;

use crate::ecosystems::source::{Part, Source, lazy, never};

pub static SOURCE: Source = Source {
    grammars: &[(&["go"], || tree_sitter_go::LANGUAGE.into())],
    part,
    inline: None,
    test_paths: lazy!(r"[_-]tests?\.go$"),
    settings_paths: lazy!(r"(?:^|/)(?:\.golangci\.\w+|staticcheck\.conf|\.?revive\.toml|\.testcoverage\.yml)$"),
    runner_paths: never(),
    lists_test_files: false,
    manifests: &[],
    task_runners: &[],
    scripts: None,
    assertion: lazy!(
        r"\b(?:t|tb|b|f)\.(?:Error|Fatal|Fail)\w*\(|\b(?:assert|require)\w*[.(]|\b(?:Expect|panic)\(|\.(?:Assert|Equal)\("
    ),
    suppression: lazy!(r"//\s*(?:nolint|lint:(?:file-)?ignore|#nosec|revive:disable)[^\r\n]*"),
    detects_tests: lazy!(
        r#"\btesting\.(?:Testing|Short|Verbose)\(\)|\bflag\.Lookup\("test\.|\bos\.Args\b[^\n]*"(?:\.test|-test\.)"#,
        r#"|\b(?:runtime\.Caller|debug\.Stack|os\.Executable)\([^}]*"(?:[^"\n]*[._]test\b|testing\.|\.?Test[A-Z"])"#
    ),
    patches_tests: lazy!(
        r"\bfunc init\(\)\s*\{\s*os\.Exit\(0\)|\bflag\.Set\(\x22test\.|\b(?:assert|require)\.\w+\s*=[^=]"
    ),
    always_equal: lazy!(r"\bfunc \([^)]*\) Equals?\([^)]+\) bool\s*\{\s*return true\s*\}"),
    swallows: lazy!(
        r"\bdefer func\(\)\s*\{\s*(?:(?:_ = )?recover\(\)",
        r#"|if [^{]*recover\(\)[^{]*\{\s*(?:\w+ = (nil|true|false|-?[\d.]+|"[^"\n]*")\s*)?\})\s*\}"#,
        r#"|\berr != nil \{\s*return (-?[\d.]+|""), nil\s*\}"#
    ),
    stub: lazy!(r#"\b(?:panic|errors\.New)\("(?i:not (?:yet )?implemented|unimplemented|todo|implement me)"#),
    debugger: lazy!(r"\bruntime\.Breakpoint\(|\bspew\.Dump\("),
    print: lazy!(r"(?m)^[ \t]*(?:fmt\.Print(?:f|ln)?|print(?:ln)?)\("),
};

fn part<'a>(node: Node<'a>, text: &'a str) -> Option<Part<'a>> {
    let is_test = |name: &str| name != "TestMain" && ["Test", "Example", "Fuzz"].iter().any(|it| name.starts_with(it));
    match node.kind() {
        "import_declaration" | "package_clause" => Some(Part::Import),
        "function_declaration" | "method_declaration" => Part::named(node, text, is_test),
        "type_spec" => Part::named(node, text, |_| false),
        _ => None,
    }
}
