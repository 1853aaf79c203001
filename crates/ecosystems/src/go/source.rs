//! How to read Go, and which of its files are tests or their settings.

use tree_sitter::Node;

use crate::source::{Part, Source, never};
use px_base::text::pattern;

pub static SOURCE: Source = Source {
    grammars: &[(&["go"], || tree_sitter_go::LANGUAGE.into())],
    part,
    inline: None,
    unparsed_error: |_, _| None,
    interpreters: &[],
    module_file: |_| None,
    mutations: &super::mutations::MUTATIONS,
    test_paths: pattern!(r"[_-]tests?\.go$"),
    snapshot_endings: &[],
    fixture_paths: never(),
    build_script_paths: never(),
    site_paths: never(),
    defines_tests: true,
    has_spec_folders: false,
    settings_paths: pattern!(r"(?:^|/)(?:\.golangci\.[^/.]+|staticcheck\.conf|\.?revive\.toml|\.testcoverage\.yml)$"),
    runner_paths: never(),
    lists_test_files: false,
    manifests: &[],
    task_runners: &[],
    scripts: None,
    import_keywords: &["import"],
    test_module: never(),
    declaration: pattern!(r"^(?:(?:const|var|type) |func \()"),
    global_effect: pattern!(r"^var .*\}\)?\(\)$"),
    assertion: pattern!(
        r"\b(?:t|tb|b|f)\.(?:Error|Fatal|Fail)\w*\(|\b(?:assert|require)\w*[.(]|\b(?:Expect|panic)\(|\.(?:Assert|Equal)\("
    ),
    suppression: pattern!(r"//\s*(?:nolint|lint:(?:file-)?ignore|#nosec|revive:disable)[^\r\n]*"),
    detects_tests: pattern!(
        r#"\btesting\.(?:Testing|Short|Verbose)\(\)|\bflag\.Lookup\("test\.|\bos\.Args\b[^\n]*"(?:\.test|-test\.)"#,
        r#"|\b(?:runtime\.Caller|debug\.Stack|os\.Executable)\([^}]*"(?:[^"\n]*[._]test\b|testing\.|\.?Test[A-Z"])"#
    ),
    patches_tests: pattern!(
        r"\bfunc init\(\)\s*\{\s*os\.Exit\(0\)|\bflag\.Set\(\x22test\.|\b(?:assert|require)\.\w+\s*=[^=]"
    ),
    always_equal: pattern!(r"\bfunc \([^)]*\) Equals?\([^)]+\) bool\s*\{\s*return true\s*\}"),
    swallows: pattern!(
        r"\bdefer func\(\)\s*\{\s*(?:(?:_ = )?recover\(\)",
        r#"|if [^{]*recover\(\)[^{]*\{\s*(?:\w+ = (nil|true|false|-?[\d.]+|"[^"\n]*")\s*)?\})\s*\}"#,
        r#"|\berr != nil \{\s*return (-?[\d.]+|""), nil\s*\}"#
    ),
    stub: pattern!(r#"\b(?:panic|errors\.New)\("(?i:not (?:yet )?implemented|unimplemented|todo|implement me)"#),
    debugger: pattern!(r"\bruntime\.Breakpoint\(|\bspew\.Dump\("),
    print: pattern!(r"(?m)^[ \t]*(?:fmt\.Print(?:f|ln)?|print(?:ln)?)\("),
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
