//! The folders and files that tools make, which are nobody's work. Each ecosystem lists its own.

use std::path::Path;

use super::ALL;

/// Those that belong to no one language.
const SHARED: [ToolFolder; 2] = [ToolFolder::CacheFile(".DS_Store"), ToolFolder::MarkedBy("CACHEDIR.TAG")];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ToolFolder {
    /// A tool rewrites it as it runs, and needs nothing in it.
    Cache(&'static str),
    /// The same, as one file.
    CacheFile(&'static str),
    /// A cache inside installed packages. Elsewhere a folder of this name may be the project's own.
    Scratch(&'static str),
    /// A package manager fills it, beside a manifest, from that manifest alone.
    Dependencies(&'static str),
    /// It holds other people's code for an interpreter, wherever it lies.
    Libraries(&'static str),
    /// Any folder that has a file of this name.
    MarkedBy(&'static str),
}

use ToolFolder::{Cache, CacheFile, Dependencies, Libraries, MarkedBy, Scratch};

fn all() -> impl Iterator<Item = ToolFolder> {
    ALL.iter().flat_map(|ecosystem| ecosystem.tool_folders).chain(&SHARED).copied()
}

/// Whether a file or folder of this name is a tool's cache.
pub fn is_cache(name: &str) -> bool {
    all().any(|folder| matches!(folder, Cache(known) | CacheFile(known) if known == name))
}

/// Whether tools write to a folder of this name within installed packages, without that changing the packages.
pub fn is_scratch(name: &str) -> bool {
    all().any(|folder| matches!(folder, Cache(known) | Scratch(known) if known == name))
}

/// Whether a folder of this name holds other people's code.
pub fn holds_libraries(name: &str) -> bool {
    all().any(|folder| matches!(folder, Dependencies(known) | Libraries(known) if known == name))
}

/// Whether `path` lies in other people's code that the project keeps among its own.
pub fn is_vendored(path: &str) -> bool {
    path.split('/').any(|part| ["vendor", "third_party"].iter().any(|name| part.eq_ignore_ascii_case(name)))
}

/// Whether `path` lies in other people's code, vendored or installed.
pub fn is_third_party(path: &str) -> bool {
    is_vendored(path) || path.split('/').any(holds_libraries)
}

/// Whether `path` lies in one of the folders at a project's root that builds usually write.
pub fn is_build_output(path: &str) -> bool {
    ["target/", "build/", "dist/", "out/"].iter().any(|folder| path.starts_with(folder))
}

/// Whether a folder on disk is a cache, a store of packages or a virtualenv.
pub fn is_tool_folder(folder: &Path) -> bool {
    let name = px_base::fs::file_name(folder);
    is_cache(name) || holds_libraries(name) || markers().any(|marker| folder.join(marker).exists())
}

/// Git's patterns for what is never part of a change, whether or not the project ignores it.
pub fn ignore_patterns() -> impl Iterator<Item = String> {
    all().filter_map(|folder| match folder {
        Cache(name) => Some(format!("{name}/")),
        // A folder of dependencies may be a link.
        CacheFile(name) | Dependencies(name) => Some(name.into()),
        Scratch(_) | Libraries(_) | MarkedBy(_) => None,
    })
}

/// Whether one of [`ignore_patterns`] matches.
pub fn is_ignored(name: &[u8], is_folder: bool) -> bool {
    all().any(|folder| match folder {
        Cache(known) => is_folder && known.as_bytes() == name,
        CacheFile(known) | Dependencies(known) => known.as_bytes() == name,
        Scratch(_) | Libraries(_) | MarkedBy(_) => false,
    })
}

/// The names that tools may make at a project's root, also where it has no manifest.
pub fn at_any_root() -> impl Iterator<Item = &'static str> {
    all().filter_map(|folder| match folder {
        Cache(name) | CacheFile(name) | Dependencies(name) | Libraries(name) => Some(name),
        Scratch(_) | MarkedBy(_) => None,
    })
}

/// The names of the folders that a package manager fills.
pub fn dependencies() -> impl Iterator<Item = &'static str> {
    all().filter_map(|folder| if let Dependencies(name) = folder { Some(name) } else { None })
}

/// The names of the files that mark their folder as a tool's.
pub fn markers() -> impl Iterator<Item = &'static str> {
    all().filter_map(|folder| if let MarkedBy(name) = folder { Some(name) } else { None })
}
