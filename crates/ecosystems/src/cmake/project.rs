//! The command that configures, builds and tests a CMake project.

use std::path::{Path, PathBuf};

use crate::source::is_test;
use crate::{Package, Suggestion, build_caches};
use px_base::env::Env;
use px_base::text::{Pattern, pattern};

pub const BUILD_FOLDER: &str = "cmake-build-px";

static PROJECT: Pattern = pattern!(r"(?im)^\s*project\s*\(");
static TESTS: Pattern = pattern!(r"(?im)^\s*(enable_testing\s*\(|include\s*\(\s*CTest\b)");
static TESTS_OFF: Pattern =
    pattern!(r#"(?im)^\s*option\s*\(\s*(\w*(?:BUILD|ENABLE|WITH)\w*_TEST(?:S|ING)?)\s+"[^"]*"\s*(?:OFF\s*)?\)"#);

pub fn infer(package: Package) -> Option<Suggestion> {
    let top = Some(package.text("CMakeLists.txt")).filter(|text| PROJECT.is_match(text))?;
    let mut folder = BUILD_FOLDER.to_owned();
    // ctest sees only the tests from the folder that enables them downwards.
    if !TESTS.is_match(&top) && !package.texts(|path| path.ends_with(".cmake")).any(|text| TESTS.is_match(&text)) {
        let enables = |name: &&str| TESTS.is_match(&package.text(&format!("{name}/CMakeLists.txt")));
        folder = format!("{folder}/{}", ["tests", "test"].into_iter().find(enables)?);
    }
    let options: String = TESTS_OFF.captures_iter(&top).map(|option| format!(" -D{}=ON", &option[1])).collect();
    let command = format!(
        "cmake -S . -B {BUILD_FOLDER}{options} && cmake --build {BUILD_FOLDER} && ctest --test-dir {folder} --output-on-failure"
    );
    Some(Suggestion {
        // In another language's project, CMake may only build a binding. CI shows whether its tests count too.
        fallback: package.ci_file_with("ctest").is_none().then_some("cmake"),
        ..package.suggest(&command, "CMakeLists.txt", "registers tests with ctest")
    })
}

/// px's command configures and builds again whatever is missing, but fetches a dependency's sources only once.
pub fn parts_to_redo(folder: &Path, written: &[PathBuf]) -> Vec<PathBuf> {
    let is_fetched = |file: &PathBuf| {
        file.starts_with("_deps") && !file.iter().nth(1).is_some_and(|name| name.to_string_lossy().ends_with("-build"))
    };
    if written.iter().any(is_fetched) { build_caches::everything(folder, written) } else { written.to_vec() }
}

/// Left to itself, `cmake --build` uses one core.
pub fn hooked(env: Env, _probe: &str) -> Env {
    const JOBS: &str = "CMAKE_BUILD_PARALLEL_LEVEL";
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    if env.get(JOBS).is_some() { env } else { env.with(JOBS, cores.to_string()) }
}

/// Whether the linker, pkg-config or a C compiler misses a library of the system's.
/// A header that a test includes may be the one that the task is to write.
pub fn lacks_library(text: &str, files: &[String]) -> bool {
    static LIBRARY: Pattern = pattern!(
        r"(?:cannot find|unable to find library|library not found for) -l\w|ld: library '\S+' not found",
        r"|was not found in the pkg-config search path|error while loading shared libraries"
    );
    static HEADER: Pattern =
        pattern!(r"(?m)^(.+?):\d+:\d+: fatal error: .*(?:No such file|file not found).*\n.*# *include *<(.+)>");
    let is_foreign = |header: &str| !files.iter().any(|file| Path::new(file).ends_with(header));
    let mut headers = HEADER.captures_iter(text);
    LIBRARY.is_match(text) || headers.any(|found| !is_test(&found[1]) && is_foreign(&found[2]))
}
