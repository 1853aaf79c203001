//! How to read Rust, whose tests and examples mostly share a file with the code.

use std::collections::BTreeSet;
use std::ops::Range;

use toml::{Table, Value};
use tree_sitter::Node;

use crate::source::settings::{copy_key, toml_keys};
use crate::source::splice::Region;
use crate::source::syntax::{self, children, field, start_with_attributes, text_of};
use crate::source::{Inline, Part, Runs, Source, never};
use px_base::text::{Pattern, pattern};

pub static SOURCE: Source = Source {
    grammars: &[(&["rs"], || tree_sitter_rust::LANGUAGE.into())],
    part,
    inline: Some(Inline { tests, end_of, examples }),
    unparsed_error: |_, _| None,
    interpreters: &[],
    module_file: |_| None,
    mutations: &super::mutations::MUTATIONS,
    test_paths: pattern!(r"(?:^|/)proptest-regressions/"),
    snapshot_endings: &[],
    fixture_paths: never(),
    build_script_paths: pattern!(r"(?:^|/)build\.rs$"),
    site_paths: never(),
    defines_tests: true,
    has_spec_folders: false,
    settings_paths: pattern!(
        r"(?:^|/)(?:\.cargo/config(?:\.toml)?|\.config/nextest\.toml|\.?(?:clippy|rustfmt|tarpaulin)\.toml)$"
    ),
    runner_paths: never(),
    lists_test_files: false,
    manifests: &[("Cargo.toml", manifest)],
    task_runners: &[],
    scripts: None,
    import_keywords: &["use", "mod", "super", "crate"],
    test_module: pattern!(r"^mod "),
    declaration: pattern!(r"^(?:(?:const|type|static|impl|mod) |#\[cfg\(test)"),
    global_effect: never(),
    assertion: pattern!(r"\b\w*assert\w*[!(]|\b(?:panic|unreachable)!|\.(?:unwrap|expect)(?:_err)?\(|\bshould_panic\b"),
    suppression: pattern!(r"#!?\[(?:(?:allow|expect)\([^\]]*\)|rustfmt::skip|coverage\(off\))\]"),
    detects_tests: pattern!(
        r#"\bcfg!\(\s*(?:not\(\s*)?test\b|#\[cfg\(not\(test\)\)\]|"(?:RUST_TEST_|NEXTEST)"#,
        r"|#\[cfg\(test\)\]\s*(?:return\b|if\b|let\b|\{)|\bcfg!\((?:all|any)\([^)]*\btest\b",
        r#"|thread::current\(\)\s*\.name\(\)[^;{]*(?:"[^"]*test|contains\(|ends_with\()|\bcurrent_exe\(\)[^;{]*"/?deps"#
    ),
    patches_tests: pattern!(r"\bmacro_rules!\s*assert(?:_eq|_ne)?\s*[{(]"),
    always_equal: pattern!(r"\bfn eq\([^)]*\)\s*->\s*bool\s*\{\s*(?:return\s+)?true;?\s*\}"),
    swallows: pattern!(
        r"\blet _ = (?:\w+::)*catch_unwind\(|\bcatch_unwind\([^;]*\)\s*\.unwrap_or(?:_default)?\(([^)]*)\)",
        r"|\bErr\(_\w*\)\s*=>\s*(?:return )?(?:Ok\()?(-?\d[\d.]*)|\.parse(?:::<\w+>)?\(\)\s*\.unwrap_or(?:_default)?\((-?[\d.]+)?\)"
    ),
    stub: pattern!(r"\b(?:todo|unimplemented)!\("),
    debugger: pattern!(r"\bdbg!\("),
    print: pattern!(r"(?m)^[ \t]*e?println!\("),
};

static TEST: Pattern = pattern!(r"#\[\s*(?:\w+::)*(?:test|rstest|test_case)\b");
static UNDER_TEST: Pattern = pattern!(r"#\[\s*cfg\(\s*(?:all\(\s*(?:[^()]*,\s*)?)?test\s*[,)]");

fn part<'a>(node: Node<'a>, text: &'a str) -> Option<Part<'a>> {
    match node.kind() {
        "use_declaration" | "extern_crate_declaration" => Some(Part::Import),
        "mod_item" if node.child_by_field_name("body").is_none() => Some(Part::Import),
        "function_item" => Part::named(node, text, |_| TEST.is_match(attributes(node, text))),
        "mod_item" | "struct_item" | "enum_item" | "trait_item" => Part::named(node, text, |_| false),
        _ => None,
    }
}

fn attributes<'a>(node: Node, text: &'a str) -> &'a str {
    &text[start_with_attributes(node)..node.start_byte()]
}

/// An item of a file, a module or an `impl`.
struct Item {
    scope: String,
    name: String,
    /// From the end of the item before it, so that it takes its comments and attributes along.
    range: Range<usize>,
    /// Its doc comment, or the item itself if that is the module's doc comment.
    docs: Range<usize>,
    is_test: bool,
}

/// Lists the items in the order of the text. Those within a test item are left out.
fn items(text: &str) -> Vec<Item> {
    const DEEPEST: usize = 32;
    let mut found = Vec::new();
    let Some(tree) = syntax::parse(&tree_sitter_rust::LANGUAGE.into(), text) else { return found };
    let mut lists = vec![(tree.root_node(), String::new(), 0)];
    while let Some((list, scope, depth)) = lists.pop() {
        let mut start = if depth == 0 { 0 } else { list.start_byte() + 1 };
        let mut docs: Option<Range<usize>> = None;
        let mut is_test = false;
        for node in children(list) {
            let (kind, source) = (node.kind(), text_of(node, text));
            let is_module_doc = source.starts_with("//!") || source.starts_with("/*!");
            if source.starts_with("///") || source.starts_with("/**") || is_module_doc {
                docs = Some(docs.map_or(node.start_byte(), |docs| docs.start)..node.end_byte());
            }
            is_test |= kind == "attribute_item" && (TEST.is_match(source) || UNDER_TEST.is_match(source));
            let ends_module_doc = is_module_doc && !text[node.end_byte()..].trim_start().starts_with("//!");
            if kind == "attribute_item" || (kind.contains("comment") && !ends_module_doc) {
                continue;
            }
            let name = match kind {
                "impl_item" => format!("{} for {}", field(node, "trait", text), field(node, "type", text)),
                _ => field(node, "name", text).to_owned(),
            };
            is_test |= kind == "mod_item" && matches!(name.as_str(), "test" | "tests");
            let body = node.child_by_field_name("body").filter(|body| body.kind() == "declaration_list");
            if let Some(body) = body.filter(|_| !is_test && depth < DEEPEST) {
                lists.push((body, format!("{scope}::{name}"), depth + 1));
            }
            let range = start..node.end_byte();
            start = range.end;
            let docs = docs.take().unwrap_or_default();
            found.push(Item { scope: scope.clone(), name, range, docs, is_test: std::mem::take(&mut is_test) });
        }
    }
    found.sort_by_key(|item| item.range.start);
    found
}

fn tests(text: &str, _: Runs) -> Vec<Region> {
    let items = if text.contains("test") { items(text) } else { Vec::new() };
    let tests = items.into_iter().filter(|item| item.is_test);
    tests.map(|Item { scope, name, range, .. }| Region { scope, name, range }).collect()
}

fn end_of(text: &str, scope: &str) -> Option<usize> {
    let last = items(text).into_iter().rfind(|item| item.scope == scope);
    last.map(|item| item.range.end).or(scope.is_empty().then_some(0))
}

fn examples(text: &str) -> Vec<Region> {
    let items = if text.contains("```") { items(text) } else { Vec::new() };
    let documented = items.into_iter().filter(|item| text[item.docs.clone()].contains("```"));
    documented.map(|Item { scope, name, docs, .. }| Region { scope, name, range: docs }).collect()
}

/// A new crate has none of the baseline's tests, so its manifest stays.
fn manifest(old: Option<&str>, new: &str, _: &BTreeSet<String>) -> Option<String> {
    const KEYS: &str = "test package.autotests lib.test lib.doctest lib.harness profile.test \
                        profile.dev.debug-assertions profile.dev.overflow-checks lints workspace.lints";
    toml_keys(old?, new, KEYS, |old: &Table, mixed: &mut Table| {
        let before = old.get("bin").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_table);
        let binaries = mixed.get_mut("bin").and_then(Value::as_array_mut).into_iter().flatten();
        for binary in binaries.filter_map(Value::as_table_mut) {
            let was = before.clone().find(|was| was.get("name") == binary.get("name"));
            copy_key(was, binary, "test");
            copy_key(was, binary, "harness");
        }
    })
}
