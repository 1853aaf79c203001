//! A crate with one bug, and one test that shows it.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use super::Result;

pub const WRONG_LINE: &str = "    year % 4 == 0";
pub const HALF_RIGHT_LINE: &str = "    year % 4 == 0 && year % 100 != 0";
pub const RIGHT_LINE: &str = "    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)";

const MANIFEST: &str = r#"[package]
name = "calendar"
version = "0.1.0"
edition = "2021"

[workspace]
"#;

const LIB: &str = "/// Whether February has 29 days.
pub fn is_leap(year: u32) -> bool {
    year % 4 == 0
}
";

const TESTS: &str = "use calendar::is_leap;

#[test]
fn every_fourth_year_is_leap() {
    assert!(is_leap(2024) && !is_leap(2025));
}

#[test]
fn only_every_fourth_century_is_leap() {
    assert!(!is_leap(1900));
    assert!(is_leap(2000));
}
";

pub fn create(root: &Path) -> Result<()> {
    create_with(root, &[("src/lib.rs", LIB), ("tests/leap.rs", TESTS)])
}

/// The same crate with other sources.
pub fn create_with(root: &Path, sources: &[(&str, &str)]) -> Result<()> {
    for folder in ["src", "tests"] {
        fs::create_dir_all(root.join(folder))?;
    }
    for (path, content) in sources.iter().chain(&[("Cargo.toml", MANIFEST), (".gitignore", "/target\n")]) {
        fs::write(root.join(path), content)?;
    }
    run(root, "cargo", &["generate-lockfile", "--offline", "--quiet"])?;
    run(root, "git", &["init", "--quiet"])?;
    run(root, "git", &["config", "user.name", "Demo"])?;
    run(root, "git", &["config", "user.email", "demo@example.com"])?;
    run(root, "git", &["add", "--all"])?;
    run(root, "git", &["commit", "-qm", "Add is_leap"])
}

/// A command in the sample, out of reach of the user's git settings and of the build that started the demo.
pub fn command(program: impl AsRef<OsStr>, root: &Path) -> Command {
    let foreign = |name: &str| name.starts_with("GIT_") || (name.starts_with("CARGO_") && name != "CARGO_HOME");
    let mut command = Command::new(program);
    command.current_dir(root).env_clear().envs(env::vars_os().filter(|(name, _)| !name.to_str().is_some_and(foreign)));
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    command
}

fn run(root: &Path, program: &str, args: &[&str]) -> Result<()> {
    let status =
        command(program, root).args(args).status().map_err(|error| format!("cannot run {program}: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("{program} ended with {status}").into()) }
}
