//! The starting tree, as far as a verdict reads it.

use std::collections::BTreeSet;
use std::ops::Bound;

#[derive(Clone, Copy)]
pub struct Tree<'a> {
    pub files: &'a BTreeSet<String>,
    /// Gives a file's text, or None if it is missing, too large or not text.
    pub read: &'a dyn Fn(&str) -> Option<String>,
}

impl<'a> Tree<'a> {
    /// The paths that start with `prefix`.
    pub fn under(self, prefix: &str) -> impl Iterator<Item = &'a str> {
        let from_prefix = self.files.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from_prefix.map(String::as_str).take_while(move |path| path.starts_with(prefix))
    }

    /// The paths and texts of the files that `wanted` picks, read one at a time.
    pub fn texts(self, wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = (&'a str, String)> {
        const MOST_FILES: usize = 20_000;
        let paths = self.files.iter().filter(move |path| wanted(path)).take(MOST_FILES);
        paths.filter_map(move |path| Some((path.as_str(), (self.read)(path)?)))
    }
}
