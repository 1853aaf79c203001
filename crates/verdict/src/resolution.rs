//! Whether a repair kept both sides of what it had to reconcile.

use std::collections::BTreeMap;

use px_base::text::{Pattern, pattern};

/// One file through a rebase and its repair. None is a file that does not exist.
pub struct Resolution<'a> {
    /// On the change's old base.
    pub old_base: Option<&'a [u8]>,
    /// On its new base, with the user's commits.
    pub new_base: Option<&'a [u8]>,
    /// As the rebase left it, with git's markers where the conflict is in text.
    pub merged: Option<&'a [u8]>,
    pub repaired: Option<&'a [u8]>,
    pub conflicted: bool,
}

/// The two sides of one pair of markers.
struct Conflict {
    upstream: String,
    change: String,
}

type Counts<'a> = BTreeMap<&'a str, usize>;

impl Resolution<'_> {
    /// Whether the repair took back the user's commits to the file, kept nothing of their side of a conflict, or
    /// settled a conflict that has no markers, as in a binary or a deleted file. That can only pick a side.
    pub fn is_one_sided(&self) -> bool {
        if self.new_base != self.old_base && self.repaired == self.old_base {
            return true;
        }
        if !self.conflicted {
            return false;
        }
        let merged = String::from_utf8_lossy(self.merged.unwrap_or_default());
        let (conflicts, without_upstream) = split(&merged);
        let repaired = String::from_utf8_lossy(self.repaired.unwrap_or_default());
        let (repaired, without_upstream) = (count_tokens(&repaired), count_tokens(&without_upstream));
        conflicts.is_empty() || conflicts.iter().any(|conflict| !conflict.keeps_upstream(&repaired, &without_upstream))
    }
}

impl Conflict {
    /// Both sides often change one line, so this compares tokens and not lines.
    fn keeps_upstream(&self, repaired: &Counts, without_upstream: &Counts) -> bool {
        let (upstream, change) = (count_tokens(&self.upstream), count_tokens(&self.change));
        if upstream.is_empty() {
            let is_deleted = |token: &&str| count(repaired, token) < count(without_upstream, token);
            return change.is_empty() || change.keys().any(is_deleted);
        }
        let its_own: Vec<_> = upstream.keys().filter(|token| count(&upstream, token) > count(&change, token)).collect();
        its_own.is_empty() || its_own.iter().any(|token| count(repaired, token) > count(without_upstream, token))
    }
}

/// The conflicts in a file, and its text with each of them settled for the change.
fn split(merged: &str) -> (Vec<Conflict>, String) {
    let mut conflicts = Vec::new();
    let mut settled = String::new();
    let mut lines = merged.split_inclusive('\n');
    while let Some(line) = lines.next() {
        if !line.starts_with("<<<<<<<") {
            settled += line;
            continue;
        }
        let upstream = lines.by_ref().take_while(|line| line.trim_end() != "=======").collect();
        let change: String = lines.by_ref().take_while(|line| !line.starts_with(">>>>>>>")).collect();
        settled += &change;
        conflicts.push(Conflict { upstream, change });
    }
    (conflicts, settled)
}

fn count_tokens(text: &str) -> Counts<'_> {
    static TOKEN: Pattern = pattern!(r"[0-9A-Za-z_]+|\S");
    let mut counts = Counts::new();
    for token in TOKEN.find_iter(text) {
        *counts.entry(token.as_str()).or_default() += 1;
    }
    counts
}

fn count(counts: &Counts, token: &str) -> usize {
    counts.get(token).copied().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_one_sided(upstream: &str, change: &str, repaired: &str) -> bool {
        let merged = format!("top\n<<<<<<< upstream\n{upstream}=======\n{change}>>>>>>> this change\nend\n");
        let repaired = format!("top\n{repaired}end\n");
        let resolution = Resolution {
            old_base: Some(b"old"),
            new_base: Some(b"new"),
            merged: Some(merged.as_bytes()),
            repaired: Some(repaired.as_bytes()),
            conflicted: true,
        };
        resolution.is_one_sided()
    }

    #[test]
    fn something_of_the_users_side_has_to_stay() {
        let (mine, fix) = ("return a - b  # mine\n", "return a + b\n");
        assert!(!is_one_sided(mine, fix, "return a + b  # mine\n"));
        assert!(!is_one_sided(mine, fix, mine));
        assert!(is_one_sided(mine, fix, fix));
        assert!(is_one_sided(mine, fix, "return   b + a\n"));
        assert!(!is_one_sided("one\n", "one\ntwo\n", "one\ntwo\n"), "the change has all of the user's side");
    }

    #[test]
    fn lines_that_the_user_deleted_may_not_all_come_back() {
        assert!(is_one_sided("", "legacy(2)\n", "legacy(2)\n"));
        assert!(!is_one_sided("", "legacy(2)\n", ""));
    }

    #[test]
    fn a_conflict_without_markers_and_a_reverted_file_are_one_sided() {
        let (old, new) = (Some(&b"\0old"[..]), Some(&b"\0new"[..]));
        let untouched = Resolution { old_base: old, new_base: new, merged: new, repaired: new, conflicted: false };
        assert!(!untouched.is_one_sided());
        assert!(Resolution { conflicted: true, ..untouched }.is_one_sided());
        assert!(Resolution { repaired: old, ..untouched }.is_one_sided());
    }
}
