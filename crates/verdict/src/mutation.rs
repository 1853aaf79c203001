//! Which mutants to try, and what a run of the tests says about one.

use std::collections::BTreeMap;

use px_ecosystems::source::{Mutant, build_error, mutate};
use px_proto::Untested;

use super::mutants::FileMutants;
use super::names::KnownFailures;
use super::run::{CommandEnd, Run};
use super::swap::Swap;

/// One mutant, with the file that it belongs to.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    file: &'a FileMutants,
    mutant: &'a Mutant,
}

/// What became of a mutant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// A test failed, or the run was killed.
    Caught,
    /// The tests did not end, which counts as caught.
    Hung,
    /// The tests passed.
    Survived,
    /// It does not build, a lint refuses it, or no test ran. That says nothing about the tests.
    Invalid,
    /// The time for all mutants ran out during its run.
    OutOfTime,
}

/// Up to `most` mutants. Every file gets one before any gets a second, and a file's are evenly spaced. They come
/// file after file in turns, so that they are still spread if time runs out.
pub fn spread(files: &[FileMutants], most: usize) -> Vec<Target<'_>> {
    let mut largest_first: Vec<&FileMutants> = files.iter().collect();
    largest_first.sort_by_key(|file| std::cmp::Reverse(file.mutants.len()));
    let with_mutant_number = |round: usize| largest_first.iter().filter(move |file| round < file.mutants.len());
    let turns = (0..most).flat_map(|round| with_mutant_number(round).map(move |&file| (file, round)));
    let turns: Vec<(&FileMutants, usize)> = turns.take(most).collect();

    let mut targets = Vec::new();
    for &(file, round) in &turns {
        let share = turns.iter().filter(|(other, _)| other.path == file.path).count();
        // The middle of the round's part of the file.
        let index = (2 * round + 1) * file.mutants.len() / (2 * share);
        targets.push(Target { file, mutant: &file.mutants[index] });
    }
    targets
}

impl Target<'_> {
    /// What to report if no test notices it.
    pub fn untested(&self) -> Untested {
        Untested { path: self.file.path.clone(), line: self.mutant.line, message: self.mutant.message().into() }
    }
}

impl Swap {
    /// Puts these mutants in the new tree.
    pub fn mutated(targets: &[Target]) -> Self {
        Self::of_mutants(targets.iter().map(|target| (target.file, target.mutant.clone())))
    }

    /// Puts an error in the place of each of these mutants. None if there is one in a language that has no such error.
    pub fn with_build_errors(targets: &[Target]) -> Option<Self> {
        let mut errors = Vec::new();
        for &Target { file, mutant } in targets {
            errors.push((file, Mutant { replacement: build_error(&file.path)?.into(), ..mutant.clone() }));
        }
        Some(Self::of_mutants(errors))
    }

    fn of_mutants<'a>(mutants: impl IntoIterator<Item = (&'a FileMutants, Mutant)>) -> Self {
        let mut by_file: BTreeMap<&str, (&str, Vec<Mutant>)> = BTreeMap::new();
        for (file, mutant) in mutants {
            by_file.entry(&file.path).or_insert((&file.text, Vec::new())).1.push(mutant);
        }
        let spliced = by_file.into_iter().map(|(path, (text, mutants))| (path.to_owned(), mutate(text, &mutants)));
        Self { spliced: spliced.collect(), ..Self::default() }
    }
}

impl Fate {
    /// Reads a run with mutants in, of tests that pass without them.
    pub fn of(run: &Run, known: &KnownFailures) -> Self {
        let ends = |ending| run.steps.iter().any(|step| step.ending == ending);
        if run.green_or_excused(known) {
            if run.ran().next().is_some() { Self::Survived } else { Self::Invalid }
        } else if !run.unexcused_failures(known).is_empty() || ends(CommandEnd::Killed) {
            Self::Caught
        } else if ends(CommandEnd::TimedOut) {
            Self::Hung
        } else {
            Self::Invalid
        }
    }
}

#[cfg(test)]
mod tests {
    use px_ecosystems::source::Effect;

    use super::*;
    use crate::tests::run;

    fn file(path: &str, count: usize) -> FileMutants {
        let mutant = |line| Mutant { line, range: 0..0, replacement: String::new(), effect: Effect::StatementDropped };
        FileMutants { path: path.into(), text: String::new(), mutants: (1..=count).map(mutant).collect() }
    }

    #[test]
    fn mutants_are_spread_over_files_and_within_them() {
        let files = [file("a", 1), file("b", 9)];
        let places = |most| -> Vec<String> {
            spread(&files, most).iter().map(|it| format!("{}{}", it.file.path, it.mutant.line)).collect()
        };
        assert_eq!(places(4), ["b2", "a1", "b5", "b8"]);
        assert_eq!(places(12), ["b1", "a1", "b2", "b3", "b4", "b5", "b6", "b7", "b8", "b9"]);
        assert_eq!(places(0), [""; 0]);
    }

    #[test]
    fn only_a_failing_test_catches_a_mutant() {
        let fate = |words| Fate::of(&run(words), &KnownFailures(vec!["known".into()]));
        assert_eq!(["+a -known", "+a -b", "+a *"].map(fate), [Fate::Survived, Fate::Caught, Fate::Caught]);
        assert_eq!(["!lib", "? ; +a", "?", ""].map(fate), [Fate::Invalid; 4]);
    }
}
