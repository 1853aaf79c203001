//! Chooses the files of a search, from its `path` and its glob.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use globset::{GlobBuilder, GlobMatcher};
use regex::Captures;

use super::place::{Files, Place};
use super::walk;
use px_base::text::{self, pattern};

/// A search of an enormous tree answers with what it has found by then.
const PATIENCE: Duration = Duration::from_secs(20);
const MAX_SKIPPED_NAMES: usize = 6;

static BRACKETS: text::Pattern = pattern!(r"\[+[^\]/]*\]+");

pub struct Scope<'a> {
    files: &'a Files,
    top: Place,
    /// Every file that could be searched, whether or not the glob matches it.
    listed: BTreeSet<PathBuf>,
    glob: Option<Pattern>,
    deadline: Instant,
}

impl<'a> Scope<'a> {
    pub fn new(files: &'a Files, path: Option<&str>, glob: Option<&str>) -> Result<Self, String> {
        let top = files.to_read(path.unwrap_or("."))?;
        if !top.path().exists() {
            return Err(walk::not_found(files, &top));
        }
        let deadline = Instant::now() + PATIENCE;
        let mut listed = walk::list(files, &top, deadline);
        // A glob that spells out an ignored file or folder asks for it as plainly as `path` does.
        if let Some(named) = glob.and_then(|glob| named_by(files, &top, glob))
            && !listed.iter().any(|file| file.starts_with(named.path()))
        {
            listed.extend(walk::list(files, &named, deadline));
        }
        let glob = glob.map(|glob| Pattern::new(glob, &listed)).transpose()?;
        Ok(Self { files, top, listed, glob, deadline })
    }

    /// The chosen files, in order.
    pub fn chosen(&self) -> impl Iterator<Item = Place> {
        let listed = self.listed.iter().filter_map(|path| self.top.at(path));
        listed.filter(|file| self.glob.as_ref().is_none_or(|glob| glob.matches(&self.top, file)))
    }

    pub fn is_late(&self) -> bool {
        Instant::now() >= self.deadline
    }

    /// What the search left out that the model should know of.
    pub fn notice(&self, found_any: bool) -> Option<String> {
        if self.is_late() {
            return Some("the search took too long and stopped; narrow `path`".into());
        }
        if found_any {
            return None;
        }
        let ignored = walk::skipped(self.files, &self.top, &self.listed);
        let links = self.listed.iter().filter(|path| path.is_symlink()).filter_map(|path| self.top.at(path));
        let leads_elsewhere =
            |link: &String| self.files.to_read(link).is_ok_and(|to| !to.path().starts_with(self.top.path()));
        let links: Vec<String> = links.map(|link| link.name).filter(leads_elsewhere).collect();
        let kinds = [("as ignored", ignored), ("as links", links)].into_iter().filter(|(_, names)| !names.is_empty());
        let skipped: Vec<String> = kinds.map(|(kind, names)| format!("{kind}: {}", name_first(&names))).collect();
        (!skipped.is_empty()).then(|| format!("skipped {}; give one as `path` to search it", skipped.join("; ")))
    }
}

fn name_first(names: &[String]) -> String {
    let first = names[..names.len().min(MAX_SKIPPED_NAMES)].join(", ");
    match names.len().saturating_sub(MAX_SKIPPED_NAMES) {
        0 => first,
        count => format!("{first} and {count} more"),
    }
}

/// The longest start of a glob that is the path of something under `top`.
fn named_by(files: &Files, top: &Place, glob: &str) -> Option<Place> {
    let starts = Path::new(glob).ancestors().filter(|start| start.file_name().is_some());
    let paths = starts.flat_map(|start| [top.path().join(start), top.base.join(start)]);
    let mut places = paths.filter(|path| path.exists()).filter_map(|path| files.to_read(path.to_str()?).ok());
    places.find(|place| place.path().starts_with(top.path()))
}

/// A glob that matches from the folder searched or from the root, and at any depth if it has no `/`.
struct Pattern {
    matcher: GlobMatcher,
    negated: bool,
    absolute: bool,
    /// It ends in a plain name, which may be that of a folder.
    names_folder: bool,
}

impl Pattern {
    /// Brackets that some `listed` path has, as in `app/[shop]`, are taken literally.
    fn new(pattern: &str, listed: &BTreeSet<PathBuf>) -> Result<Self, String> {
        let (negated, pattern) = pattern.strip_prefix('!').map_or((false, pattern), |rest| (true, rest));
        let depth = if pattern.trim_end_matches('/').contains('/') { "" } else { "**/" };
        let contents = if pattern.ends_with('/') { "**" } else { "" };
        let pattern = BRACKETS.replace_all(pattern.trim_start_matches("./"), |brackets: &Captures| {
            let is_name = listed.iter().any(|path| path.to_string_lossy().contains(&brackets[0]));
            if is_name { globset::escape(&brackets[0]) } else { brackets[0].into() }
        });
        let is_list = pattern.contains(',') && !pattern.contains('{') && pattern.split(',').all(|it| it.contains('*'));
        let pattern = if is_list { format!("{{{}}}", pattern.replace(", ", ",")) } else { pattern.into_owned() };
        let names_folder = !pattern.rsplit('/').next().unwrap_or_default().contains(['*', '?']);
        let glob = GlobBuilder::new(&format!("{depth}{pattern}{contents}")).literal_separator(true).build();
        let matcher = glob.map_err(|error| format!("bad glob: {}", error.kind()))?.compile_matcher();
        Ok(Self { matcher, negated, absolute: pattern.starts_with('/'), names_folder })
    }

    fn matches(&self, top: &Place, file: &Place) -> bool {
        let from_top = file.within.strip_prefix(&top.within).unwrap_or(&file.within);
        let whole = file.path();
        let paths = if self.absolute { [whole.as_path(); 2] } else { [from_top, &file.within] };
        let levels = if self.names_folder { usize::MAX } else { 1 };
        self.negated
            != paths.iter().flat_map(|path| path.ancestors().take(levels)).any(|path| self.matcher.is_match(path))
    }
}
