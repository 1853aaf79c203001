//! JavaScript and TypeScript.

mod condense_build;
mod condense_jest;
mod condense_node;
mod source;
pub(super) mod watch;

use super::{Cache, Ecosystem};

pub static NODE: Ecosystem = Ecosystem {
    shimmed: &["node"],
    hooks: &[
        ("node/run.cjs", include_str!("hooks/run.cjs")),
        ("node/preload.cjs", include_str!("hooks/preload.cjs")),
        ("node/jest.cjs", include_str!("hooks/jest.cjs")),
        ("node/vitest.mjs", include_str!("hooks/vitest.mjs")),
        ("node/node-test.cjs", include_str!("hooks/node-test.cjs")),
    ],
    parsers: &[],
    formats: &[
        &condense_jest::JEST,
        &condense_jest::VITEST,
        &condense_node::TAP,
        &condense_node::SPEC,
        &condense_build::TSC,
        &condense_build::CHATTER,
    ],
    caches: &[
        Cache::Home { program: "npm", variable: "npm_config_cache", base: ".npm", parts: &[] },
        Cache::Home { program: "pnpm", variable: "PNPM_HOME", base: ".local/share/pnpm", parts: &["store"] },
        Cache::Home { program: "yarn", variable: "YARN_GLOBAL_FOLDER", base: ".yarn/berry", parts: &[] },
        Cache::Home { program: "bun", variable: "BUN_INSTALL", base: ".bun", parts: &["install/cache"] },
        Cache::Named("NPM_CONFIG_CACHE"),
        Cache::Named("YARN_CACHE_FOLDER"),
    ],
    source: &source::SOURCE,
};
