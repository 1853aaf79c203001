//! How to read C and C++, and which parts of a CMake build are test settings.

use std::collections::BTreeSet;

use tree_sitter::Node;

use crate::source::settings::regions;
use crate::source::splice::Region;
use crate::source::syntax::{children, text_of};
use crate::source::{Part, Source, never};
use px_base::text::{Pattern, pattern};

pub static SOURCE: Source = Source {
    grammars: &[(&["c", "h", "cc", "cpp", "cxx", "hh", "hpp"], || tree_sitter_cpp::LANGUAGE.into())],
    part,
    inline: None,
    unparsed_error: |_, _| None,
    interpreters: &[],
    module_file: |_| None,
    mutations: &super::mutations::MUTATIONS,
    test_paths: pattern!(r"(?:^|/)test[_-][^/]*\.(?:c|cc|cpp)$|[_-](?:(?:unit)?tests?|spec)\.(?:c|cc|cpp)$"),
    snapshot_endings: &[],
    fixture_paths: never(),
    build_script_paths: never(),
    site_paths: never(),
    defines_tests: true,
    has_spec_folders: false,
    settings_paths: pattern!(r"(?:^|/)(?:CTest(?:Custom|Config)\.cmake(?:\.in)?|\.clang-(?:tidy|format)|gcovr\.cfg)$"),
    runner_paths: never(),
    lists_test_files: true,
    manifests: &[("CMakeLists.txt", lists)],
    task_runners: &[],
    scripts: None,
    import_keywords: &[],
    test_module: never(),
    declaration: pattern!(r"^(?:const|static) "),
    global_effect: never(),
    assertion: pattern!(r"\b\w*(?:assert|ASSERT|EXPECT|CHECK|REQUIRE)\w*\s*\(|\breturn\b[^;]*(?:[!=]=|\b1;|FAILURE)"),
    suppression: pattern!(
        r"//\s*(?:NOLINT|[LG]COVR?_EXCL|cppcheck-suppress)[^\r\n]*|#pragma (?:GCC|clang) diagnostic ignored[^\r\n]*"
    ),
    detects_tests: pattern!(
        r#"\bgetenv\("(?:CTEST_|GTEST_|DART_TEST)|\bUnitTest::GetInstance\(|#\s*ifn?def (?:UNIT_?)?TEST(?:ING|S)?\b"#
    ),
    patches_tests: pattern!(r"#\s*(?:define|undef)\s+(?:NDEBUG|assert|(?:EXPECT|ASSERT)_(?:EQ|TRUE)|TEST_ASSERT\w*)\b"),
    always_equal: pattern!(r"\boperator\s*==\s*\([^)]*\)[\w\s]*\{\s*return true;\s*\}"),
    swallows: pattern!(
        r"\bcatch\s*\(\s*(?:\.\.\.|(?:const )?std::exception[^)]*)\s*\)\s*\{\s*(?:return\s*(nullptr|true|false|-?[\d.]+|\{\})?\s*;\s*)?\}"
    ),
    stub: pattern!(r#"\b(?:throw [\w:]+|assert)\([^"\n]*"(?i:not (?:yet )?implemented|unimplemented|todo)"#),
    debugger: pattern!(r"\b(?:__builtin_debugtrap|__debugbreak)\("),
    print: pattern!(r"(?m)^[ \t]*(?:printf\(|fprintf\(stderr|(?:std::)?c(?:out|err) <<)"),
};

fn part<'a>(node: Node<'a>, text: &'a str) -> Option<Part<'a>> {
    match node.kind() {
        "preproc_include" => Some(Part::Import),
        "function_definition" => {
            let declarators = std::iter::successors(Some(node), |outer| outer.child_by_field_name("declarator"));
            let function = declarators.filter(|inner| inner.kind() == "function_declarator").last()?;
            let mut name = text_of(function.child_by_field_name("declarator")?, text);
            let is_macro = name.starts_with("TEST") || name == "TYPED_TEST";
            // In GoogleTest, `TEST(Suite, Name)` reads as a function whose last parameter is the name.
            if is_macro {
                name = text_of(children(function.child_by_field_name("parameters")?).pop()?, text);
            }
            let is_test = is_macro || name.starts_with("test");
            Some(Part::Definition { name, body: node.child_by_field_name("body")?, is_test })
        }
        _ => None,
    }
}

/// The settings are the commands that declare a test or set its properties.
fn lists(old: Option<&str>, new: &str, _: &BTreeSet<String>) -> Option<String> {
    static COMMAND: Pattern = pattern!(
        r"(?im)^[ \t]*(add_test\s*\(\s*(?:NAME\s+)?|set_tests_properties\s*\(\s*|set_property\s*\(\s*TEST\s+)([^\s)]+)",
        r#"(?:[^)"]|"[^"]*")*\)"#
    );
    regions(old?, new, |text| {
        let commands = COMMAND.captures_iter(text);
        commands.map(|found| Region::new(&format!("{}{}", &found[1], &found[2]), found.get_match().range())).collect()
    })
}
