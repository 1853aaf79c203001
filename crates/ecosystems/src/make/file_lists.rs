//! Tells a Makefile that only keeps up with the source files from one that changes how the tests run.

use std::collections::BTreeSet;

use crate::source::file_name;

/// Whether `new` differs from `old` only by naming the `added` source files, in lists, in rules of their own or as
/// commands by themselves, and by no longer naming the `deleted` ones. A file also goes by its object or its program.
pub fn lists_only(old: &str, new: &str, added: &[String], deleted: &[String]) -> bool {
    lines_without(old, deleted) == lines_without(new, added)
}

/// The words of each line, less all that is about `files`.
fn lines_without(makefile: &str, files: &[String]) -> Vec<Vec<String>> {
    let stems: BTreeSet<&str> = files.iter().map(|file| stem(file)).collect();
    let names_file = |word: &str| stems.contains(stem(word));
    let mut lines = Vec::new();
    let mut in_own_rule = false;
    for line in makefile.replace("\r\n", "\n").replace("\\\n", " ").lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        let Some(first) = words.first().filter(|first| !first.starts_with('#')) else { continue };
        let is_command = line.starts_with('\t');
        if !is_command {
            in_own_rule = first.strip_suffix(':').is_some_and(names_file);
        }
        if in_own_rule || (is_command && words.len() == 1 && names_file(first)) {
            continue;
        }
        // The first word stays, or a new program could be put in front of an old command.
        let rest = words[1..].iter().filter(|word| !names_file(word));
        lines.push([first].into_iter().chain(rest).map(|word| word.to_string()).collect());
    }
    lines
}

fn stem(path: &str) -> &str {
    file_name(path).split('.').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::lists_only;

    const OLD: &str = "OBJECTS = sum.o old.o\ntest: test_sum\n\t./test_sum\n";

    #[test]
    fn new_files_may_be_listed_built_and_run() {
        let new = "OBJECTS = sum.o \\\n  mean.o\ntest: test_sum test_mean\n\t./test_sum\n\t./test_mean\n\n\
                   test_mean: test_mean.c $(OBJECTS)\n\t$(CC) -o $@ $^\n";
        assert!(lists_only(OLD, new, &["src/mean.c".into(), "tests/test_mean.c".into()], &["src/old.c".into()]));
    }

    #[test]
    fn nothing_else_may_change() {
        for (from, to) in [("\t./", "\t-./"), ("\t./", "\t./mean ./"), ("\t./test_sum", "\t./mean"), (" old.o", "")] {
            assert!(!lists_only(OLD, &OLD.replace(from, to), &["mean.c".into()], &[]), "{to}");
        }
    }
}
