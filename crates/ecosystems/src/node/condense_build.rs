//! What tsc and npm print.

use crate::condense::{Digest, Format, Omission, count_while};
use px_base::text::{Pattern, pattern};

pub static TSC: Format = Format { opens: &TSC_ERROR, extent: tsc_extent, shorten: tsc };
pub static CHATTER: Format = Format { opens: &PROGRESS, extent: |_| Some(1), shorten: chatter };

static TSC_ERROR: Pattern = pattern!(r"^[^ ]+(\([0-9]+,[0-9]+\):|:[0-9]+:[0-9]+ -) error TS[0-9]+: ");
static TSC_EXCERPT: Pattern = pattern!(r"^ *[0-9]+ |^ +~+$");
static PROGRESS: Pattern = pattern!(
    r"^> [^ ]+@[0-9][^ ]* [^ ]+$|^npm (warn|WARN) deprecated |^npm (error|ERR!)( A complete log of this run.*)?$",
    r"|^npm notice( (New [a-z]+ version of npm|Changelog: |To update run: ).*)?$",
    r"|^[0-9]+ packages? (is|are) looking for funding$|^  run `npm fund` for details$"
);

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
