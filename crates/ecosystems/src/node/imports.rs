//! The packages that JavaScript source imports, and whether the project declares them.

use crate::source::{Outline, file_name};
use crate::{Import, Imports, Package};
use px_base::text::{Pattern, pattern};

pub static IMPORTS: Imports = Imports { packages, is_provided };

/// What runtimes and hosts supply under a bare name. Newer modules need `node:`.
const BUILT_IN: &str = "assert async_hooks buffer child_process cluster console constants crypto dgram \
    diagnostics_channel dns domain events fs http http2 https inspector module net os path perf_hooks process punycode \
    querystring readline repl stream string_decoder sys timers tls trace_events tty url util v8 vm wasi worker_threads \
    zlib bun vscode @jest/globals";

/// Leaves out `import()`, and a `require` that opens a `try`, as those are how optional packages are loaded.
fn packages(outline: &Outline) -> Vec<Import> {
    static IMPORT: Pattern = pattern!(
        r#"(?-u:\b)(?:from|import|require\()\s*["']((?:@[a-z0-9][a-z0-9._-]*/)?[a-z0-9][a-z0-9._-]*)(?:/[^"'\n]*)?["']"#
    );
    let is_optional = |offset: usize| {
        let statement_start = outline.code[..offset].rfind(['{', '}', ';']).unwrap_or(0);
        outline.code[..statement_start].trim_end().ends_with("try")
    };
    let imports =
        outline.find(&IMPORT).map(|found| Import { offset: found.get_match().start(), package: found[1].into() });
    imports
        .filter(|import| !BUILT_IN.split(' ').any(|name| name == import.package) && !is_optional(import.offset))
        .collect()
}

/// A bare name may also be an alias for a folder of the project's, which a compiler or a bundler resolves.
fn is_provided(folder: Package, package: &str) -> bool {
    let manifests: Vec<String> =
        folder.lineage().filter(|above| above.has("package.json")).map(|above| above.text("package.json")).collect();
    let types = format!("\"@types/{package}\"");
    let declares = |manifest: &String| manifest.contains(&format!("\"{package}\"")) || manifest.contains(&types);

    let root = folder.at("");
    let first_part = package.split('/').next().unwrap_or(package);
    let is_source_folder = |path: &str| {
        let from_source_root = path.rsplit_once("src/").map_or(path, |(_, inside)| inside);
        from_source_root.split(['/', '.']).next() == Some(first_part)
    };
    let holds_aliases = |path: &str| file_name(path).contains("config.") || file_name(path).starts_with("tsconfig");
    let names_alias =
        |settings: String| ['"', '\''].iter().any(|quote| settings.contains(&format!("{quote}{first_part}")));
    manifests.is_empty()
        || manifests.iter().any(declares)
        || root.paths().any(is_source_folder)
        || root.texts(holds_aliases).any(names_alias)
}
