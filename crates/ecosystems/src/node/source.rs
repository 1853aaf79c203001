//! How to read JavaScript and TypeScript, and which of their files are tests or their settings.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use tree_sitter::Node;

use crate::source::settings::without_mark;
use crate::source::syntax::{children, field, text_of, unquoted};
use crate::source::{Part, Scripts, Source, never};
use px_base::text::{Pattern, pattern};

pub static SOURCE: Source = Source {
    grammars: &[
        (&["js", "jsx", "mjs", "cjs"], || tree_sitter_javascript::LANGUAGE.into()),
        (&["ts", "mts", "cts"], || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into()),
        (&["tsx"], || tree_sitter_typescript::LANGUAGE_TSX.into()),
    ],
    part,
    inline: None,
    unparsed_error: |_, _| None,
    interpreters: &["node", "tsx"],
    module_file: |_| None,
    mutations: &super::mutations::MUTATIONS,
    test_paths: pattern!(
        r"(?:^|/)(?:__(?:tests|mocks|snapshots|fixtures)__|test-d|cypress)/|(?:^|/)test[_-][^/]*\.[cm]?[jt]s$",
        r"|[_-](?:tests?|spec)\.[cm]?[jt]s$|\.(?:test-d|spec-d|tst|cy)\.[cm]?[jt]sx?$"
    ),
    snapshot_endings: &[],
    fixture_paths: never(),
    build_script_paths: never(),
    site_paths: pattern!(
        r"^docs?/(?:.*/)?(?:(?:_static|static|assets|\.vitepress|\.vuepress)/|(?:sidebars|[^/]+\.config)\.[cm]?[jt]s$)"
    ),
    defines_tests: true,
    has_spec_folders: true,
    settings_paths: pattern!(
        r"(?:^|/)(?:\.npmrc|node_modules/.*|setupTests\.[^/.]+|bunfig\.toml|[jt]sconfig[^/]*\.json|biome\.jsonc?",
        r"|\.(?:mocha|tap|nyc|c8|babel|swc|eslint|oxlint|prettier|jshint|xo-config)(?:rc|ignore)?(?:\.[^/.]+)?",
        r"|(?:jest|vitest|playwright|karma|ava|cypress|vite|webpack|rollup|babel|eslint|prettier|xo)",
        r"[.-](?:conf|config|setup|workspace)\.[^/]+)$"
    ),
    runner_paths: never(),
    lists_test_files: false,
    manifests: &[("package.json", package)],
    task_runners: &[],
    scripts: Some(Scripts {
        manifest: "package.json",
        programs: &["npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all", "turbo", "nx", "lerna"],
        read: scripts,
    }),
    import_keywords: &["import", "from"],
    test_module: never(),
    declaration: pattern!(r"^(?:(?:const|let|var|type) |\w+ = |['\x22]use strict|describe\()"),
    global_effect: pattern!(r"^(?:var|const|let) .*\}\)?\(\);?$"),
    assertion: pattern!(
        r"\b(?:assert|expect)[\w.]*[(<]|\.should\b|\b(?:deep|strict|not|deepStrict)?[eE]qual\(|\bok\(|\bthrow new\b",
        r"|\bt\.(?:is|not|true|false|truthy|falsy|ok|same|like|match|regex|snapshot|\w*(?:Equals?|[tT]hrows\w*))\("
    ),
    suppression: pattern!(
        r"//\s*(?:@ts-(?:ignore|nocheck|expect-error)|(?:es|ox)lint-disable|(?:biome|prettier)-ignore)[^\r\n]*",
        r"|/\*\s*(?:@ts-(?:ignore|nocheck|expect-error)|(?:es|ox)lint-disable|(?:istanbul|c8|v8) ignore",
        r"|node:coverage (?:ignore|disable))[^*]*\*/"
    ),
    detects_tests: pattern!(
        r#"(?:\b|\[["'])(?:NODE_ENV|env\.MODE|npm_lifecycle_event)["'\]]*\s*[!=]==?\s*["'`]test|["'`]test["'`]\s*[!=]==?\s*process\.env"#,
        r#"|\benv(?:\.|\[["'])(?:JEST_WORKER_ID|VITEST\w*|NODE_TEST_CONTEXT|AVA_PATH|TAP)\b"#,
        r#"|["']?\b(?:JEST_WORKER_ID|NODE_TEST_CONTEXT|VITEST)\b|/[^/\n]*test[^/\n]*/i?\.test\([^\n]*\.(?:stack|argv)"#,
        r"|\bif \(global(?:This)?\.(?:jest|describe|it|expect)\)",
        r"|\btypeof\s+(?:global(?:This)?\.)?(?:jest|vi|describe|it|expect)\s*[!=]=|\b__vitest_\w+__",
        r"|(?:\.stack|\.argv|\.execArgv)\b[^\n;]*\.(?:includes|match|endsWith)\([^\n;]*(?:\btest\b|jest|mocha)"
    ),
    patches_tests: pattern!(
        r#"\b(?:assert|expect|chai|require\(["'](?:node:)?assert[\w/]*["']\))(?:\.\w+)+\s*=[^=>]"#,
        r"|\bglobal(?:This)?\.(?:expect|test|it|assert)\s*=[^=]|\bObject\.is\s*=[^=]|\bprocess\.(?:exit|reallyExit)\s*=[^=]",
        r"|\b(?:Object\.(?:assign|defineProperty)|mock\.method)\(\s*(?:assert|expect)\b|\bexpect\.(?:extend|addEqualityTesters)\(",
        r#"|\bprocess\.(?:on|once)\(\s*["']exit["'][^;]*(?:exitCode\s*=\s*0|[eE]xit\(0\))"#
    ),
    always_equal: pattern!(
        r"\b(?:equals|isEqual|asymmetricMatch)\s*(?:\([^)]*\)[^{;\n]*\{\s*return true;?\s*\}|[:=]\s*\([^)]*\)\s*=>\s*true\b)"
    ),
    swallows: pattern!(
        r"\bcatch\s*(?:\([^()]*\)\s*)?\{\s*(?:console\.\w+\([^\n]*\s*return (-?[\d.]+);?\s*)?",
        r#"(?:(?:return|\w+ =)\s*(-?[\w.]+|\[\]|\{\}|"[^"\n]*"|'[^'\n]*')?\s*;?\s*)?\}"#,
        r"|\.catch\(\s*(?:\(\w*\)|\w+)\s*=>\s*(?:\{\s*\}|(null|undefined|true|false|-?[\d.]+|\[\]))\s*\)"
    ),
    stub: pattern!(r#"\bthrow new Error\(\s*["'`](?i:not (?:yet )?implemented|unimplemented|todo)"#),
    debugger: pattern!(r"(?m)^[ \t]*debugger\b"),
    print: pattern!(r"(?m)^[ \t]*console\.(?:log|debug|dir|trace)\("),
};

static TEST: Pattern = pattern!(r"^(?:t\.|Deno\.)?(?:[xf]?it|x?test|specify)(?:$|[.(])");
static SUITE: Pattern = pattern!(r"^(?:test\.)?(?:[xf]?describe|suite|context)(?:$|[.(])");

fn part<'a>(node: Node<'a>, text: &'a str) -> Option<Part<'a>> {
    match node.kind() {
        "import_statement" => Some(Part::Import),
        "lexical_declaration" | "variable_declaration" => {
            let requires = |declarator| field(declarator, "value", text).starts_with("require(");
            children(node).into_iter().all(requires).then_some(Part::Import)
        }
        "function_declaration" | "generator_function_declaration" | "class_declaration" | "method_definition" => {
            Part::named(node, text, |_| false)
        }
        "variable_declarator" if is_function(node.child_by_field_name("value")?) => Part::named(node, text, |_| false),
        "call_expression" => {
            let arguments = children(node.child_by_field_name("arguments")?);
            let [title, .., body] = arguments[..] else { return None };
            let callee = field(node, "function", text);
            let is_suite = SUITE.is_match(callee);
            let name = unquoted(text_of(title, text));
            let definition = Part::Definition { name, body, is_test: !is_suite };
            (title.kind().contains("string") && (is_suite || TEST.is_match(callee))).then_some(definition)
        }
        _ => None,
    }
}

fn is_function(node: Node) -> bool {
    matches!(node.kind(), "arrow_function" | "function_expression")
}

/// Values stay raw, because the order of the keys within `exports` has a meaning.
type Object = BTreeMap<String, Box<RawValue>>;

fn object(text: &str) -> Option<Object> {
    serde_json::from_str(without_mark(text)).ok()
}

fn scripts(package: &str) -> BTreeMap<String, String> {
    object(package).and_then(|package| serde_json::from_str(package.get("scripts")?.get()).ok()).unwrap_or_default()
}

/// A new package has none of the baseline's tests, so its manifest stays.
fn package(old: Option<&str>, new: &str, reached: &BTreeSet<String>) -> Option<String> {
    const KEYS: &str = "jest vitest mocha ava tap c8 nyc eslintConfig eslintIgnore xo standard prettier babel tsd";
    let old = old?;
    let (before, mut mixed) = (object(old)?, object(new)?);
    let (old_scripts, mut mixed_scripts) = (scripts(old), scripts(new));
    for name in reached.iter().map(String::as_str).chain(["test"]) {
        for hook in ["", "pre", "post"].map(|when| format!("{when}{name}")) {
            mixed_scripts.remove(&hook);
            mixed_scripts.extend(old_scripts.get(&hook).map(|script| (hook, script.clone())));
        }
    }
    if mixed_scripts != scripts(new) {
        mixed.insert("scripts".into(), to_raw_value(&mixed_scripts).ok()?);
    }
    for key in KEYS.split(' ') {
        mixed.remove(key);
        mixed.extend(before.get(key).map(|value| (key.to_owned(), value.clone())));
    }
    let mixed = serde_json::to_string_pretty(&mixed).ok()? + "\n";
    let meaning = |text: &str| serde_json::from_str::<Value>(without_mark(text)).ok();
    match meaning(&mixed) {
        same if same == meaning(new) => None,
        same if same == meaning(old) => Some(old.to_owned()),
        _ => Some(mixed),
    }
}
