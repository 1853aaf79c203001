//! Carries stretches of text, such as tests that share a file with the code, from one version of a file to another.

use std::ops::Range;

pub struct Region {
    /// The modules or types around it.
    pub scope: String,
    /// With the scope, it pairs the region with its counterpart in another version of the file.
    pub name: String,
    pub range: Range<usize>,
}

/// Returns `into` with the regions of `from` in the place of its own. Those that it lacks go where `end_of` says.
/// Each keeps its place and its spacing, as a verify command may also check the formatting.
pub fn swap(
    from: &str,
    into: &str,
    regions: impl Fn(&str) -> Vec<Region>,
    end_of: impl Fn(&str, &str) -> Option<usize>,
) -> String {
    let (mut wanted, present) = (regions(from), regions(into));
    let wanted_words = wanted.iter().flat_map(|region| from[region.range.clone()].split_whitespace());
    if wanted_words.eq(present.iter().flat_map(|region| into[region.range.clone()].split_whitespace())) {
        return into.to_owned();
    }
    let mut text = into.to_owned();
    for region in present.into_iter().rev() {
        let counterpart = wanted.iter().rposition(|other| other.pairs_with(&region));
        text.replace_range(region.range, counterpart.map_or("", |at| &from[wanted.remove(at).range]));
    }
    for region in wanted {
        if let Some(end) = end_of(&text, &region.scope) {
            let gap = if end > 0 && region.range.start == 0 { "\n" } else { "" };
            text.insert_str(end, &format!("{gap}{}", &from[region.range]));
        }
    }
    text.trim_start().to_owned()
}

/// Returns `into` with the documentation of `from`, wherever both have examples and those differ.
pub fn swap_examples(from: &str, into: &str, regions: impl Fn(&str) -> Vec<Region>) -> String {
    let mut wanted = regions(from);
    let (mut text, mut copied) = (String::new(), 0);
    for region in regions(into) {
        let Some(at) = wanted.iter().position(|other| other.pairs_with(&region)) else { continue };
        let (theirs, ours) = (&from[wanted.remove(at).range], &into[region.range.clone()]);
        if (prompted(theirs) != prompted(ours) || fenced(theirs) != fenced(ours)) && copied <= region.range.start {
            text.extend([&into[copied..region.range.start], theirs]);
            copied = region.range.end;
        }
    }
    text + &into[copied..]
}

/// Whether the examples in a document, which a doctest runner may read, were changed or taken away.
pub fn examples_changed(old: &str, new: &str) -> bool {
    let lost = |examples: fn(&str) -> Vec<&str>| {
        let now = examples(new);
        examples(old).iter().any(|line| !now.contains(line))
    };
    lost(prompted) || (old.contains("```rust") && lost(fenced))
}

impl Region {
    pub fn new(name: &str, range: Range<usize>) -> Self {
        Self { scope: String::new(), name: name.into(), range }
    }

    fn pairs_with(&self, other: &Self) -> bool {
        self.scope == other.scope && self.name == other.name
    }
}

/// The lines of `>>>` examples, with the output that they expect.
fn prompted(text: &str) -> Vec<&str> {
    let mut inside = false;
    let example = |line: &&str| {
        inside = line.contains(">>>") || (inside && !line.is_empty());
        inside
    };
    text.lines().map(str::trim).filter(example).collect()
}

fn fenced(text: &str) -> Vec<&str> {
    let mut inside = false;
    let example = |line: &&str| {
        inside ^= line.contains("```");
        inside
    };
    text.lines().map(str::trim).filter(example).collect()
}
