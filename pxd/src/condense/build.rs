//! Compilers and package managers: cargo and rustc, go, tsc and npm.

use super::digest::{Digest, Omission};
use super::{Format, count_while, pattern};

pub static RUSTC: Format = Format { opens: &DIAGNOSTIC, extent: rustc_extent, shorten: rustc };
pub static TSC: Format = Format { opens: &TSC_ERROR, extent: tsc_extent, shorten: tsc };
pub static CHATTER: Format = Format { opens: &PROGRESS, extent: |_| Some(1), shorten: chatter };

pattern!(DIAGNOSTIC = r"^(warning|error)(\[E[0-9]+\])?: ");
pattern!(PLACE = r"^ +--> (.+:[0-9]+:[0-9]+)$");
pattern!(EXCERPT = r"^( |[0-9]+ +[|+~-]|\.\.\.|(help|note): )");
pattern!(RUSTC_NOISE = r"^ +\|$|^ += (help: for further information visit|note: `(#\[|-D |-W )|help: to override `-D)");
pattern!(HELP = r"(?:^|[ =] )(help: .*[^:])$");
pattern!(TSC_ERROR = r"^[^ ]+(\([0-9]+,[0-9]+\):|:[0-9]+:[0-9]+ -) error TS[0-9]+: ");
pattern!(TSC_EXCERPT = r"^ *[0-9]+ |^ +~+$");
pattern!(PROGRESS = r"^(   Compiling|    Checking| Downloading|  Downloaded| Documenting|       Fresh) [^ ]+ v[0-9]"
    r"|^ Downloading crates \.\.\.$|^    Updating (crates\.io|`.+`) index$|^     Locking [0-9]+ packages? "
    r"|^    Blocking waiting for file lock|^    Finished `test` profile |^warning: `.+` \(.+\) generated [0-9]+ warning"
    r"|^warning: build failed, waiting for other jobs|^(For more information about|Some errors have detailed) .*(rustc --explain|E[0-9]{4})"
    r"|^all doctests ran in [0-9]|^go: (downloading|finding module for) [^ ]+"
    r"|^> [^ ]+@[0-9][^ ]* [^ ]+$|^npm (warn|WARN) deprecated |^npm (error|ERR!)( A complete log of this run.*)?$"
    r"|^npm notice( (New [a-z]+ version of npm|Changelog: |To update run: ).*)?$"
    r"|^[0-9]+ packages? (is|are) looking for funding$|^  run `npm fund` for details$");

fn rustc_extent(lines: &[&str]) -> Option<usize> {
    let has_place = lines.get(1).is_some_and(|line| PLACE.is_match(line));
    Some(if has_place { 1 + count_while(&lines[1..], |line| EXCERPT.is_match(line)) } else { 0 })
}

/// An error stays whole. A warning shrinks to its message, place and advice.
fn rustc(lines: &[&str], digest: &mut Digest) {
    let lines: Vec<&str> = lines.iter().copied().filter(|line| !RUSTC_NOISE.is_match(line)).collect();
    match lines.as_slice() {
        [message, place, excerpt @ ..] if message.starts_with("warning") => {
            let help = excerpt.iter().find_map(|line| HELP.captures(line)).map(|found| format!("; {}", &found[1]));
            digest.keep_once(format!("{}: {message}{}", PLACE.replace(place, "$1"), help.unwrap_or_default()));
            digest.omit(Omission::Warnings);
        }
        _ => digest.keep_once(lines.join("\n")),
    }
}

/// With --pretty, the message is followed by a blank line, the source and its underlining.
fn tsc_extent(lines: &[&str]) -> Option<usize> {
    let end = 1 + count_while(&lines[1..], |line| line.starts_with("  "));
    let has_excerpt = lines[0].contains(" - error TS") && lines.get(end) == Some(&"");
    Some(if has_excerpt { end + 1 + count_while(&lines[end + 1..], |line| TSC_EXCERPT.is_match(line)) } else { end })
}

fn tsc(lines: &[&str], digest: &mut Digest) {
    let (message, excerpt) = lines.split_at(count_while(lines, |line| !line.is_empty()));
    digest.keep_once(message.join("\n"));
    if !excerpt.is_empty() {
        digest.omit(Omission::Source);
    }
}

fn chatter(lines: &[&str], digest: &mut Digest) {
    if lines.iter().any(|line| line.contains(" deprecated ")) {
        digest.omit(Omission::Warnings);
    }
}
