//! The tutorial's commands, run as they are written, print what it shows.

#[path = "../../examples/demo/night.rs"]
mod night;
#[allow(dead_code, reason = "the rest is for the demo's single run")]
#[path = "../../examples/demo/sample.rs"]
mod sample;

use std::path::Path;

use crate::harness::*;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const TUTORIAL: &str = include_str!("../../docs/tutorial.md");

/// Drops what differs from one run to the next: words with a digit in them, such as ids, times and costs.
fn steady(line: &str) -> Vec<&str> {
    line.split_whitespace().filter(|word| !word.contains(|letter: char| letter.is_ascii_digit())).collect()
}

#[test]
fn the_tutorial_lands_three_tasks_and_prints_what_it_shows() {
    let mut px = Px::with_defaults(night::script());
    px.repo = Repo::init(&px.path("calendar"));
    night::create(&px.repo.root).unwrap();
    let blocks = TUTORIAL.split("```console\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let (commands, shown): (Vec<_>, Vec<_>) = blocks.flat_map(str::lines).partition(|line| line.starts_with("$ "));
    let script: Vec<_> = commands.iter().map(|line| &line[2..]).collect();
    let programs = Path::new(env!("CARGO_BIN_EXE_pxctl")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), px.env["PATH"]);
    let shell = px.program("bash", &["-c", &format!("exec 2>&1\n{}", script.join("\n"))]).env("PATH", path);
    // Not through `done`, whose patience is for one command.
    let printed = String::from_utf8(shell.into_command().output().unwrap().stdout).unwrap();

    assert!(shown.len() > 20, "the tutorial shows no output");
    for line in shown.into_iter().filter(|line| *line != "…") {
        assert!(printed.lines().any(|own| steady(own) == steady(line)), "{line:?} is not in:\n{printed}");
    }
    assert_eq!((px.repo.git(&["rev-list", "--count", "HEAD"]).as_str(), px.repo.status().as_str()), ("4", ""));
    assert_eq!(px.repo.git(&["branch", "--list", "px/*"]), "");
}
