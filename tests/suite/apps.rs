//! Applications: their servers, their settings, and code that no command tests.

mod environment;
mod languages;
mod services;

use crate::harness::*;

const RECIPE: &str = ".px/verify.toml";

/// A test that fails unless the shell script succeeds.
fn shell_test(script: &str) -> String {
    format!("import subprocess\n\n\ndef test_script():\n    subprocess.run(['bash', '-ec', {script:?}], check=True)\n")
}

/// Expects a run to be refused before any request, and returns what it printed.
#[track_caller]
fn refused_unpaid(px: &Px, cause: &str) -> String {
    let printed = px.ctl(&["run", "Fix add."]).refused(cause);
    assert!(px.api.turns().is_empty());
    printed
}
