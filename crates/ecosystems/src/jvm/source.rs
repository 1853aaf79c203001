//! How to read Java and Kotlin, and which parts of a Maven or Gradle build are test settings.

use std::collections::BTreeSet;

use tree_sitter::Node;

use crate::source::settings::regions;
use crate::source::splice::Region;
use crate::source::syntax::{children, text_of};
use crate::source::{Part, Source, never};
use px_base::text::{Pattern, pattern};

pub static SOURCE: Source = Source {
    grammars: &[
        (&["java"], || tree_sitter_java::LANGUAGE.into()),
        (&["kt", "kts"], || tree_sitter_kotlin_ng::LANGUAGE.into()),
    ],
    part,
    inline: None,
    unparsed_error: |_, _| None,
    interpreters: &[],
    module_file: |_| None,
    mutations: &super::mutations::MUTATIONS,
    test_paths: pattern!(r"(?:^|/)src/(?:[^/.]+Test|testFixtures|it)/"),
    snapshot_endings: &[],
    fixture_paths: never(),
    build_script_paths: never(),
    site_paths: never(),
    defines_tests: true,
    has_spec_folders: false,
    settings_paths: pattern!(
        r"(?:^|/)(?:\.mvn/(?:maven|jvm)\.config|junit-platform\.properties|testng\.xml",
        r"|(?:checkstyle|spotbugs|pmd)[^/]*\.xml|detekt[^/]*\.yml)$"
    ),
    runner_paths: pattern!(r"(?:^|/)(?:java|kotlin)/org/(?:junit|testng|assertj|hamcrest)/"),
    lists_test_files: false,
    manifests: &[("pom.xml", pom), ("build.gradle", gradle), ("build.gradle.kts", gradle)],
    task_runners: &[],
    scripts: None,
    import_keywords: &["import"],
    test_module: never(),
    declaration: pattern!(r"^(?:const|var) "),
    global_effect: never(),
    assertion: pattern!(r"\bassert\w*|\b(?:verify|fail|expect\w*)\s*[({]|\bshould[A-Z]\w*[ (<]"),
    suppression: pattern!(
        r"@(?:file:)?Suppress(?:Warnings|FBWarnings)?\([^)]*\)|//\s*(?:NOPMD|NOSONAR|CHECKSTYLE:? ?OFF)[^\r\n]*"
    ),
    detects_tests: pattern!(
        r#""(?:org\.junit|org\.testng|surefire\.|org\.gradle\.test\.worker)|getStackTrace\(\)[^;]*"[tT]est"#
    ),
    patches_tests: pattern!(
        r"\bAssum(?:e|ptions)\.\w+\(|\bthrow (?:new )?[\w.]*(?:TestAborted|AssumptionViolated)Exception"
    ),
    always_equal: pattern!(r"\bequals\([^()]+\)(?:\s*:\s*Boolean)?\s*(?:\{\s*return true;?\s*\}|=\s*true\b)"),
    swallows: pattern!(
        r"\bcatch\s*\((?:final |\w+: )?(?:Exception|Throwable|RuntimeException)\b[^)]*\)\s*\{\s*",
        r#"(?:(?:return\s*)?(null|true|false|-?[\d.]+[LfFdD]?|"[^"\n]*")?\s*;?\s*)?\}"#,
        r"|\bcatch\s*\([^)]*\)\s*\{\s*return (-?[\d.]+)[LfFdD]?;?\s*\}"
    ),
    stub: pattern!(r#"\bTODO\(|\bthrow new \w+\("(?i:not (?:yet )?implemented|unimplemented|todo)"#),
    debugger: pattern!(r"\bThread\.dumpStack\("),
    print: pattern!(r"(?m)^[ \t]*(?:System\.(?:out|err)\.print\w*|println)\("),
};

fn part<'a>(node: Node<'a>, text: &'a str) -> Option<Part<'a>> {
    static MARK: Pattern = pattern!(r"@(?:[\w.]*Test|TestFactory|Property)\b");
    match node.kind() {
        "import_declaration" | "package_declaration" | "package_header" => Some(Part::Import),
        "import" if node.is_named() => Some(Part::Import),
        "method_declaration" | "function_declaration" => {
            let is_marked = |part: Node| part.kind() == "modifiers" && MARK.is_match(text_of(part, text));
            Part::named(node, text, |name| name.starts_with("test") || children(node).into_iter().any(is_marked))
        }
        "class_declaration" | "interface_declaration" | "enum_declaration" | "record_declaration" => {
            Part::named(node, text, |_| false)
        }
        _ => None,
    }
}

/// The settings are the properties that switch checks off, and the configuration of the plugins that run them.
fn pom(old: Option<&str>, new: &str, _: &BTreeSet<String>) -> Option<String> {
    static PROPERTY: Pattern = pattern!(
        r"^(?:skip(?:Tests|ITs)?|test|(?:excludedG|g)roups|testFailureIgnore|testSourceDirectory",
        r"|(?:maven\.test|surefire|failsafe|jacoco|checkstyle|pmd|spotbugs)\.(?:skip|fail|exclude|include|rerun).*)$"
    );
    static PLUGIN: Pattern = pattern!(r"surefire|failsafe|jacoco|checkstyle|pmd|spotbugs");
    regions(old?, new, |text| {
        let Ok(document) = roxmltree::Document::parse(text) else { return Vec::new() };
        let mut found: Vec<Region> = Vec::new();
        for node in document.descendants().filter(|node| node.is_element()) {
            let tag = node.tag_name().name();
            let plugin = node.ancestors().find(|outer| outer.tag_name().name() == "plugin");
            let id = plugin.and_then(|plugin| plugin.children().find(|part| part.tag_name().name() == "artifactId"));
            let id = id.and_then(|id| id.text()).unwrap_or_default();
            let is_setting = match plugin {
                Some(_) => PLUGIN.is_match(id) && tag == "configuration",
                None => PROPERTY.is_match(tag),
            };
            if is_setting && found.last().is_none_or(|outer| outer.range.end <= node.range().start) {
                found.push(Region { scope: id.into(), name: tag.into(), range: node.range() });
            }
        }
        found
    })
}

/// A build script is a program. The settings are the statements that open with a test or lint task's name,
/// each with the lines that are indented under it.
fn gradle(old: Option<&str>, new: &str, _: &BTreeSet<String>) -> Option<String> {
    static OPENING: Pattern = pattern!(
        r"(?m)^([ \t]*)((?:tasks\.)?(?:test|check|jacocoTest\w*|checkstyle|detekt)\s*[{.]",
        r#"|tasks\.\w+[(<]+(?:Test\b|["']test["'])|gradle\.startParameter\.excludedTaskNames).*\n?"#
    );
    regions(old?, new, |text| {
        let mut found: Vec<Region> = Vec::new();
        for opening in OPENING.captures_iter(text) {
            let mut range = opening.get_match().range();
            for line in text[range.end..].split_inclusive('\n').filter(|_| opening[0].trim_end().ends_with('{')) {
                range.end += line.len();
                if !line.trim().is_empty() && line.len() - line.trim_start().len() <= opening[1].len() {
                    break;
                }
            }
            if found.last().is_none_or(|outer| outer.range.end <= range.start) {
                found.push(Region::new(&opening[2], range));
            }
        }
        found
    })
}
