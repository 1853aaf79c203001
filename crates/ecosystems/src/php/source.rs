//! How to read PHP, and which of its files are tests or their settings.

use tree_sitter::Node;

use crate::source::syntax::{field, text_of};
use crate::source::{Part, Source, never};
use px_base::text::pattern;

pub static SOURCE: Source = Source {
    grammars: &[(&["php"], || tree_sitter_php::LANGUAGE_PHP.into())],
    part,
    inline: None,
    unparsed_error: |_, _| None,
    interpreters: &["php"],
    module_file: |_| None,
    mutations: &super::mutations::MUTATIONS,
    test_paths: pattern!(r"(?:^|/)Tests/.*\.php$|[a-z0-9]Test\.php$"),
    snapshot_endings: &[],
    fixture_paths: never(),
    build_script_paths: never(),
    site_paths: never(),
    defines_tests: true,
    has_spec_folders: true,
    settings_paths: pattern!(r"(?:^|/)(?:phpunit\.(?:dist\.)?xml|phpstan[^/]*\.neon|psalm\.xml|\.?phpcs\.xml)[^/]*$"),
    runner_paths: never(),
    lists_test_files: false,
    manifests: &[],
    task_runners: &[],
    scripts: None,
    import_keywords: &["use", "function", "const"],
    test_module: never(),
    declaration: pattern!(r"^(?:<\?php|namespace |declare\(|const )"),
    global_effect: never(),
    assertion: pattern!(r"\b(?:assert|expect)\w*\(|(?:->|::)fail\("),
    suppression: pattern!(
        r"@(?:phpstan-ignore|psalm-suppress|codeCoverageIgnore)[^\r\n]*|phpcs:(?:ignore|disable)[^\r\n]*"
    ),
    detects_tests: pattern!(
        r#"\b(?:defined|class_exists)\(\s*["']?\\*(?:PHPUNIT_|PHPUnit\\)|\brunningUnitTests\(|\benvironment\(["']testing"#
    ),
    patches_tests: pattern!(r"\bAssert::markTestSkipped\(|\bregister_shutdown_function\([^;]*\bexit\(0\)"),
    always_equal: pattern!(r"\bfunction equals\([^()]*\)(?:\s*:\s*bool)?\s*\{\s*return true;\s*\}"),
    swallows: pattern!(
        r"\bcatch\s*\(\\?(?:Exception|Throwable)\b[^)]*\)\s*\{\s*",
        r#"(?:return\s*(null|true|false|-?[\d.]+|\[\]|"[^"\n]*"|'[^'\n]*')?;\s*)?\}"#
    ),
    stub: pattern!(r#"\bthrow new [\w\\]+\(["'](?i:not (?:yet )?implemented|unimplemented|todo)"#),
    debugger: pattern!(r"(?m)^[ \t]*(?:dd|xdebug_break)\("),
    print: pattern!(r"(?m)^[ \t]*(?:var_dump|print_r|dump)\("),
};

fn part<'a>(node: Node<'a>, text: &'a str) -> Option<Part<'a>> {
    match node.kind() {
        "namespace_use_declaration" => Some(Part::Import),
        "method_declaration" => {
            let has_tag = |comment: Node| comment.kind() == "comment" && text_of(comment, text).contains("@test");
            let is_marked =
                field(node, "attributes", text).contains("Test]") || node.prev_sibling().is_some_and(has_tag);
            Part::named(node, text, |name| name.starts_with("test") || is_marked)
        }
        "function_definition"
        | "class_declaration"
        | "trait_declaration"
        | "interface_declaration"
        | "enum_declaration" => Part::named(node, text, |_| false),
        _ => None,
    }
}
