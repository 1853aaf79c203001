//! Changed code that none of the commands test.

use px_ecosystems::{LeftOut, TestStatus, language_of, language_of_command};
use px_proto::Proof;

use super::run::{CommandRun, Run};

/// What the commands were chosen to test. The user's own commands stand for everything.
pub struct Reach<'a> {
    /// None stands for all.
    pub languages: Option<&'a [String]>,
    pub left_out: &'a LeftOut,
}

/// The files among `changed_code` in a language or a package that `run` did not test.
pub fn unchecked_code(changed_code: &[String], reach: &Reach, run: &Run, proof: &Proof) -> Vec<String> {
    let is_tested = |language| match reach.languages {
        Some(chosen) => chosen.iter().any(|name| name == language) && !ran_no_test_in(language, run),
        None => true,
    };
    let is_left_out = |path: &&String| {
        language_of(path).is_some_and(|language| !is_tested(language) || reach.left_out.contains(path))
    };
    let left_out: Vec<String> = changed_code.iter().filter(is_left_out).cloned().collect();
    // If nothing else changed, a test that needs the change does reach that code, as one that drives a browser would.
    if proof.is_proven() && left_out.len() == changed_code.len() { Vec::new() } else { left_out }
}

/// Whether the language has commands, and each says that it ran no test.
fn ran_no_test_in(language: &str, run: &Run) -> bool {
    let is_idle = |step: &&CommandRun| {
        step.report.recognised && step.report.tests.values().all(|&status| status == TestStatus::Skipped)
    };
    let own: Vec<_> = run.steps.iter().filter(|step| language_of_command(&step.command) == Some(language)).collect();
    !own.is_empty() && own.iter().all(is_idle)
}
