//! JavaScript and TypeScript.

use super::Ecosystem;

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
};
