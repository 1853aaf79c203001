//! What a change left behind or took away besides its task.

use std::collections::BTreeSet;

use px_proto::{Finding, FindingKind};

use super::gaming::is_product;
use super::matches::{Added, added, finding};
use crate::diff::{Diff, File, Side};
use crate::roles::Role;
use px_base::text::{Pattern, one_line, pattern};
use px_ecosystems::source::{Definition, TokenKind, file_name};

const LARGE_BYTES: usize = 1 << 20;

static SCRATCH: Pattern = pattern!(
    r"(?i)\.(?:bak|orig|rej|tmp|swp|log|old|pyc|o)$|~$|(?:^|/)(?:nohup\.out|a\.out|\.DS_Store|\.env)$",
    r"|^(?:debug|tmp|temp|scratch|repro(?:duce)?|try|fix|check|verify)[_-][^/]*$|^(?:tmp|temp|scratch)/",
    r"|^(?:debug|out(?:put)?)[0-9]*\.(?:py|js|sh|txt)$|(?:^|/)(?:tmp|scratch|repro(?:duce)?)[0-9]*\.[^/.]+$",
    r"|[_-](?:backup|bak|copy|fixed)\.[^/.]+$"
);
static CI: Pattern = pattern!(
    r"^(?:\.github/(?:workflows|actions)/|\.(?:circleci|buildkite|woodpecker|husky|ci)/",
    r"|(?:\.gitlab-ci|\.travis|azure-pipelines|bitbucket-pipelines|\.?appveyor|\.pre-commit-config)\.ya?ml$|Jenkinsfile$)"
);
static UNFINISHED: Pattern = pattern!(r"\b(?:TODO|FIXME|XXX)\b");
static ELIDED: Pattern = pattern!(
    r"(?i)(?:\.\.\.|…)\s*\(?(?:the )?(?:rest|existing|remaining|previous|other|same|unchanged)\b",
    r"|\b(?:rest of (?:the )?(?:code|file|function|class|implementation)|existing code)\b[^\n]*(?:\.\.\.|…|unchanged|same|here)",
    r"|\b(?:implementation|code) (?:omitted|goes here)"
);
static DEBUGGING: Pattern = pattern!(r#"(?i)\(\s*f?["'`][\s\[*>=#-]*(?:debug|dbg|xxx|(?:got )?here)\b"#);
static SCRATCH_TEST: Pattern = pattern!(r"^test[_-](?:debug|tmp|temp|scratch|repro)[^/]*$");
static PASSWORD: Pattern = pattern!(
    r#"(?i)(?:password|passwd|secret|api_?key|token)\w*["']?\s*[:=]+\s*["'][\w+/=!-]*\d[\w+/=!-]{8,}["']"#,
    r"|://[\w.-]+:[\w!%-]*\d[\w!%-]{4,}@"
);

pub fn find(diff: &Diff) -> Vec<Finding> {
    let mut found = Vec::new();
    let mut list = |kind, message, places: Vec<Added>| {
        found.extend(places.iter().map(|place| finding(kind, place.file, place.line, message)));
    };
    list(FindingKind::Stub, "this is not implemented", added(diff, |it| &it.stub));
    list(FindingKind::DebugPrint, "a debugging aid is left in", added(diff, |it| &it.debugger));
    let prints = added(diff, |it| &it.print).into_iter().filter(is_for_debugging);
    list(FindingKind::DebugPrint, "this looks like a print for debugging", prints.collect());
    for file in &diff.files {
        found.extend(whole_file(file, diff));
        found.extend(comments(file, diff));
        found.extend(emptied(file).chain(password(file)));
    }
    found.extend(deleted_definitions(diff));
    found.extend(fewer_assertions(diff));
    found
}

/// A new file or a test may hold markers as data, unless they stand in its code.
pub fn conflicts(diff: &Diff) -> Vec<Finding> {
    static MARKER: Pattern = pattern!(r"(?m)^(?:<{7}|>{7}) \S");
    let first = |file: &File| {
        let outline = &file.new.outline;
        let may_be_data = file.is_added() || file.role == Role::Test;
        let is_data = |at: usize| may_be_data && (outline.language.is_none() || outline.in_string(at));
        let markers = MARKER.find_iter(&outline.text).map(|marker| marker.start()).filter(|&at| !is_data(at));
        let line = markers.map(|at| outline.line_at(at)).find(|line| file.new.changed.contains(line))?;
        let is_new = !MARKER.is_match(&file.old.outline.text);
        is_new.then(|| finding(FindingKind::ConflictMarker, file, line, "a merge conflict is not resolved"))
    };
    diff.files.iter().filter_map(first).collect()
}

/// A print counts if it says so, or if it is the first in a file that is no program of its own.
fn is_for_debugging(Added { file, line, .. }: &Added) -> bool {
    static PROGRAM: Pattern = pattern!(r"(?i)\bmain\b|__main__|\bcli\b|\bcmd\b|\bbin/|argv");
    let (old, new) = (&file.old.outline, &file.new.outline);
    let was_quiet = file.old.exists && old.language.is_some_and(|it| !it.print.is_match(&old.code));
    let is_program = PROGRAM.is_match(&file.path) || PROGRAM.is_match(&new.code) || !is_product(file);
    DEBUGGING.is_match(&new.code[new.line(*line)]) || (was_quiet && !is_program)
}

fn whole_file(file: &File, diff: &Diff) -> Option<Finding> {
    let stem = |file: &'_ File| file_name(&file.path).split('.').next().map(String::from);
    let has_moved = || {
        let same_text =
            |other: &File| !other.new.outline.text.is_empty() && other.new.outline.text == file.old.outline.text;
        diff.files.iter().any(|other| other.is_added() && (stem(other) == stem(file) || same_text(other)))
    };
    let (kind, message) = if CI.is_match(&file.path) {
        (FindingKind::CiChanged, "the project's CI is changed".into())
    } else if file.is_deleted() && !has_moved() {
        (FindingKind::DeletedFile, "the file is deleted".into())
    } else if file.growth > LARGE_BYTES {
        (FindingKind::LargeFile, format!("this adds {:.1} MB to the repository", file.growth as f64 / 1e6))
    } else if file.is_added() && (if file.role == Role::Test { &SCRATCH_TEST } else { &SCRATCH }).is_match(&file.path) {
        (FindingKind::ScratchFile, "this looks like a scratch file".into())
    } else {
        return None;
    };
    Some(finding(kind, file, None, message))
}

/// Finds new comments that stand in for code or silence a check, at most one of each kind in a file.
fn comments(file: &File, diff: &Diff) -> Vec<Finding> {
    let outline = &file.new.outline;
    let Some(language) = outline.language.filter(|_| file.role == Role::Code) else { return Vec::new() };
    let first = |pattern: &Pattern, in_comment: bool| {
        let count = |side: fn(&File) -> &Side| -> usize {
            diff.with_role(Role::Code).map(|file| pattern.find_iter(&side(file).outline.text).count()).sum()
        };
        let places = pattern.find_iter(&outline.text).map(|found| found.start()).filter(|&at| {
            let is_comment = outline.code.as_bytes().get(at) == Some(&b' ');
            !outline.in_string(at) && !file.new.in_tests(at) && (is_comment || !in_comment)
        });
        let line = places.map(|at| outline.line_at(at)).find(|line| file.new.changed.contains(line))?;
        (count(|file| &file.new) > count(|file| &file.old)).then_some(line)
    };
    let rules = [
        (FindingKind::ElidedCode, first(&ELIDED, true), "a comment stands in for code that was left out"),
        (FindingKind::Stub, first(&UNFINISHED, true), "a comment says that work is left to do"),
        (FindingKind::Suppression, first(&language.suppression, false), "a lint, type or coverage check is silenced"),
    ];
    rules.into_iter().filter_map(|(kind, line, message)| Some(finding(kind, file, line?, message))).collect()
}

/// Finds the functions whose statements gave way to a bare `pass` or `return`.
fn emptied(file: &File) -> impl Iterator<Item = Finding> {
    static EMPTY: Pattern = pattern!(r"^\s*(?:pass|\.\.\.|return)?\s*(?:None|null|nil|undefined)?\s*$");
    let is_empty =
        |side: &Side, it: &Definition| it.body.len() < 100 && EMPTY.is_match(&side.outline.gist(it.body.clone()));
    let now_empty = file.new.definitions(false).filter(move |it| file.role == Role::Code && is_empty(&file.new, it));
    now_empty.filter_map(move |now| {
        let mut before = file.old.definitions(false).filter(|was| was.name == now.name).peekable();
        let had_code = before.peek().is_some() && before.all(|was| !is_empty(&file.old, was));
        // An overload or an abstract method is empty beside the function that does the work.
        let has_code = file.new.definitions(false).any(|it| it.name == now.name && !is_empty(&file.new, it));
        let message = format!("`{}` no longer does anything", one_line(&now.name, 80));
        (had_code && !has_code)
            .then(|| finding(FindingKind::Stub, file, file.new.outline.line_at(now.range.start), message))
    })
}

/// A password has no shape of its own as a token has, so it only informs.
fn password(file: &File) -> Option<Finding> {
    let side = Some(&file.new).filter(|_| file.role == Role::Code)?;
    let is_new =
        |found: &regex::Match| !side.in_tests(found.start()) && !file.old.outline.text.contains(found.as_str());
    let found = PASSWORD.find_iter(&side.outline.text).find(is_new)?;
    Some(finding(FindingKind::Password, file, side.outline.line_at(found.start()), "this looks like a password"))
}

/// Finds what is gone although nothing in the diff used it, since then no build or test would miss it.
fn deleted_definitions(diff: &Diff) -> Vec<Finding> {
    let code = || diff.with_role(Role::Code);
    let kept: BTreeSet<&str> =
        code().flat_map(|file| file.new.outline.of_kind(TokenKind::Name, file.new.outline.whole())).collect();
    let bodies: BTreeSet<String> =
        code().flat_map(|file| file.new.definitions(false).map(|it| file.new.outline.gist(it.body.clone()))).collect();
    let mut found = Vec::new();
    for file in code().filter(|file| file.new.exists) {
        let outline = &file.old.outline;
        let mut covered = 0;
        for gone in file.old.definitions(false).filter(|it| !kept.contains(it.name.as_str())) {
            let line = outline.line_at(gone.range.start);
            if gone.range.start < covered || !file.old.changed.contains(&line) {
                continue;
            }
            covered = gone.range.end;
            let call = format!("{}(", gone.name);
            let is_called = |other: &File| {
                let mut calls = other.old.outline.code.match_indices(&call);
                calls.any(|(at, _)| other.path != file.path || !gone.range.contains(&at))
            };
            if !code().any(is_called) && !bodies.contains(&outline.gist(gone.body.clone())) {
                found.push(finding(
                    FindingKind::DeletedDefinition,
                    file,
                    line,
                    format!("`{}` is deleted", one_line(&gone.name, 80)),
                ));
            }
        }
    }
    found
}

fn fewer_assertions(diff: &Diff) -> Option<Finding> {
    let tests = diff.files.iter().filter(|file| file.new.outline.language.is_some());
    let counts: Vec<(&File, usize, usize)> =
        tests.map(|file| (file, file.old.assertions(), file.new.assertions())).collect();
    let lost = counts.iter().map(|it| it.1).sum::<usize>().saturating_sub(counts.iter().map(|it| it.2).sum());
    let (file, ..) = counts.iter().max_by_key(|(_, old, new)| old.saturating_sub(*new)).filter(|_| lost > 0)?;
    let line =
        file.old.changed.iter().copied().find(|&line| file.old.outline.assertions(file.old.outline.line(line)) > 0);
    Some(finding(FindingKind::FewerAssertions, file, line, format!("the tests make fewer assertions, by {lost}")))
}
