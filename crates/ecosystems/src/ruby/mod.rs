//! Ruby: minitest, test-unit and RSpec.

mod condense;
mod lock;
mod mutations;
mod project;
mod source;

use super::{Ecosystem, Symptoms};
use crate::source::file_name;
use px_base::text::{Pattern, pattern};

static CANNOT_START: Pattern = pattern!(
    r"Could not find (gem|.* in (any of the sources|locally installed gems))|Your Ruby version is ",
    r"|bundler: command not found|Don't know how to build task"
);
static RUNNER: Pattern = pattern!(r"^\$ .*\b(rake|rspec|rails test)\b");

pub static RUBY: Ecosystem = Ecosystem {
    name: "rake, RSpec",
    programs: &["ruby", "bundle", "rake", "rspec"],
    manifests: &["Gemfile", "Rakefile", ".rspec"],
    infer: project::infer,
    tests_nested_packages: true,
    declares_dependencies: |path| file_name(path).starts_with("Gemfile") || path.ends_with(".gemspec"),
    locking: Some(&lock::LOCKING),
    imports: None,
    outputs: &[".bundle", "vendor/bundle"],
    tool_folders: &[],
    is_build_cache: |_| false,
    build: None,
    environment: project::environment,
    volatile_variables: &[],
    installed: |_| Vec::new(),
    reusable: project::reusable,
    launchers: |_| None,
    install: project::install,
    symptoms: Symptoms { cannot_start: Some(&CANNOT_START), runner: Some(&RUNNER), ..Symptoms::NONE },
    junit: &[],
    hooked: project::hooked,
    shimmed: &[],
    hooks: &[("ruby/px_probe.rb", include_str!("hooks/px_probe.rb"))],
    parsers: &[],
    formats: &[&condense::CHATTER, &condense::FRAMES],
    caches: &[],
    source: &source::SOURCE,
};
