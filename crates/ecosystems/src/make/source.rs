//! How to read shell scripts, and which files hold the tasks of `make` and its like.

use tree_sitter::Node;

use crate::source::{Part, Source, never};
use px_base::text::pattern;

pub static SOURCE: Source = Source {
    grammars: &[(&["sh", "bash"], || tree_sitter_bash::LANGUAGE.into())],
    part,
    inline: None,
    unparsed_error: |_, _| None,
    interpreters: &["sh", "bash", "zsh", "dash", ".", "source"],
    module_file: |_| None,
    mutations: &super::mutations::MUTATIONS,
    test_paths: pattern!(r"(?:^|/)test[_-][^/]*\.sh$|[_-](?:tests?|spec)\.sh$|\.bats$"),
    snapshot_endings: &[],
    fixture_paths: never(),
    build_script_paths: never(),
    site_paths: never(),
    defines_tests: false,
    has_spec_folders: true,
    settings_paths: pattern!(r"(?:^|/)\.shellcheckrc$"),
    runner_paths: never(),
    lists_test_files: false,
    manifests: &[],
    task_runners: &super::TASK_RUNNERS,
    scripts: None,
    import_keywords: &[],
    test_module: never(),
    declaration: never(),
    global_effect: never(),
    // Under `set -e` any command is a check, so this is the start of each line that does more than print.
    assertion: pattern!(
        r"(?m)^[ \t]*(?:[./$\[!]|(?:grep|diff|cmp|test|sh|bash|python3?|node|make|assert\w*|check\w*)\b)|\|"
    ),
    suppression: pattern!(r"#\s*shellcheck disable[^\r\n]*"),
    detects_tests: pattern!(r"\$\{?(?:BATS_TEST_\w+|MAKELEVEL)"),
    patches_tests: never(),
    always_equal: never(),
    swallows: never(),
    stub: never(),
    debugger: pattern!(r"(?m)^[ \t]*set -x\b"),
    print: never(),
};

fn part<'a>(node: Node<'a>, text: &'a str) -> Option<Part<'a>> {
    (node.kind() == "function_definition").then(|| Part::named(node, text, |name| name.starts_with("test")))?
}
