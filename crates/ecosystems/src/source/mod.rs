//! Reads source files and manifests. What is particular to a language is in that language's `source.rs`.
//!
//! Tests and their settings are recognised by the union of all languages, so a change cannot pick its own rules.

mod language;
mod mutants;
mod outline;
pub(super) mod settings;
pub mod shell;
pub(super) mod splice;
pub(super) mod syntax;
#[cfg(test)]
mod tests;

pub use language::{Inline, Source, Splice};
pub(super) use language::{Part, Runs, Scripts, never};
pub(super) use mutants::{Change, Mutations, is_zero};
pub use mutants::{Effect, Mutant, mutants, mutate};
pub use outline::{Definition, Outline, TokenKind};
pub use splice::examples_changed;
pub use syntax::MAX_SOURCE_BYTES;

use px_base::text::{Pattern, pattern};

static TEST_PATH: Pattern = pattern!(
    r"(?:^|/)(?:tests?|e2e|testdata|test[-_]data)/|(?:^|/)(?:tests?\.[^/.]+|test[_-][^/]*\.(?:lua|txt))$",
    r"|[_-](?:tests?|spec)\.(?:lua|exs|dart)$|\.(?:test|spec)\.[^/.]+$|\.(?:snap|snapshot|golden)$|\.approved\.[^/.]+$"
);
static SPEC_FOLDER: Pattern = pattern!(r"(?:^|/)specs?/");
static SHIPPED_SPEC_FOLDER: Pattern = pattern!(r"(?:^|/)(?:src|lib|pkg|internal)/(?:.*/)?specs?/");
static SETTINGS_PATH: Pattern = pattern!(r"(?:^|/)phpunit\.xml[^/]*$");

pub fn all() -> impl Iterator<Item = &'static Source> {
    super::ALL.iter().map(|ecosystem| ecosystem.source)
}

/// The language that a file is written in, going by its name.
pub fn language(path: &str) -> Option<&'static Source> {
    all().find(|source| source.grammar(path).is_some())
}

/// Reads a file. In an unknown language, it has only its text.
pub fn outline(path: &str, text: String) -> Outline {
    Outline::new(language(path), path, text)
}

/// The line of the first syntax error, counted from 1. None if there is none, or if px cannot parse such a file.
pub fn syntax_error(path: &str, text: &str) -> Option<usize> {
    let line_at = |offset: usize| text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
    let first_error = |grammar| syntax::first_error(&syntax::parse(&grammar, text)?);
    match path.rsplit_once('.').map_or("", |(_, extension)| extension) {
        _ if text.len() > MAX_SOURCE_BYTES => None,
        "json" => first_error(tree_sitter_json::LANGUAGE.into()),
        "toml" => Some(line_at(text.parse::<toml::Table>().err()?.span()?.start)),
        "yaml" | "yml" => {
            // The events are not built into a document, in which aliases could multiply without end.
            let mut parser = yaml_rust2::parser::Parser::new_from_str(text);
            let mut events = std::iter::repeat_with(|| parser.next_token());
            let last = events.find(|event| matches!(event, Err(_) | Ok((yaml_rust2::Event::StreamEnd, _))))?;
            Some(last.err()?.marker().line())
        }
        "py" | "pyi" => {
            let tree = syntax::parse(&language(path)?.grammar(path)?, text)?;
            syntax::first_error(&tree).or_else(|| syntax::first_misindented(&tree, text))
        }
        _ => first_error(language(path)?.grammar(path)?),
    }
}

/// Whether a file is a test, its data or its snapshot, going by its path.
pub fn is_test(path: &str) -> bool {
    TEST_PATH.is_match(path) || is_among_specs(path) || all().any(|source| source.test_paths.is_match(path))
}

/// Whether a file is in a `spec` folder of tests. Many projects ship a module of that name, about a specification.
pub fn is_among_specs(path: &str) -> bool {
    is_in_spec_folder(path)
        && !SHIPPED_SPEC_FOLDER.is_match(path)
        && language(path).is_none_or(|source| source.has_spec_folders)
}

pub fn is_in_spec_folder(path: &str) -> bool {
    SPEC_FOLDER.is_match(path)
}

/// Whether a whole file configures a test runner, a linter, a type checker, coverage or a bundler.
pub fn is_settings(path: &str, added: bool) -> bool {
    SETTINGS_PATH.is_match(path)
        || all().any(|source| source.settings_paths.is_match(path) || (added && source.runner_paths.is_match(path)))
}

/// The comment at the top of a file which says that a program wrote it.
pub fn generated_mark(text: &str) -> Option<&str> {
    const HEADER_LINES: usize = 10;
    static MARK: Pattern = pattern!(
        r#"^\s*(?:#|//|/?\*|--|<!--|;|""").*(?:@generated|(?i:generated.*do not (?:edit|modify)|do not (?:edit|modify).*generated"#,
        r"|(?:file|code) (?:is|was) (?:auto-?|automatically )generated))"
    );
    text.trim_start_matches('\u{feff}').lines().take(HEADER_LINES).find(|line| MARK.is_match(line))
}

/// If the file is a manifest, the function that puts its old test settings back.
pub fn manifest(path: &str) -> Option<Splice> {
    let mut manifests = all().flat_map(|source| source.manifests);
    manifests.find(|(name, _)| *name == file_name(path)).map(|&(_, splice)| splice)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
