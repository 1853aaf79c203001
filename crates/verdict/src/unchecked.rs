//! Changed code that none of the commands test.

use px_ecosystems::{TestStatus, language_of, language_of_command};
use px_proto::Proof;

use super::run::{CommandRun, Run};

/// The files among `changed_code` in a language that `run` did not test. Its commands were chosen for `languages`.
pub fn unchecked_code(changed_code: &[String], languages: &[String], run: &Run, proof: &Proof) -> Vec<String> {
    let is_tested = |language| languages.iter().any(|chosen| chosen == language) && !ran_no_test_in(language, run);
    let is_left_out = |path: &&String| language_of(path).is_some_and(|language| !is_tested(language));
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
