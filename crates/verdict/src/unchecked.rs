//! Changed code that none of the commands test.

use std::collections::BTreeSet;

use px_ecosystems::{LeftOut, TestStatus, language_of, language_of_command};
use px_proto::Proof;

use super::run::{CommandRun, Run};

/// What the commands were chosen to test. The user's own commands stand for everything.
pub struct Scope<'a> {
    /// None stands for all.
    pub languages: Option<&'a [String]>,
    pub left_out: &'a LeftOut,
}

/// The files among `changed_code` in a language or a package that `run` did not test.
pub fn unchecked_code(changed_code: &[String], scope: &Scope, run: &Run, proof: &Proof) -> Vec<String> {
    let is_tested = |language| match scope.languages {
        Some(chosen) => chosen.iter().any(|name| name == language) && !ran_no_test_in(language, run),
        None => true,
    };
    let mut unchecked = Vec::new();
    for language in BTreeSet::from_iter(changed_code.iter().filter_map(|path| language_of(path))) {
        let results = commands_for(language, run).flat_map(|step| &step.report.tests);
        let not_skipped = results.filter(|(_, status)| **status != TestStatus::Skipped);
        let tests: Vec<&str> = not_skipped.map(|(name, _)| name.as_str()).collect();
        let has_tests = is_tested(language);
        let paths = changed_code.iter().filter(|path| language_of(path) == Some(language));
        unchecked.extend(paths.filter(|path| !has_tests || scope.left_out.contains(path, &tests)).cloned());
    }
    unchecked.sort();
    // If nothing else changed, a test that needs the change does reach that code, as one that drives a browser would.
    if proof.is_proven() && unchecked.len() == changed_code.len() { Vec::new() } else { unchecked }
}

/// Whether the language has commands, and each says that it ran no test.
fn ran_no_test_in(language: &str, run: &Run) -> bool {
    let is_idle = |step: &&CommandRun| {
        step.report.recognised && step.report.tests.values().all(|&status| status == TestStatus::Skipped)
    };
    let own: Vec<_> = commands_for(language, run).collect();
    !own.is_empty() && own.iter().all(is_idle)
}

fn commands_for<'a>(language: &str, run: &'a Run) -> impl Iterator<Item = &'a CommandRun> {
    run.steps.iter().filter(move |step| language_of_command(&step.command) == Some(language))
}
