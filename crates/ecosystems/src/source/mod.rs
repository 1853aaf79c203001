//! Reads source files and manifests. What is particular to a language is in that language's `source.rs`.
//!
//! Tests and their settings are recognised by the union of all languages, so a change cannot pick its own rules.

mod language;
mod mutants;
mod outline;
mod paths;
pub(super) mod settings;
pub(super) mod splice;
pub(super) mod syntax;
#[cfg(test)]
mod tests;

pub use crate::make::{holds_tasks, lists_only, may_be_shell_script};
pub use language::{Inline, Source, Splice};
pub(super) use language::{Part, Runs, Scripts, never};
pub(super) use mutants::{Change, Mutations, is_zero};
pub use mutants::{Effect, Mutant, build_error, mutants, mutate};
pub use outline::{Definition, Outline, TokenKind};
pub use paths::{is_among_specs, is_ci, is_in_spec_folder, is_settings, is_snapshot, is_test, matches_path};
pub use splice::examples_changed;
pub use syntax::MAX_SOURCE_BYTES;

use px_base::text::{Pattern, pattern};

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
    match path.rsplit_once('.').map_or("", |(_, extension)| extension) {
        _ if text.len() > MAX_SOURCE_BYTES => None,
        "json" => syntax::first_error(&syntax::parse(&tree_sitter_json::LANGUAGE.into(), text)?),
        "toml" => Some(line_at(text.parse::<toml::Table>().err()?.span()?.start)),
        "yaml" | "yml" => {
            // The events are not built into a document, in which aliases could multiply without end.
            let mut parser = yaml_rust2::parser::Parser::new_from_str(text);
            let mut events = std::iter::repeat_with(|| parser.next_token());
            let last = events.find(|event| matches!(event, Err(_) | Ok((yaml_rust2::Event::StreamEnd, _))))?;
            Some(last.err()?.marker().line())
        }
        _ => {
            let language = language(path)?;
            let tree = syntax::parse(&language.grammar(path)?, text)?;
            syntax::first_error(&tree).or_else(|| (language.unparsed_error)(&tree, text))
        }
    }
}

/// The first lines of a file, if a comment among them says that a program wrote it.
pub fn generated_header(text: &str) -> Option<&str> {
    const HEADER_LINES: usize = 10;
    static MARK: Pattern = pattern!(
        r#"^\s*(?:#|//|/?\*|--|<!--|;|""").*(?:@generated|(?i:generated.*do not (?:edit|modify)|do not (?:edit|modify).*generated"#,
        r"|(?:file|code) (?:is|was) (?:auto-?|automatically )generated))"
    );
    let text = settings::without_mark(text);
    let header = &text[..text.split_inclusive('\n').take(HEADER_LINES).map(str::len).sum()];
    header.lines().any(|line| MARK.is_match(line)).then_some(header)
}

/// If the file is a manifest, the function that puts its old test settings back.
pub fn manifest(path: &str) -> Option<Splice> {
    let mut manifests = all().flat_map(|source| source.manifests);
    manifests.find(|(name, _)| *name == file_name(path)).map(|&(_, splice)| splice)
}

/// If `program` is a task runner such as `make`, the names of the files that it takes its tasks from.
pub fn task_files(program: &str) -> Option<&'static [&'static str]> {
    let mut runners = all().flat_map(|source| source.task_runners);
    runners.find(|(runner, _)| *runner == program).map(|&(_, files)| files)
}

/// The files that a module of this name would be, in the languages that name modules apart from their paths.
pub fn module_files(name: &str) -> impl Iterator<Item = String> {
    all().filter_map(move |source| (source.module_file)(name))
}

/// Whether a line is punctuation, a comment, or a statement that cannot fail. It serves for every language at once,
/// as it is also asked about files in none that px knows.
pub fn is_trivial(line: &str) -> bool {
    static TRIVIAL: Pattern =
        pattern!(r"^(?:[@-]?(?:pass|true|:|exit 0|return|\.\.\.|echo\b[^|&;]*)|Ok\(\(|(?:#|//).*|)[(){}\];, ]*$");
    TRIVIAL.is_match(line)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
