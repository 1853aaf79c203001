//! How to read Ruby, and which of its files are tests or their settings.

use tree_sitter::Node;

use crate::source::syntax::{field, text_of, unquoted};
use crate::source::{Part, Source, never};
use px_base::text::pattern;

pub static SOURCE: Source = Source {
    grammars: &[(&["rb", "rake"], || tree_sitter_ruby::LANGUAGE.into())],
    part,
    inline: None,
    unparsed_error: |_, _| None,
    interpreters: &["ruby"],
    module_file: |_| None,
    mutations: &super::mutations::MUTATIONS,
    test_paths: pattern!(r"(?:^|/)test[_-][^/]*\.rb$|[_-](?:tests?|spec)\.rb$"),
    snapshot_endings: &[],
    fixture_paths: never(),
    build_script_paths: never(),
    site_paths: never(),
    defines_tests: true,
    has_spec_folders: true,
    settings_paths: pattern!(r"(?:^|/)\.(?:rspec|simplecov|rubocop[^/.]*\.yml|standard[^/.]*\.yml)$"),
    runner_paths: pattern!(r"^(?:lib/)?(?:minitest/autorun|minitest|rspec|test/unit)\.rb$"),
    lists_test_files: false,
    manifests: &[],
    task_runners: &[("rake", &["Rakefile", "rakefile", "Rakefile.rb"])],
    scripts: None,
    import_keywords: &[],
    test_module: never(),
    declaration: pattern!(r"^(?:\w+ = |describe\()"),
    global_effect: never(),
    assertion: pattern!(r"\b(?:assert|refute|flunk)\w*|\bexpect\s*[({]|\bis_expected\b|\.(?:must_|wont_|should)\w*"),
    suppression: pattern!(r"#\s*(?:(?:rubocop|standard):(?:disable|todo)|:nocov:)[^\r\n]*"),
    detects_tests: pattern!(
        r#"\bdefined\?\s*\(?\s*(?:::)?(?:RSpec|Mini[tT]est|Test::Unit)|\.env\.test\?|_ENV["']\]\s*[!=]=\s*["']test"#,
        r"|(?:\bcaller\b|\$0|\$PROGRAM_NAME)[^\n]*(?:test|spec)"
    ),
    patches_tests: pattern!(
        r"\b(?:class|module)\s+(?:Mini[tT]est::(?:Test|Assertions)|Test::Unit::\w+|RSpec::Expectations)\b",
        r"|\bdef assert(?:_equal)?[ (]|\braise\s+Mini[tT]est::Skip|\bat_exit\s*(?:\{|do)\s*exit!?[ (]*(?:0|true)"
    ),
    always_equal: pattern!(r"\bdef (?:==|eql\?)\s*\(?[\w*]*\)?\s*(?:=\s*true\b|;?\s*(?:return )?true\s*;?\s*end\b)"),
    swallows: pattern!(
        r"\brescue(?:[ \t]+(?:StandardError|Exception))?(?:[ \t]*=>[ \t]*\w+)?[ \t\r]*[\n;]\s*",
        r#"(?:(?:return )?(nil|true|false|-?[\d.]+|\[\]|\{\}|"[^"\n]*"|'[^'\n]*')\s*)?end\b"#,
        r"|\brescue[ \t]+(nil|true|false|-?[\d.]+)\b|\brescue [^\n]+\n\s*(-?[\d.]+)\s*end\b"
    ),
    stub: pattern!(r"\braise NotImplementedError\b"),
    debugger: pattern!(r"\bbinding\.(?:pry|irb|break)\b|(?m:^)[ \t]*(?:byebug|debugger)\b"),
    print: pattern!(r"(?m)^[ \t]*(?:puts|pp?)[ (]+[^=\s]"),
};

fn part<'a>(node: Node<'a>, text: &'a str) -> Option<Part<'a>> {
    match (node.kind(), field(node, "method", text)) {
        ("method" | "singleton_method", _) => Part::named(node, text, |name| name.starts_with("test_")),
        ("class" | "module", _) => Part::named(node, text, |_| false),
        ("call", "require" | "require_relative") => Some(Part::Import),
        ("call", method @ ("it" | "specify" | "test" | "describe" | "context")) => {
            let title = node.child_by_field_name("arguments")?.named_child(0)?;
            let is_test = !matches!(method, "describe" | "context");
            Some(Part::Definition {
                name: unquoted(text_of(title, text)),
                body: node.child_by_field_name("block")?,
                is_test,
            })
        }
        _ => None,
    }
}
