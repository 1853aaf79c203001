//! What cargo and rustc print as they build.

use crate::condense::{Digest, Format, Omission, count_while};
use px_base::text::{Pattern, pattern};

pub static RUSTC: Format = Format { opens: &DIAGNOSTIC, extent: rustc_extent, shorten: rustc };
pub static CHATTER: Format = Format { opens: &PROGRESS, extent: |_| Some(1), shorten: |_, _| () };

static DIAGNOSTIC: Pattern = pattern!(r"^(warning|error)(\[E[0-9]+\])?: ");
static PLACE: Pattern = pattern!(r"^ +--> (.+:[0-9]+:[0-9]+)$");
static EXCERPT: Pattern = pattern!(r"^( |[0-9]+ +[|+~-]|\.\.\.|(help|note): )");
static RUSTC_NOISE: Pattern =
    pattern!(r"^ +\|$|^ += (help: for further information visit|note: `(#\[|-D |-W )|help: to override `-D)");
static HELP: Pattern = pattern!(r"(?:^|[ =] )(help: .*[^:])$");
static PROGRESS: Pattern = pattern!(
    r"^(   Compiling|    Checking| Downloading|  Downloaded| Documenting|       Fresh) [^ ]+ v[0-9]",
    r"|^ Downloading crates \.\.\.$|^    Updating (crates\.io|`.+`) index$|^     Locking [0-9]+ packages? ",
    r"|^    Blocking waiting for file lock|^    Finished `test` profile |^warning: `.+` \(.+\) generated [0-9]+ warning",
    r"|^warning: build failed, waiting for other jobs|^(For more information about|Some errors have detailed) .*(rustc --explain|E[0-9]{4})",
    r"|^all doctests ran in [0-9]"
);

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
