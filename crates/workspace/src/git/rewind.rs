//! Puts files back as a checkpoint had them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use git2::{MergeFileInput, Oid};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use px_proto::{Context, ErrorKind, Restore, RestoredFile, Result};
use serde::{Deserialize, Serialize};

use super::disk::{self, RelPath};
use super::handle::Workspace;
use super::ids::TreeId;
use super::intent::Plan;
use super::listing::MAX_FILE_BYTES;
use super::objects::{Delta, LINK, ObjectStore, TreeEntry};

/// A rewind that has begun to write files. It counts once the session's record has left `epoch`; until then,
/// reversing the step from `before` to `after` undoes it.
#[derive(Serialize, Deserialize)]
pub struct Rewind {
    pub before: TreeId,
    pub after: TreeId,
    pub epoch: u32,
}

impl Plan for Rewind {
    const FILE: &'static str = "rewind.json";
}

impl Workspace {
    /// Makes these files or folders (or all) as they are in `tree`, deleting what it lacks. Files
    /// that checkpoints do not cover, such as ignored ones, stay.
    pub fn restore(&self, tree: &TreeId, paths: Option<&[String]>) -> Result<()> {
        let mut locked = self.lock()?;
        let now = self.capture(&mut locked.memory)?.tree;
        let store = self.store()?;
        let chosen: Option<HashSet<RelPath>> = paths.map(|paths| paths.iter().map(|p| RelPath::tidy(p)).collect());
        let is_chosen = |path: &RelPath| {
            let shown = RelPath::new(path.to_string());
            chosen.as_ref().is_none_or(|chosen| shown.lineage().any(|part| chosen.contains(part)))
        };
        let mut deltas = store.deltas(&now, tree)?;
        deltas.retain(|delta| !delta.is_submodule() && is_chosen(&delta.path));
        self.write_out(&store, &deltas)?;
        self.capture(&mut locked.memory).map(drop)
    }

    /// Takes back each step's difference, newest first. `steps` are (before, after), oldest first.
    /// Edits made by others stay: a file is merged around them, or else left alone.
    pub fn reverse(&self, steps: &[(TreeId, TreeId)], dry_run: bool) -> Result<Vec<RestoredFile>> {
        self.reverse_after(steps, |_, _| Ok(!dry_run))
    }

    /// Does what [`Self::reverse`] does, but stores a [`Rewind`] in the session's `folder` before it touches a file.
    pub fn rewind(&self, steps: &[(TreeId, TreeId)], epoch: u32, folder: &Path) -> Result<Vec<RestoredFile>> {
        self.reverse_after(steps, |before, after| {
            Rewind { before, after, epoch }.store(folder, &self.repo).map(|()| true)
        })
    }

    /// `consent` is given the files as they are and as they are to be, and says whether to write them.
    fn reverse_after(
        &self,
        steps: &[(TreeId, TreeId)],
        consent: impl FnOnce(TreeId, TreeId) -> Result<bool>,
    ) -> Result<Vec<RestoredFile>> {
        let mut locked = self.lock()?;
        let memory = &mut *locked.memory;
        let now = self.capture(memory)?.tree;
        let store = self.store()?;
        let mut plans = plan(&store, &now, steps)?;
        plans.retain(|_, plan| plan.kept || plan.goal != plan.now);
        self.keep_obstructed(&mut plans);

        let mut goal: BTreeMap<&[u8], _> = memory.files.iter().map(|(path, seen)| (path.bytes(), seen.entry)).collect();
        for (path, plan) in plans.iter().filter(|(_, plan)| !plan.kept) {
            match plan.goal {
                Some(entry) => goal.insert(path.bytes(), entry),
                None => goal.remove(path.bytes()),
            };
        }
        let goal = TreeId(store.write_tree(&Vec::from_iter(goal), &mut memory.trees)?.to_string());
        if consent(now, goal)? {
            // An editor may have saved a file since it was read.
            for (path, plan) in &mut plans {
                plan.kept |= memory.files.get(path).is_some_and(|seen| !seen.is_still(&self.root.join(path.as_path())));
            }
            self.keep_obstructed(&mut plans);
            let delta =
                |(path, plan): (&RelPath, &FilePlan)| Delta { path: path.clone(), before: plan.now, after: plan.goal };
            self.write_out(&store, &plans.iter().filter(|(_, plan)| !plan.kept).map(delta).collect::<Vec<_>>())?;
            self.capture(memory)?;
        }
        Ok(plans.iter().map(|(path, plan)| RestoredFile { path: path.to_string(), action: plan.action() }).collect())
    }

    /// A file must not come back over something that no checkpoint holds, or that is to stay.
    fn keep_obstructed(&self, plans: &mut BTreeMap<RelPath, FilePlan>) {
        let leaving: HashSet<RelPath> =
            plans.iter().filter(|(_, plan)| !plan.kept && plan.goal.is_none()).map(|(path, _)| path.clone()).collect();
        for (path, plan) in plans.iter_mut().filter(|(_, plan)| plan.now.is_none()) {
            plan.kept |= disk::is_obstructed(&self.root, path, &|part| leaving.contains(part));
        }
    }

    /// Deletes first, since a file may be taking the place of a folder.
    fn write_out(&self, store: &ObjectStore, deltas: &[Delta]) -> Result<()> {
        for Delta { path, .. } in deltas.iter().filter(|delta| delta.after.is_none()) {
            disk::delete(&self.root, path).context(ErrorKind::Storage, format!("cannot delete {path}"))?;
        }
        let mut writes = deltas.iter().filter_map(|delta| Some((delta.after?, &delta.path)));
        writes.try_for_each(|(entry, path)| store.check_out(entry, &self.root, path))
    }
}

/// What is to become of one file.
struct FilePlan {
    now: Option<TreeEntry>,
    goal: Option<TreeEntry>,
    merged: bool,
    kept: bool,
}

fn plan(store: &ObjectStore, now: &TreeId, steps: &[(TreeId, TreeId)]) -> Result<BTreeMap<RelPath, FilePlan>> {
    let files: HashMap<RelPath, TreeEntry> = store.files(now)?.into_iter().collect();
    let mut plans = BTreeMap::new();
    for (before, after) in steps.iter().rev() {
        let deltas = store.deltas(before, after)?;
        let rules_changed = deltas.iter().any(|delta| delta.path.name() == b".gitignore" && delta.before.is_some());
        let mut rules = Rules { store, tree: before, folders: HashMap::new() };
        for delta in deltas.iter().filter(|delta| !delta.is_submodule()) {
            let now = files.get(&delta.path).copied();
            let plan =
                plans.entry(delta.path.clone()).or_insert(FilePlan { now, goal: now, merged: false, kept: false });
            // A file that only stopped being ignored looks new, but may be the user's `.env`.
            plan.kept |= rules_changed && delta.before.is_none() && now.is_some() && rules.ignore(&delta.path);
            plan.take_back(store, delta)?;
        }
    }
    Ok(plans)
}

impl FilePlan {
    fn take_back(&mut self, store: &ObjectStore, delta: &Delta) -> Result<()> {
        if self.kept || self.goal == delta.before {
            return Ok(());
        }
        if self.goal == delta.after {
            self.goal = delta.before;
            return Ok(());
        }
        let merged = match (delta.after, self.goal, delta.before) {
            (Some(base), Some(ours), Some(theirs)) => merge(store, [base, ours, theirs])?,
            _ => None,
        };
        match merged {
            Some(entry) => (self.goal, self.merged) = (Some(entry), true),
            None => self.kept = true,
        }
        Ok(())
    }

    fn action(&self) -> Restore {
        match self.goal {
            _ if self.kept => Restore::Kept,
            None => Restore::Removed,
            Some(_) if self.merged => Restore::Merged,
            Some(_) => Restore::Restored,
        }
    }
}

/// None on a conflict.
fn merge(store: &ObjectStore, sides: [TreeEntry; 3]) -> Result<Option<TreeEntry>> {
    if sides.iter().any(|side| side.mode == LINK) {
        return Ok(None);
    }
    let [base, ours, theirs] = sides;
    let id = if ours.id == base.id {
        Some(theirs.id)
    } else if theirs.id == base.id || theirs.id == ours.id {
        Some(ours.id)
    } else {
        merge_text(store, sides.map(|side| side.id))?
    };
    Ok(id.map(|id| TreeEntry { id, mode: if ours.mode == base.mode { theirs.mode } else { ours.mode } }))
}

fn merge_text(store: &ObjectStore, ids: [Oid; 3]) -> Result<Option<Oid>> {
    if ids.iter().any(|&id| store.size(id).is_some_and(|size| size as u64 > MAX_FILE_BYTES)) {
        return Ok(None);
    }
    let texts = [store.read(ids[0])?, store.read(ids[1])?, store.read(ids[2])?];
    if texts.iter().any(|text| text.contains(&0)) {
        return Ok(None);
    }
    let [base, ours, theirs] = texts.each_ref().map(|text| {
        let mut input = MergeFileInput::new();
        input.content(text);
        input
    });
    let result = git2::merge_file(&base, &ours, &theirs, None).context(ErrorKind::Git, "cannot merge a file")?;
    result.is_automergeable().then(|| store.write(result.content())).transpose()
}

/// The `.gitignore` files of a checkpoint.
struct Rules<'a> {
    store: &'a ObjectStore,
    tree: &'a TreeId,
    folders: HashMap<RelPath, Option<Gitignore>>,
}

impl Rules<'_> {
    fn ignore(&mut self, path: &RelPath) -> bool {
        let (store, tree) = (self.store, self.tree);
        for folder in path.folders().rev().chain([&b""[..]]).map(RelPath::new) {
            let inside = path.as_path().strip_prefix(folder.as_path()).unwrap_or(path.as_path());
            let rules = self.folders.entry(folder).or_insert_with_key(|folder| Self::load(store, tree, folder));
            match rules.as_ref().map(|rules| rules.matched_path_or_any_parents(inside, false)) {
                Some(found) if !found.is_none() => return found.is_ignore(),
                _ => {}
            }
        }
        false
    }

    fn load(store: &ObjectStore, tree: &TreeId, folder: &RelPath) -> Option<Gitignore> {
        let entry = store.find(tree, &format!("{folder}/.gitignore")).ok()??;
        let mut builder = GitignoreBuilder::new(".");
        for line in String::from_utf8_lossy(&store.read(entry.id).ok()?).lines() {
            let _malformed_lines_match_nothing = builder.add_line(None, line);
        }
        builder.build().ok()
    }
}
