//! The benchmark. `scripts/bench` starts it, and docs/performance.md explains its figures.

#![allow(clippy::unwrap_used, reason = "a measurement that goes wrong must not yield a figure")]

#[path = "../tests/suite/harness/mod.rs"]
pub mod harness;

mod compare;
mod peers;
mod rig;
mod scale;
mod size;
mod verify;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

/// Measures px against a scripted model and a simulated cache, and prints Markdown.
#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Options {
    /// What to measure
    #[arg(default_values = ["compare", "size", "scale"])]
    parts: Vec<Part>,
    /// A tokenizer.json to count tokens with; without one, they are estimated
    #[arg(long, value_name = "FILE")]
    tokenizer: Option<PathBuf>,
    /// Give the median of this many runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// For `verify`: a clone whose newest commit changes code and adds a test for it
    #[arg(long, value_name = "FOLDER", required_if_eq("parts", "verify"))]
    project: Option<PathBuf>,
    /// For `verify`: the command that runs that project's tests
    #[arg(long, required_if_eq("parts", "verify"))]
    command: Option<String>,
    /// The folder that holds pxctl and pxd
    #[arg(long, hide = true)]
    bin: Option<PathBuf>,
    /// The network is closed, so other agents may run
    #[arg(long, hide = true)]
    peers: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The reference session's cost and speed, in px and other agents
    Compare,
    /// Memory, and the size of the programs
    Size,
    /// Four jobs, each beside a tenth of itself
    Scale,
    /// A run on a real project, beside its bare suite
    Verify,
}

fn main() {
    let options = Options::parse();
    println!("The model is scripted and the cache is simulated: the dollars compare agents, and are not a bill.");
    for part in &options.parts {
        println!();
        match part {
            Part::Compare => compare::report(&options),
            Part::Size => size::report(&options),
            Part::Scale => scale::report(&options),
            Part::Verify => verify::report(&options),
        }
    }
}

impl Options {
    fn pxctl(&self) -> PathBuf {
        self.bin.as_ref().map_or(env!("CARGO_BIN_EXE_pxctl").into(), |bin| bin.canonicalize().unwrap().join("pxctl"))
    }
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
}
