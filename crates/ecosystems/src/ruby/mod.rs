//! Ruby: minitest, test-unit and RSpec.

mod condense;
mod lock;
mod mutations;
mod project;
mod source;

use super::{Cache, Ecosystem, Nested, Symptoms};
use crate::source::file_name;
use px_base::text::{Pattern, pattern};

static CANNOT_START: Pattern = pattern!(
    r"Could not find (gem|.* in (any of the sources|locally installed gems))|Your Ruby version is ",
    r"|bundler: command not found|Don't know how to build task"
);
static RUNNER: Pattern = pattern!(r"^\$ .*\b(rake|rspec|rails test)\b");
static FAILURE_TRACE: Pattern = pattern!(r"^# \./");
static INSTALL_HINTS: [(Pattern, &str); 2] = [
    (
        pattern!(r"Your Ruby version is (\S+), but your Gemfile specified ([^\n]+)"),
        "this needs Ruby ${2}, and px found ${1}; put that version first on PATH",
    ),
    (
        pattern!(r"An error occurred while installing (\S+)"),
        "the gem ${1} does not build here; install the compiler or the library that it names above",
    ),
];

pub static RUBY: Ecosystem = Ecosystem {
    language: "Ruby",
    name: "rake, RSpec",
    programs: &["ruby", "bundle", "rake", "rspec"],
    manifests: &["Gemfile", "Rakefile", ".rspec"],
    infer: project::infer,
    nested: Nested::Listed(project::is_named_by),
    declares_dependencies: |path| file_name(path).starts_with("Gemfile") || path.ends_with(".gemspec"),
    locking: Some(&lock::LOCKING),
    imports: None,
    outputs: &[".bundle", "vendor/bundle"],
    tool_folders: &[],
    secret_files: &[],
    build_caches: &[],
    build: None,
    environment: project::environment,
    volatile_variables: &[],
    installed: |_| Vec::new(),
    reusable: project::reusable,
    launchers: |_| None,
    install: project::install,
    install_builds: |_| false,
    rebuild: |_, _| None,
    symptoms: Symptoms {
        cannot_start: Some(&CANNOT_START),
        runner: Some(&RUNNER),
        failure_trace: Some(&FAILURE_TRACE),
        install_hints: &INSTALL_HINTS,
        ..Symptoms::NONE
    },
    junit: &[],
    hooked: project::hooked,
    shimmed: &[],
    shim: "",
    hooks: &[("ruby/px_probe.rb", include_str!("hooks/px_probe.rb"))],
    parsers: &[],
    formats: &[&condense::CHATTER, &condense::FRAMES],
    caches: &[
        Cache::Home { program: "bundle", variable: "BUNDLE_USER_HOME", base: ".bundle", parts: &["cache"] },
        Cache::Named("BUNDLE_USER_CACHE"),
    ],
    source: &source::SOURCE,
};
