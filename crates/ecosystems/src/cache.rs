//! Where a package manager keeps what it downloads. Commands may write there.

/// px knows nothing else of .NET, but its builds should work in the sandbox.
const NUGET: Cache = Cache::Home { program: "dotnet", variable: "NUGET_PACKAGES", base: ".nuget/packages", parts: &[] };

/// The caches of every package manager.
pub fn caches() -> impl Iterator<Item = &'static Cache> {
    super::ALL.iter().flat_map(|ecosystem| ecosystem.caches).chain([&NUGET])
}

pub enum Cache {
    /// A folder under the home folder.
    Home {
        /// The folder is made in advance only for someone who has this program.
        program: &'static str,
        /// The variable that moves `base`, if there is one.
        variable: &'static str,
        base: &'static str,
        /// The writable folders in `base`. None means all of it.
        parts: &'static [&'static str],
    },
    /// Files that lie beside programs or settings, and so are granted one by one.
    Files { variable: &'static str, base: &'static str, names: &'static [&'static str] },
    /// A folder in `~/.cache` that its program cannot do without.
    Shared { program: &'static str, folder: &'static str },
    /// A variable that names a cache outright.
    Named(&'static str),
}
