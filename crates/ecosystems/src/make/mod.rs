//! Projects whose Makefile runs their tests.

mod mutations;
mod project;
mod source;

use super::Ecosystem;

pub static MAKE: Ecosystem = Ecosystem {
    name: "Make",
    programs: &[],
    manifests: &[],
    infer: project::infer,
    declares_dependencies: |_| false,
    outputs: &[],
    is_build_cache: |_| false,
    build: None,
    environment: |env, _, _| env,
    installed: |_| Vec::new(),
    reusable: |_| Vec::new(),
    launchers: |_| None,
    install: |_| None,
    cannot_start: None,
    runner: None,
    junit: &[],
    hooked: |env, _| env,
    shimmed: &[],
    hooks: &[],
    parsers: &[],
    formats: &[],
    caches: &[],
    source: &source::SOURCE,
};
