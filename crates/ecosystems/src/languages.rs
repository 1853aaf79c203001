//! Which language a file is in, and which languages a project's test commands reach.

use super::{ALL, Package, cmake, make, rust, source};

/// Languages that px does not read, with their extensions.
const OTHERS: &[(&str, &[&str])] = &[
    ("C#", &["cs"]),
    ("F#", &["fs"]),
    ("Elixir", &["ex", "exs"]),
    ("Erlang", &["erl"]),
    ("Swift", &["swift"]),
    ("Dart", &["dart"]),
    ("Haskell", &["hs"]),
    ("OCaml", &["ml"]),
    ("Perl", &["pl", "pm"]),
    ("Lua", &["lua"]),
    ("Zig", &["zig"]),
    ("R", &["R"]),
    ("Julia", &["jl"]),
    ("Objective-C", &["m", "mm"]),
    ("Clojure", &["clj"]),
    // The commands of another language test these.
    ("JavaScript", &["vue", "svelte"]),
    ("Java or Kotlin", &["scala", "groovy"]),
    ("PHP", &["phtml"]),
];

/// None for a file that is no program's source.
pub fn language_of(path: &str) -> Option<&'static str> {
    let (_, extension) = path.rsplit_once('.')?;
    let known = ALL.iter().find(|ecosystem| ecosystem.source.grammar(path).is_some());
    let other = || OTHERS.iter().find(|(_, extensions)| extensions.contains(&extension));
    known.map(|ecosystem| ecosystem.language).or_else(|| other().map(|(language, _)| *language))
}

/// For a command that px has inferred, which may go to a folder first.
pub fn language_of_command(command: &str) -> Option<&'static str> {
    let programs = command.split("&&").filter_map(|part| part.split_whitespace().next());
    let mut owners = programs.filter_map(|program| ALL.iter().find(|ecosystem| ecosystem.programs.contains(&program)));
    owners.next().map(|ecosystem| ecosystem.language)
}

/// The languages that the other languages' tests stand for. Native extensions and scripts are built or called by other
/// code, so that holds for them unless they have tests of their own.
pub fn tested_through_others(root: Package) -> impl Iterator<Item = &'static str> {
    let has_tests =
        move |language| root.paths().any(|path| source::is_test(path) && language_of(path) == Some(language));
    [rust::RUST.language, cmake::CMAKE.language, make::MAKE.language]
        .into_iter()
        .filter(move |&language| !has_tests(language))
}
