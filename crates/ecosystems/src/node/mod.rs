//! JavaScript and TypeScript.

pub(super) mod bun;
mod condense_build;
mod condense_jest;
mod condense_mocha;
mod condense_node;
pub(super) mod expected_failures;
mod imports;
mod lock;
mod manifest;
mod mutations;
mod project;
mod source;
mod toolchain;
pub(super) mod watch;

use super::{Cache, Ecosystem, Nested, SecretFile, Symptoms, ToolFolder};
use crate::source::file_name;
use crate::symptoms::Step;
use px_base::text::{Pattern, pattern};

static CANNOT_START: Pattern = pattern!(
    r"(?m)ERR_PNPM_(NO_SCRIPT|BAD_PM_VERSION|UNSUPPORTED_ENGINE)|^Usage Error: |Missing script: ",
    r"|\bnode: (bad option: |\S+ is not allowed in NODE_OPTIONS)"
);
/// A line of a stack trace that is not in the project's code.
pub static LIBRARY_FRAME: Pattern = pattern!(r"^\s+at .*(node_modules/|[ (]node:)");
static RUNNER: Pattern = pattern!(r"(?m)^\s+at .*node_modules/");
static FAILURE_HEADING: Pattern = pattern!(r"^● ");
static FAILURE_TRACE: Pattern = pattern!(r"^(❯ |[0-9]+\| |[+-] ((actual|expected) - |(Expected|Received)$))");
static INSTALL_HINTS: [(Pattern, &str); 6] = [
    (
        pattern!(
            r#"npm (?:error|ERR!) notsup Required: [^\n]*"node":"([^"]+)"[^\n]*\n[^\n]*Actual: [^\n]*"node":"v?([^"]+)""#
        ),
        "this needs Node.js ${1}, and px found ${2}; install it with nvm, fnm or mise, and px will use it",
    ),
    (
        pattern!(
            r#"(?s)(?:engine "node" is incompatible|Your Node version is incompatible).*?Expected version:? "?([^"\n]+)"?\.?\s+Got:? "?v?([0-9.]+)"#
        ),
        "this needs Node.js ${1}, and px found ${2}; install it with nvm, fnm or mise, and px will use it",
    ),
    (pattern!(r"No matching version found for (\S+[^\s.])"), "the registry has no ${1}; check its version"),
    (
        pattern!(r"404 +(?:The requested resource )?'([^']+)' (?:is not in|could not be found)"),
        "the registry has no ${1}; if it is private, check .npmrc",
    ),
    (
        pattern!(r"npm (?:error|ERR!) code ERESOLVE"),
        "the project's peer dependencies conflict; set setup = [\"npm install --legacy-peer-deps\"] in .px/verify.toml",
    ),
    (
        pattern!(r"npm (?:error|ERR!) path \S*node_modules/(\S+)\nnpm (?:error|ERR!) command failed"),
        "the install script of ${1} fails here; install what it names above",
    ),
];

static STEPS: [Step; 1] = [Step {
    sign: pattern!(
        r"@prisma/client did not initialize yet|Cannot find module '[^']*(?:\.prisma/client|generated/prisma)[^']*'"
    ),
    makes: "Prisma's client",
    command: "npx prisma generate",
    words: "prisma generate",
}];

pub static NODE: Ecosystem = Ecosystem {
    language: "JavaScript",
    name: "package.json",
    programs: &["node", "npm", "npx", "pnpm", "yarn", "bun", "jest", "vitest", "mocha", "ava"],
    manifests: &["package.json"],
    infer: project::infer,
    nested: Nested::Searched(project::runs_script_of),
    declares_dependencies: |path| {
        let name = file_name(path);
        ["package.json", "pnpm-workspace.yaml"].contains(&name) || lock::LOCKS.iter().any(|(lock, _)| *lock == name)
    },
    locking: Some(&lock::LOCKING),
    imports: Some(&imports::IMPORTS),
    outputs: &["node_modules", ".turbo", ".nx"],
    tool_folders: &[
        ToolFolder::Dependencies("node_modules"),
        ToolFolder::Libraries(".pnpm-store"),
        ToolFolder::Scratch(".cache"),
        ToolFolder::Scratch(".tmp"),
        ToolFolder::Scratch(".vite"),
        ToolFolder::Scratch(".vite-temp"),
    ],
    secret_files: &[
        SecretFile::Home(".npmrc"),
        SecretFile::Home(".yarnrc.yml"),
        SecretFile::Moved("NPM_CONFIG_USERCONFIG", ""),
        SecretFile::Moved("npm_config_userconfig", ""),
        SecretFile::Project(".npmrc"),
        SecretFile::Project(".yarnrc.yml"),
    ],
    build_caches: &[],
    build: None,
    environment: project::environment,
    volatile_variables: &[],
    installed: |_| Vec::new(),
    reusable: project::reusable,
    launchers: project::launchers,
    install: project::install,
    install_builds: project::install_builds,
    rebuild: project::rebuild,
    symptoms: Symptoms {
        cannot_start: Some(&CANNOT_START),
        runner: Some(&RUNNER),
        failure_heading: Some(&FAILURE_HEADING),
        failure_trace: Some(&FAILURE_TRACE),
        never_built: project::never_built,
        install_hints: &INSTALL_HINTS,
        steps: &STEPS,
        ..Symptoms::NONE
    },
    junit: &[],
    hooked: project::hooked,
    shimmed: &["node"],
    shim: include_str!("shim.sh"),
    hooks: &[
        ("node/run.cjs", include_str!("hooks/run.cjs")),
        ("node/preload.cjs", include_str!("hooks/preload.cjs")),
        ("node/jest.cjs", include_str!("hooks/jest.cjs")),
        ("node/jest-api.cjs", include_str!("hooks/jest-api.cjs")),
        ("node/ava.cjs", include_str!("hooks/ava.cjs")),
        ("node/mocha.cjs", include_str!("hooks/mocha.cjs")),
        ("node/vitest.mjs", include_str!("hooks/vitest.mjs")),
        ("node/node-test.cjs", include_str!("hooks/node-test.cjs")),
    ],
    parsers: &[("bun", bun::parse)],
    formats: &[
        &condense_jest::JEST,
        &condense_jest::VITEST,
        &condense_node::TAP,
        &condense_node::SPEC,
        &condense_mocha::FORMAT,
        &bun::PASSES,
        &condense_build::TSC,
        &condense_build::CHATTER,
    ],
    caches: &[
        Cache::Home { program: "npm", variable: "npm_config_cache", base: ".npm", parts: &[] },
        Cache::Home {
            program: "pnpm",
            variable: "PNPM_HOME",
            base: ".local/share/pnpm",
            parts: &["store", ".tools", "package-manager-store"],
        },
        Cache::Home { program: "yarn", variable: "YARN_GLOBAL_FOLDER", base: ".yarn/berry", parts: &[] },
        // Yarn 1 takes this for root's home folder.
        Cache::Home {
            program: "yarn",
            variable: "YARN_CACHE_FOLDER",
            base: "/usr/local/share/.cache/yarn",
            parts: &[],
        },
        Cache::Home { program: "bun", variable: "BUN_INSTALL", base: ".bun", parts: &["install/cache"] },
        Cache::Named("NPM_CONFIG_CACHE"),
        Cache::Named("YARN_CACHE_FOLDER"),
    ],
    source: &source::SOURCE,
};
