//! `go test`, with or without `-v`.

use crate::condense::{Digest, Format, Omission, through_all};
use px_base::text::{Pattern, pattern};

pub static FORMAT: Format = Format { opens: &OPENS, extent: |lines| through_all(lines, &OPENS, &PACKAGE), shorten };
pub static CHATTER: Format = Format { opens: &PROGRESS, extent: |_| Some(1), shorten: |_, _| () };

static PROGRESS: Pattern = pattern!(r"^go: (downloading|finding module for) [^ ]+");
static LIBRARY: Pattern = pattern!(r"/pkg/mod/");
static OPENS: Pattern =
    pattern!(r"^=== RUN   [^ ]+$|^--- (FAIL|PASS): [^ ]+ \([0-9.]+s\)$|^(ok  |FAIL|\?   )\t[^ \t]+[\t ][0-9(\[]");
static PACKAGE: Pattern = pattern!(r"^(ok  |FAIL|\?   )\t[^ \t]+[\t ]");
static PLAIN_PASS: Pattern = pattern!(r"^ok  \t[^ \t]+\t([0-9.]+s|\(cached\))$");
static TURN: Pattern = pattern!(r"^=== (?:RUN|PAUSE|CONT|NAME) +(.*)$");
static NOISE: Pattern =
    pattern!(r"^ *--- PASS: [^ ]+ \([0-9.]+s\)$|^(PASS|FAIL|exit status 1)$|^\?   \t.*\[no test files\]$");
static TIME: Pattern = pattern!(r"^( *--- (?:FAIL|SKIP): [^ ]+) \([0-9.]+s\)$|^(FAIL\t[^\t]+)\t[0-9.]+s$");
static PLACE: Pattern = pattern!(r"^\t([^ ]+\.(?:go|s):[0-9]+)( \+0x[0-9a-f]+.*)?$");
static STANDARD: Pattern =
    pattern!(r"^(created by )?(panic\(|(testing|runtime|reflect|sync|time|internal)[./]|main\.main\()");

fn shorten(lines: &[&str], digest: &mut Digest) {
    let passed = lines.iter().filter(|line| PLAIN_PASS.is_match(line)).count();
    // With -v, the line that says whose turn it is matters only if that test then prints.
    let mut turn = None;
    let mut lines = lines.iter().peekable();
    while let Some(line) = lines.next() {
        if let Some(found) = TURN.captures(line) {
            turn = Some(format!("=== {}", &found[1]));
        } else if NOISE.is_match(line) || (passed > 1 && PLAIN_PASS.is_match(line)) {
            turn = None;
        } else if TIME.is_match(line) {
            turn = None;
            digest.keep(TIME.replace(line, "$1$2"));
        } else if let Some(place) = lines.next_if(|next| PLACE.is_match(next)) {
            if STANDARD.is_match(line) || LIBRARY.is_match(place) {
                digest.omit(Omission::LibraryFrames);
            } else {
                let function = line.rsplit_once('(').filter(|_| line.ends_with(')')).map_or(*line, |(name, _)| name);
                digest.keep(format!("  in {function} at {}", PLACE.replace(place, "$1")));
            }
        } else {
            if let Some(turn) = turn.take() {
                digest.keep(turn);
            }
            digest.keep(line);
        }
    }
    if passed > 1 {
        digest.keep(format!("ok: {passed} packages passed"));
    }
}
