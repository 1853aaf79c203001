//! C and C++: CMake with ctest.

pub(super) mod ctest;
mod mutations;
mod project;
mod source;

use super::{BuildCache, Cache, Ecosystem, Nested, Symptoms};
use px_base::text::{Pattern, pattern};

static CANNOT_START: Pattern = pattern!(
    r"(?m)^  (Could NOT find |Could not find a package configuration|CMake \S+ or higher is required",
    r"|No CMAKE_\w+_COMPILER could be found)"
);

pub static CMAKE: Ecosystem = Ecosystem {
    language: "C or C++",
    name: "CMake",
    programs: &["cmake", "ctest"],
    manifests: &["CMakeLists.txt"],
    infer: project::infer,
    nested: Nested::Searched(|_, _| false),
    declares_dependencies: |_| false,
    locking: None,
    imports: None,
    outputs: &[project::BUILD_FOLDER],
    tool_folders: &[],
    secret_files: &[],
    build_caches: &[BuildCache {
        is_at: |folder| folder.ends_with(project::BUILD_FOLDER) && folder.join("CMakeCache.txt").exists(),
        to_redo: project::parts_to_redo,
    }],
    build: None,
    environment: |env, _, _| env,
    volatile_variables: &[],
    installed: |_| Vec::new(),
    reusable: |_| Vec::new(),
    launchers: |_| None,
    install: |_| None,
    install_builds: |_| false,
    rebuild: |_, _| None,
    symptoms: Symptoms { cannot_start: Some(&CANNOT_START), lacks_library: project::lacks_library, ..Symptoms::NONE },
    junit: &[],
    hooked: project::hooked,
    shimmed: &["ctest"],
    shim: include_str!("shim.sh"),
    hooks: &[],
    parsers: &[("ctest", ctest::parse)],
    formats: &[&ctest::FORMAT, &ctest::CHATTER],
    caches: &[Cache::Named("CCACHE_DIR")],
    source: &source::SOURCE,
};
