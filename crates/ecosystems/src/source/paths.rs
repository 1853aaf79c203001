//! What a path alone says about a file.

use super::{Source, all, language};
use px_base::text::{Pattern, pattern};

static TEST_FOLDER: Pattern = pattern!(r"(?:^|/)(?:tests?|e2e|testdata|test[-_]data)/");
static TEST_NAME: Pattern = pattern!(
    r"(?:^|/)(?:tests?\.[^/.]+|test[_-][^/]*\.(?:lua|txt))$|[_-](?:tests?|spec)\.(?:lua|exs|dart)$",
    r"|\.(?:test|spec)\.[^/.]+$|\.approved\.[^/.]+$"
);
/// Pages and lists of services that are only about the tests, and so are often named after them.
static ABOUT_TESTS: Pattern = pattern!(r"\.(?:md|mdx|rst|adoc)$|(?:^|/)(?:docker-)?compose[.-][^/]*ya?ml$");
static TESTS_README: Pattern = pattern!(r"(?:^|/)(?:tests?|e2e)/README[^/]*$");
static SNAPSHOT: Pattern = pattern!(r"\.(?:snap|snapshot|golden)$");
static SPEC_FOLDER: Pattern = pattern!(r"(?:^|/)specs?/");
static SHIPPED_SPEC_FOLDER: Pattern = pattern!(r"(?:^|/)(?:src|lib|pkg|internal)/(?:.*/)?specs?/");
static CI: Pattern = pattern!(
    r"^(?:\.(?:github|gitea|forgejo)/(?:workflows|actions)/|\.(?:circleci|buildkite|woodpecker|gitlab-ci|gitlab/ci|ci)/",
    r"|(?:\.gitlab-ci|\.travis|azure-pipelines|bitbucket-pipelines|\.?appveyor)[^/]*\.ya?ml$|Jenkinsfile$)"
);

/// Whether a file is a test, its data or its snapshot.
pub fn is_test(path: &str) -> bool {
    let is_workflow = is_ci(path) && language(path).is_none();
    if is_workflow || TESTS_README.is_match(path) {
        return false;
    }
    let has_test_name = TEST_NAME.is_match(path) && !ABOUT_TESTS.is_match(path) && !crate::declares_dependencies(path);
    has_test_name
        || TEST_FOLDER.is_match(path)
        || is_among_specs(path)
        || has_snapshot_name(path)
        || matches_path(path, |language| &language.test_paths)
}

/// Whether a file is expected output that a runner records, and that belongs on the branch.
pub fn is_snapshot(path: &str) -> bool {
    path.contains("snapshots") || has_snapshot_name(path)
}

fn has_snapshot_name(path: &str) -> bool {
    SNAPSHOT.is_match(path) || all().flat_map(|language| language.snapshot_endings).any(|ending| path.ends_with(ending))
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

/// Whether a whole file configures a test runner, a linter, a type checker, coverage or a bundler. So does a file
/// that was `added` where it would be loaded in the place of a runner.
pub fn is_settings(path: &str, added: bool) -> bool {
    matches_path(path, |language| &language.settings_paths)
        || (added && matches_path(path, |language| &language.runner_paths))
}

/// Whether a file belongs to the project's continuous integration.
pub fn is_ci(path: &str) -> bool {
    CI.is_match(path)
}

/// Whether any language's pattern of one kind matches `path`.
pub fn matches_path(path: &str, kind: fn(&Source) -> &Pattern) -> bool {
    all().any(|language| kind(language).is_match(path))
}
