//! pytest: each failure becomes its id, the statements that led to it, and its message.

use std::collections::{HashMap, HashSet, VecDeque};

use super::condense_unittest::{self, LIBRARY};
use crate::condense::{Digest, Format, Omission, count_while, indent, through};
use px_base::text::{Pattern, pattern};

pub static FORMAT: Format = Format { opens: &OPENS, extent: |lines| through(lines, &TOTALS), shorten };

static OPENS: Pattern = pattern!(
    r"^=+ (test session starts|FAILURES|ERRORS|warnings summary|short test summary info) =+$",
    r"|^([^ ]+ )?[.FEsxX]+ +\[ *[0-9]+%\]$|^[^ ]+::.* (PASSED|FAILED) +\[ *[0-9]+%\]$|^___+ (Test|test)[^ ]* ___+$",
    r"|^=+ [0-9]+ (passed|failed).* in [0-9.]+s.* =+$"
);
static TOTALS: Pattern = pattern!(
    r"^(?:=+ )?((?:[0-9]+ (?:passed|failed|skipped|deselected|xfailed|xpassed|errors?|warnings?)",
    r"(?:, [^=]+)?|no tests ran)) in [0-9.]+s(?: \([0-9:]+\))?(?: =+)?$"
);
static SECTION: Pattern = pattern!(r"^==+ (.+) ==+$");
static PROGRESS: Pattern = pattern!(
    r"^(platform [a-z0-9]+ -- |(cachedir|rootdir|configfile|plugins|testpaths|asyncio|created): ",
    r"|collect(ing \.\.\.|ed [0-9]+ item)|hypothesis profile |[0-9]+ workers? \[|bringing up nodes|scheduling tests)",
    r"|^([^ ]+\.[a-z]+ )?[.FEsxX]+( +\[ *[0-9]+%\])?$|^([^ ]+::.* )?PASSED *(\[ *[0-9]+%\])?$|^\[gw[0-9]+\] .* PASSED "
);
static FAILING: Pattern =
    pattern!(r"^[^ ]+::.* (FAILED|ERROR) *(\[ *[0-9]+%\])?$|^\[gw[0-9]+\] .* (FAILED|ERROR) |^[^ ]+::[^ ]+ $");
static PERCENT: Pattern = pattern!(r" +\[ *[0-9]+%\]$");
static TITLE: Pattern = pattern!(r"^_+ (.*[^_ ].*) _+$");
static LISTED: Pattern = pattern!(r"^(FAILED|ERROR) (([^ \[]+)(\[.*?\])?)(?: - .*)?$");
static ENTRY: Pattern = pattern!(r"^((SUB)?(FAILED|ERROR|PASSED|SKIPPED|XFAIL|XPASS)\b|!!+ )");
static CAPTURED: Pattern = pattern!(r"^--+ (.+) --+$");
static LOCATION: Pattern = pattern!(r"^([^ :]+|<[^>]+>):([0-9]+):(?: (in )?[^ ]*)?$");
static ADVICE: Pattern = pattern!(
    r"^(Use -v+ to get|Omitting [0-9]+ identical items|Hint: make sure your test|Traceback:$|\[gw[0-9]+\] )",
    r"|^(_ )+_? ?$|^self = <[^>]*>$|^ImportError while importing test module"
);
static ADDRESS: Pattern = pattern!(r" at 0x[0-9a-f]+>");
static WARNING: Pattern = pattern!(r"^  [^ ]+:[0-9]+: [A-Za-z]+: ");

const MAX_WARNINGS: usize = 3;

fn shorten(lines: &[&str], digest: &mut Digest) {
    let Some((totals, lines)) = lines.split_last() else { return };
    let mut ids = Ids::new(lines);
    let has_details = lines.iter().any(|line| TITLE.is_match(line) || LISTED.is_match(line));
    for section in lines.chunk_by(|_, next| !SECTION.is_match(next)) {
        let heading = section.first().and_then(|line| SECTION.captures(line));
        let body = &section[usize::from(heading.is_some())..];
        match heading.as_ref().map(|heading| &heading[1]) {
            None | Some("test session starts") => {
                let (progress, rest) = body.split_at(count_while(body, |line| !TITLE.is_match(line)));
                let said = |line: &str| PROGRESS.is_match(line) || (has_details && FAILING.is_match(line));
                progress.iter().filter(|line| !said(line)).for_each(|line| digest.keep(PERCENT.replace(line, "")));
                failures(rest, &mut ids, digest);
            }
            Some("FAILURES" | "ERRORS") => failures(body, &mut ids, digest),
            Some("short test summary info") => {
                // With CI set, an entry goes on with the rest of its message.
                let entries = body.chunk_by(|_, next| !ENTRY.is_match(next));
                let is_news = |entry: &&[&str]| !entry[0].starts_with("PASSED ") && !ids.shown.contains(entry[0]);
                entries.filter(is_news).flatten().for_each(|line| digest.keep(line.trim_matches('!').trim()));
            }
            Some(title) if title.starts_with("warnings summary") => warnings(body, digest),
            Some(title) => [&[title], body].concat().iter().for_each(|line| digest.keep(line)),
        }
    }
    digest.keep(TOTALS.replace(totals, "$1"));
}

/// The short summary's lines, by the title that the same failure has above. They give the ids that pytest accepts.
struct Ids<'a> {
    waiting: HashMap<String, VecDeque<(&'a str, &'a str)>>,
    shown: HashSet<&'a str>,
}

impl<'a> Ids<'a> {
    fn new(lines: &[&'a str]) -> Self {
        let mut waiting: HashMap<String, VecDeque<_>> = HashMap::new();
        for (line, found) in lines.iter().filter_map(|line| Some((*line, LISTED.captures(line)?))) {
            let (path, parameters) = (&found[3], found.get(4).map_or("", |found| found.as_str()));
            let name = path.split_once("::").map_or(path, |(_, name)| name).replace("::", ".");
            let id = found.get(2).map_or("", |found| found.as_str());
            waiting.entry(format!("{} {name}{parameters}", &found[1])).or_default().push_back((line, id));
        }
        Ids { waiting, shown: HashSet::new() }
    }

    /// The status and id of the next failure that has this title.
    fn take<'t>(&mut self, title: &'t str) -> (&'static str, &'t str)
    where
        'a: 't,
    {
        let errors = ["ERROR collecting ", "ERROR at setup of ", "ERROR at teardown of "];
        let (status, name) = match errors.iter().find_map(|prefix| title.strip_prefix(prefix)) {
            Some(name) => ("ERROR", name),
            None => ("FAILED", title.trim_start_matches("[doctest] ")),
        };
        let listed = self.waiting.get_mut(&format!("{status} {name}")).and_then(VecDeque::pop_front);
        self.shown.extend(listed.map(|(line, _)| line));
        (status, listed.map_or(name, |(_, id)| id))
    }
}

/// A failure that differs from an earlier one only in the addresses of its objects refers to that one.
fn failures(lines: &[&str], ids: &mut Ids, digest: &mut Digest) {
    let mut first_with: HashMap<String, String> = HashMap::new();
    let mut previous = String::new();
    for failure in lines.chunk_by(|_, next| !TITLE.is_match(next)) {
        let Some(title) = failure.first().and_then(|line| TITLE.captures(line)) else {
            failure.iter().for_each(|line| digest.keep(line));
            continue;
        };
        let body = digest.aside(|digest| details(&failure[1..], digest));
        let (status, id) = ids.take(&title[1]);
        // The file need not be named twice.
        let in_same_file = id.split_once("::").filter(|(file, _)| body.starts_with(&format!("{file}:")));
        let name = in_same_file.map_or(id, |(_, name)| name);
        let gist = ADDRESS.replace_all(&body, ">").into_owned();
        if gist == previous {
            digest.keep(format!("{status} {name} (as above)"));
        } else if let Some(first) = first_with.get(&gist) {
            digest.keep(format!("{status} {name} (as {first})"));
        } else {
            digest.keep(format!("{status} {name}\n{body}"));
            first_with.insert(gist.clone(), name.to_owned());
        }
        previous = gist;
    }
}

fn details(lines: &[&str], digest: &mut Digest) {
    let (trace, captured) = lines.split_at(count_while(lines, |line| !CAPTURED.is_match(line)));
    if trace.iter().any(|line| line.starts_with("E  ")) {
        traceback(trace, digest);
    } else {
        // A doctest, which is quoted from its top with numbered lines; or --tb=native.
        let numbered = |line: &str| line.bytes().take(3).filter(u8::is_ascii_digit).count() == 3;
        let quoted = &trace[..count_while(trace, numbered)];
        condense_unittest::traceback(
            &trace[quoted.iter().rposition(|line| line.contains(">>> ")).unwrap_or(0)..],
            digest,
        );
    }
    for stream in captured.chunk_by(|_, next| !CAPTURED.is_match(next)) {
        let title = CAPTURED.replace(stream[0], "$1:");
        digest.keep(&title);
        match title.starts_with("Captured") {
            true => digest.keep_ends(&stream[1..]),
            false => stream[1..].iter().for_each(|line| digest.keep(line)),
        }
    }
}

/// In pytest's long style a frame's location comes after its source and message; in the short style, before.
fn traceback(lines: &[&str], digest: &mut Digest) {
    let mut statement = String::new();
    let mut variables: Vec<String> = Vec::new();
    let mut message: Vec<&str> = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        if let Some(found) = LOCATION.captures(line) {
            if found.get(3).is_some() {
                statement = statement_at(&lines[at + 1..]);
            }
            if LIBRARY.is_match(&found[1]) {
                digest.omit(Omission::LibraryFrames);
            } else {
                digest.keep(format!("{}:{}: {statement}", &found[1], &found[2]));
                variables.iter().for_each(|line| digest.keep(line));
            }
            statement.clear();
            variables.clear();
            write_message(&mut message, digest);
        } else if line.starts_with(">  ") {
            statement = statement_at(&lines[at..]);
        } else if let Some(text) = line.strip_prefix("E ") {
            message.push(text);
        } else if line.starts_with("    ") {
            let is_statement = at.checked_sub(1).is_some_and(|above| LOCATION.is_match(lines[above]));
            if !is_statement {
                digest.omit(Omission::Source);
            }
        } else if ADVICE.is_match(line) || line.is_empty() || *line == "E" {
        } else if line.contains(" = ") {
            variables.push(ADDRESS.replace_all(line, ">").into_owned());
        } else {
            write_message(&mut message, digest);
            digest.keep(line);
        }
    }
    write_message(&mut message, digest);
    variables.iter().for_each(|line| digest.keep(line));
}

/// The statement that starts on the first line, joined up while its brackets are open.
fn statement_at(lines: &[&str]) -> String {
    let mut parts = Vec::new();
    let mut depth = 0;
    for (at, line) in lines.iter().take(6).enumerate() {
        let Some(code) = line.strip_prefix("    ").or(line.strip_prefix('>').filter(|_| at == 0)) else { break };
        parts.push(code.trim());
        depth += code.matches(['(', '[', '{']).count() as isize - code.matches([')', ']', '}']).count() as isize;
        if depth <= 0 {
            break;
        }
    }
    parts.join(" ")
}

fn write_message(message: &mut Vec<&str>, digest: &mut Digest) {
    let mut lines = std::mem::take(message);
    lines.retain(|line| !line.trim().is_empty() && !ADVICE.is_match(line.trim()));
    // With a single -v, pytest starts on a diff and cuts it off before it says anything.
    if lines.last().is_some_and(|line| line.contains("...Full output truncated")) {
        lines.truncate(count_while(&lines, |line| line.trim() != "Full diff:"));
    }
    let Some((first, rest)) = lines.split_first() else { return };
    digest.keep(format!("E {}", first.trim_start().replacen("AssertionError: assert ", "assert ", 1)));
    digest.keep_ends(&rest.iter().map(|line| &line[indent(line).min(indent(first))..]).collect::<Vec<_>>());
}

fn warnings(lines: &[&str], digest: &mut Digest) {
    let own: Vec<_> = lines.iter().filter(|line| WARNING.is_match(line) && !LIBRARY.is_match(line)).collect();
    own.iter().take(MAX_WARNINGS).for_each(|line| digest.keep_once(line.trim().to_owned()));
    if lines.iter().filter(|line| WARNING.is_match(line)).count() > own.len().min(MAX_WARNINGS) || own.is_empty() {
        digest.omit(Omission::Warnings);
    }
}
