//! Ruby: minitest, test-unit and RSpec.

mod condense;
mod mutations;
mod project;
mod source;

use std::path::Path;

use super::Ecosystem;
use px_base::fs::file_name;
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
    declares_dependencies: |path| file_name(Path::new(path)).starts_with("Gemfile") || path.ends_with(".gemspec"),
    outputs: &[".bundle", "vendor/bundle"],
    is_build_cache: |_| false,
    build: None,
    environment: project::environment,
    installed: |_| Vec::new(),
    reusable: project::reusable,
    launchers: |_| None,
    install: project::install,
    cannot_start: Some(&CANNOT_START),
    runner: Some(&RUNNER),
    junit: &[],
    hooked: project::hooked,
    shimmed: &[],
    hooks: &[("ruby/px_probe.rb", include_str!("hooks/px_probe.rb"))],
    parsers: &[],
    formats: &[&condense::CHATTER, &condense::FRAMES],
    caches: &[],
    source: &source::SOURCE,
};
