//! PHP: Composer and PHPUnit.

mod mutations;
mod project;
mod source;

use super::{Cache, Ecosystem, Nested, Symptoms, ToolFolder};
use crate::source::file_name;
use px_base::text::{Pattern, pattern};

static CANNOT_START: Pattern = pattern!(
    r"Composer detected issues in your platform|PHPUnit requires the .* extensions?|This version of PHPUnit requires PHP",
    r"|(?:Failed opening required|Cannot open (?:file|bootstrap script)) .*vendor/autoload\.php"
);
static RUNNER: Pattern = pattern!(r"^\$ .*\bphpunit\b");
static INSTALL_HINTS: [(Pattern, &str); 2] = [
    (
        pattern!(r"requires php ([^\n]+?) (?:but|->) your php version \(([^)]+)\)"),
        "this needs PHP ${1}, and px found ${2}; put that version first on PATH",
    ),
    (pattern!(r"requires (?:PHP extension )?ext-(\w+) .*missing"), "this needs PHP's extension ${1}; install it"),
];

pub static PHP: Ecosystem = Ecosystem {
    language: "PHP",
    name: "PHPUnit",
    programs: &["php", "composer", "phpunit", "vendor/bin/phpunit", "vendor/bin/pest"],
    manifests: &["composer.json", "phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"],
    infer: project::infer,
    nested: Nested::Listed(project::is_named_by),
    declares_dependencies: |path| matches!(file_name(path), "composer.json" | "composer.lock"),
    locking: Some(&project::LOCKING),
    imports: None,
    outputs: &["vendor"],
    tool_folders: &[ToolFolder::Cache(".phpunit.cache"), ToolFolder::CacheFile(".phpunit.result.cache")],
    secret_files: &[],
    build_caches: &[],
    build: None,
    environment: |env, _, _| env,
    volatile_variables: &[],
    installed: |_| Vec::new(),
    reusable: project::reusable,
    launchers: |_| None,
    install: project::install,
    install_builds: project::maps_classes,
    rebuild: |_, _| None,
    symptoms: Symptoms {
        cannot_start: Some(&CANNOT_START),
        runner: Some(&RUNNER),
        absence: &["failed opening required"],
        install_hints: &INSTALL_HINTS,
        ..Symptoms::NONE
    },
    junit: &[],
    hooked: |env, _| env,
    shimmed: &["php", "phpunit"],
    shim: include_str!("shim.sh"),
    hooks: &[],
    parsers: &[],
    formats: &[],
    caches: &[Cache::Shared { program: "composer", folder: "composer" }, Cache::Named("COMPOSER_CACHE_DIR")],
    source: &source::SOURCE,
};
