//! Makes a command's output fit for the model: what it needs of tests and builds, in few tokens.
//!
//! Each [`Format`] finds the stretch of lines that its tool wrote, and shortens only that. Within it, a line that the
//! format does not know is kept, since it is probably the program's own.

mod brief;
mod digest;
mod text;

use std::path::Path;

pub use brief::brief;
pub use digest::{Digest, Omission};
use regex::Regex;
pub use text::{Root, cap, clean};

use px_base::text::Pattern;

/// What the model is shown of `output`, whose whole text is in `log`.
pub fn by_formats(formats: Vec<&'static Format>, output: &str, root: &Path, log: &Path, max_bytes: usize) -> String {
    let output = clean(output);
    let Some(digest) = digest(formats, &output, root) else {
        return text::cap_noting(&output, max_bytes, &format!("; full log: {}", log.display())).into_owned();
    };
    digest.render(log, max_bytes)
}

/// The output of one tool.
pub struct Format {
    /// A line that only this tool writes, and that can come first, even after `| tail`.
    pub opens: &'static Pattern,
    /// How many of the lines from there on are the tool's: 0 after a false alarm, `None` if its end never comes.
    pub extent: fn(&[&str]) -> Option<usize>,
    pub shorten: fn(&[&str], &mut Digest),
}

/// `None` if no line was recognised.
fn digest(mut formats: Vec<&'static Format>, output: &str, root: &Path) -> Option<Digest> {
    // A flood of short lines that no tool wrote is not worth the memory of a list.
    output.lines().find(|line| formats.iter().any(|format| format.opens.is_match(line)))?;
    let lines: Vec<&str> = output.lines().collect();
    let root = Root::new(root);
    let mut digest = Digest::default();
    let mut recognised = false;
    let mut rest = lines.as_slice();
    while let Some((line, after)) = rest.split_first() {
        if let Some((format, extent)) = recognise(rest, &mut formats) {
            let (own, after) = rest.split_at(extent);
            let own = root.strip(&own.join("\n"));
            digest.trim_end();
            (format.shorten)(&own.lines().collect::<Vec<_>>(), &mut digest);
            rest = &after[count_while(after, str::is_empty)..];
            recognised = true;
        } else {
            digest.verbatim(line);
            rest = after;
        }
    }
    recognised.then_some(digest)
}

/// A format whose end never comes is struck off, so that the search for it is made only once.
fn recognise(lines: &[&str], formats: &mut Vec<&'static Format>) -> Option<(&'static Format, usize)> {
    let first = lines.first()?;
    let mut found = None;
    formats.retain(|format| {
        if found.is_some() || !format.opens.is_match(first) {
            return true;
        }
        let extent = (format.extent)(lines);
        found = extent.filter(|extent| *extent > 0).map(|extent| (*format, extent));
        extent.is_some()
    });
    found
}

/// The number of lines up to and including the first that matches.
pub fn through(lines: &[&str], last: &Regex) -> Option<usize> {
    lines.iter().position(|line| last.is_match(line)).map(|at| at + 1)
}

/// Like [`through`], but goes on while another run follows at once.
pub fn through_all(lines: &[&str], opens: &Regex, last: &Regex) -> Option<usize> {
    let mut end = through(lines, last)?;
    loop {
        let next = end + count_while(&lines[end..], str::is_empty);
        if !lines.get(next).is_some_and(|line| opens.is_match(line)) {
            return Some(end);
        }
        let Some(more) = through(&lines[next..], last) else { return Some(end) };
        end = next + more;
    }
}

pub fn count_while(lines: &[&str], test: impl Fn(&str) -> bool) -> usize {
    lines.iter().take_while(|line| test(line)).count()
}

pub fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}
