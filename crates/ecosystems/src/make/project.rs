//! Finds the Makefile's target that runs the tests.

use crate::package::does_something;
use crate::{Package, Suggestion};

pub fn infer(package: Package) -> Option<Suggestion> {
    let file = ["GNUmakefile", "makefile", "Makefile"].into_iter().find(|name| package.has(name))?;
    let text = package.text(file);
    let commands = ["make test", "make check", "make tests"].into_iter();
    let real = commands.filter(|command| has_real_target(&text, command.trim_start_matches("make ")));
    let command = real.min_by_key(|command| package.ci_file_with(command).is_none())?;
    Some(Suggestion { fallback: Some(command), ..package.suggest(command, file, "has that target") })
}

fn has_real_target(makefile: &str, target: &str) -> bool {
    let lines: Vec<&str> = makefile.lines().collect();
    lines.iter().enumerate().any(|(at, line)| {
        let Some((targets, rest)) = line.split_once(':').filter(|_| !line.starts_with(['\t', '#'])) else {
            return false;
        };
        let rest = rest.split('#').next().unwrap_or_default().trim_start_matches(':');
        let (needs, inline) = rest.split_once(';').unwrap_or((rest, ""));
        let mut recipe = lines[at + 1..].iter().take_while(|line| line.starts_with('\t')).chain([&inline]);
        targets.split_whitespace().any(|name| name == target)
            && !targets.contains('=')
            && !needs.contains('=')
            && (!needs.trim().is_empty() || recipe.any(|line| does_something(line)))
    })
}
