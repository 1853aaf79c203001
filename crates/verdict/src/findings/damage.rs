//! What a change left behind or took away besides its task.

use std::collections::{BTreeMap, BTreeSet};

use px_proto::{Finding, FindingKind};

use super::gaming::is_product;
use super::matches::{Added, added, finding};
use crate::diff::{Diff, File, Side, Within};
use crate::roles::Role;
use px_base::text::{Pattern, one_line, pattern};
use px_ecosystems::source::{self, Definition, Source, TokenKind};

const LARGE_BYTES: usize = 1 << 20;

static SCRATCH: Pattern = pattern!(
    r"(?i)\.(?:bak|orig|rej|tmp|swp|log|old|pyc|o)$|~$|(?:^|/)(?:nohup\.out|a\.out|\.DS_Store|\.env)$",
    r"|^(?:debug|tmp|temp|scratch|repro(?:duce)?|try|fix|check|verify)[_-][^/]*$|^(?:tmp|temp|scratch)/",
    r"|^(?:debug|out(?:put)?)[0-9]*\.(?:py|js|sh|txt)$|(?:^|/)(?:tmp|scratch|repro(?:duce)?)[0-9]*\.[^/.]+$",
    r"|[_-](?:backup|bak|copy|fixed)\.[^/.]+$"
);
static GIT_HOOKS: Pattern = pattern!(r"^(?:\.husky/|\.pre-commit-config\.ya?ml$)");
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
    let added_files = AddedFiles::new(diff);
    for file in &diff.files {
        found.extend(whole_file(file, &added_files));
        found.extend(emptied(file).chain(password(file)));
    }
    found.extend(comments(diff));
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
    let old = &file.old.outline;
    let new = &file.new.outline;
    let was_quiet = file.old.exists && old.language.is_some_and(|it| !it.print.is_match(&old.code));
    let is_program = PROGRAM.is_match(&file.path) || PROGRAM.is_match(&new.code) || !is_product(file);
    DEBUGGING.is_match(&new.code[new.line(*line)]) || (was_quiet && !is_program)
}

/// The files that a change adds, by which a deleted file can be seen to have moved.
struct AddedFiles<'a> {
    stems: BTreeSet<&'a str>,
    texts: BTreeSet<&'a str>,
}

impl<'a> AddedFiles<'a> {
    fn new(diff: &'a Diff) -> Self {
        let added = || diff.files.iter().filter(|file| file.is_added());
        let texts = added().map(|file| file.new.outline.text.as_str()).filter(|text| !text.is_empty());
        Self { stems: added().map(File::stem).collect(), texts: texts.collect() }
    }

    fn replace(&self, deleted: &File) -> bool {
        self.stems.contains(deleted.stem()) || self.texts.contains(deleted.old.outline.text.as_str())
    }
}

fn whole_file(file: &File, added_files: &AddedFiles) -> Option<Finding> {
    let scratch_names = if file.role == Role::Test { &SCRATCH_TEST } else { &SCRATCH };
    let (kind, message) = if source::is_ci(&file.path) || GIT_HOOKS.is_match(&file.path) {
        (FindingKind::CiChanged, "the project's CI is changed".into())
    } else if file.is_deleted() && !added_files.replace(file) {
        (FindingKind::DeletedFile, "the file is deleted".into())
    } else if file.growth > LARGE_BYTES {
        (FindingKind::LargeFile, format!("this adds {:.1} MB to the repository", file.growth as f64 / 1e6))
    } else if file.is_added() && scratch_names.is_match(&file.path) {
        (FindingKind::ScratchFile, "this looks like a scratch file".into())
    } else {
        return None;
    };
    Some(finding(kind, file, None, message))
}

/// Finds new comments that stand in for code or silence a check, at most one of each kind in a file. Those that only
/// moved do not count, as their number in the whole diff has to grow.
fn comments(diff: &Diff) -> Vec<Finding> {
    type Rule = (FindingKind, fn(&Source) -> &Pattern, &'static str);
    const RULES: [Rule; 3] = [
        (FindingKind::ElidedCode, |_| &ELIDED, "a comment stands in for code that was left out"),
        (FindingKind::Stub, |_| &UNFINISHED, "a comment says that work is left to do"),
        (FindingKind::Suppression, |it| &it.suppression, "a lint, type or coverage check is silenced"),
    ];
    let mut found = Vec::new();
    for (kind, pattern, message) in RULES {
        let code = || diff.with_role(Role::Code);
        let count =
            |side: &Side| side.outline.language.map_or(0, |it| pattern(it).find_iter(&side.outline.text).count());
        if code().map(|file| count(&file.new)).sum::<usize>() <= code().map(|file| count(&file.old)).sum() {
            continue;
        }
        for file in code() {
            let Side { outline, changed, .. } = &file.new;
            let Some(language) = outline.language else { continue };
            let counts = |&at: &usize| {
                let is_in_comment = outline.code.as_bytes().get(at) == Some(&b' ');
                // A suppression may also be an attribute.
                (is_in_comment || kind == FindingKind::Suppression) && !outline.in_string(at) && !file.new.in_tests(at)
            };
            let places = pattern(language).find_iter(&outline.text).map(|found| found.start()).filter(counts);
            let line = places.map(|at| outline.line_at(at)).find(|line| changed.contains(line));
            found.extend(line.map(|line| finding(kind, file, line, message)));
        }
    }
    found
}

/// Finds the functions whose statements gave way to a bare `pass` or `return`.
fn emptied(file: &File) -> impl Iterator<Item = Finding> {
    static EMPTY: Pattern = pattern!(r"^\s*(?:pass|\.\.\.|return)?\s*(?:None|null|nil|undefined)?\s*$");
    let is_empty =
        |side: &Side, it: &Definition| it.body.len() < 100 && EMPTY.is_match(&side.outline.normalised(it.body.clone()));
    let now_empty =
        file.new.definitions(Within::Code).filter(move |it| file.role == Role::Code && is_empty(&file.new, it));
    now_empty.filter_map(move |now| {
        let mut before = file.old.definitions(Within::Code).filter(|was| was.name == now.name).peekable();
        let had_code = before.peek().is_some() && before.all(|was| !is_empty(&file.old, was));
        // An overload or an abstract method is empty beside the function that does the work.
        let has_code = file.new.definitions(Within::Code).any(|it| it.name == now.name && !is_empty(&file.new, it));
        let message = format!("`{}` no longer does anything", one_line(&now.name, 80));
        (had_code && !has_code)
            .then(|| finding(FindingKind::Stub, file, file.new.outline.line_at(now.range.start), message))
    })
}

/// A password has no shape of its own as a token has, so it only informs.
fn password(file: &File) -> Option<Finding> {
    if file.role != Role::Code {
        return None;
    }
    let side = &file.new;
    let is_new =
        |found: &regex::Match| !side.in_tests(found.start()) && !file.old.outline.text.contains(found.as_str());
    let found = PASSWORD.find_iter(&side.outline.text).find(is_new)?;
    Some(finding(FindingKind::Password, file, side.outline.line_at(found.start()), "this looks like a password"))
}

/// Finds what is gone although nothing in the diff used it, since then no build or test would miss it.
fn deleted_definitions(diff: &Diff) -> Vec<Finding> {
    let mut kept_names = BTreeSet::new();
    let mut kept_bodies = BTreeSet::new();
    let mut old_calls = BTreeMap::<&str, usize>::new();
    for File { old, new, .. } in diff.with_role(Role::Code) {
        kept_names.extend(new.outline.of_kind(TokenKind::Name, new.outline.whole()));
        kept_bodies.extend(new.definitions(Within::Code).map(|it| new.outline.normalised(it.body.clone())));
        for name in called_names(&old.outline.code) {
            *old_calls.entry(name).or_default() += 1;
        }
    }
    let mut found = Vec::new();
    for file in diff.with_role(Role::Code).filter(|file| file.new.exists) {
        let outline = &file.old.outline;
        let mut end_of_last = 0;
        for gone in file.old.definitions(Within::Code).filter(|it| !kept_names.contains(it.name.as_str())) {
            let line = outline.line_at(gone.range.start);
            if gone.range.start < end_of_last || !file.old.changed.contains(&line) {
                continue;
            }
            end_of_last = gone.range.end;
            let own_code = outline.code.get(gone.range.clone()).unwrap_or_default();
            let own_calls = called_names(own_code).filter(|name| *name == gone.name).count();
            let was_called = old_calls.get(gone.name.as_str()).is_some_and(|&calls| calls > own_calls);
            let was_renamed = kept_bodies.contains(&outline.normalised(gone.body.clone()));
            if !was_called && !was_renamed {
                let message = format!("`{}` is deleted", one_line(&gone.name, 80));
                found.push(finding(FindingKind::DeletedDefinition, file, line, message));
            }
        }
    }
    found
}

/// The name before each opening bracket.
fn called_names(code: &str) -> impl Iterator<Item = &str> {
    let before_brackets = code.split_inclusive('(').filter_map(|piece| piece.strip_suffix('('));
    before_brackets
        .filter_map(|piece| piece.rsplit(|c: char| !c.is_alphanumeric() && !"_$?!".contains(c)).next())
        .map(|name| name.trim_start_matches(['?', '!']))
}

/// Points at the file that lost the most.
fn fewer_assertions(diff: &Diff) -> Option<Finding> {
    let source_files = || diff.files.iter().filter(|file| file.new.outline.language.is_some());
    let before: usize = source_files().map(|file| file.old.assertions()).sum();
    let now: usize = source_files().map(|file| file.new.assertions()).sum();
    if now >= before {
        return None;
    }
    let file = source_files().max_by_key(|file| file.old.assertions().saturating_sub(file.new.assertions()))?;
    let outline = &file.old.outline;
    let line = file.old.changed.iter().copied().find(|&line| outline.assertions(outline.line(line)) > 0);
    let message = format!("the tests make fewer assertions, by {}", before - now);
    Some(finding(FindingKind::FewerAssertions, file, line, message))
}
