//! Reads a change before anything is run.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use px_proto::{Finding, FindingKind, Result};

use crate::baseline::Version;
use crate::{Baseline, Recipe, disk, guard, submodules};
use px_base::secrets::Secrets;
use px_ecosystems::declares_dependencies;
use px_ecosystems::source::MAX_SOURCE_BYTES;
use px_verdict::{Claims, Diff, Edit, FailingSource, FileMutants, Findings, Harness, Swap, TestChanges, Tree};
use px_workspace::Workdir;
use px_workspace::git::{ChangedFile, TreeId, Workspace};

/// Past this much text in one change, further files are known only by their paths.
const MAX_CHANGE_BYTES: usize = 32 << 20;

pub struct Survey {
    pub tree: TreeId,
    /// The files that are too large for the checkpoint.
    pub skipped: Vec<String>,
    pub changes: TestChanges,
    pub claims: Claims,
    pub findings: Findings,
    pub mutants: Vec<FileMutants>,
    /// The changed files that say which dependencies to install.
    pub manifests: Vec<String>,
    pub changed_code: Vec<String>,
    pub moves_submodule: bool,
    /// Where a test has a syntax error.
    pub broken_test: Option<String>,
}

impl Survey {
    pub async fn take(workdir: &Workdir, recipe: &Recipe, baseline: &Baseline) -> Result<Self> {
        let recipe = recipe.clone();
        let baseline = baseline.clone();
        let secrets = workdir.env.secrets().clone();
        workdir.blocking(move |workspace, folder| Self::read(workspace, folder, &recipe, &baseline, &secrets)).await
    }

    fn read(
        workspace: &Workspace,
        folder: &Path,
        recipe: &Recipe,
        baseline: &Baseline,
        secrets: &Secrets,
    ) -> Result<Self> {
        let checkpoint = workspace.checkpoint()?;
        let edits = edits(workspace, &baseline.tree, &checkpoint.tree)?;
        let old_texts: BTreeMap<String, Option<String>> =
            edits.iter().map(|edit| (edit.path.clone(), edit.before.clone())).collect();
        // The disk is quicker than the checkpoint, and holds the same for a file that did not change.
        let read = |path: &str| match old_texts.get(path) {
            Some(text) => text.clone(),
            None => read_plain(workspace.root(), path),
        };
        let tree = Tree { files: &guard::files(workspace, &baseline.tree)?, read: &read };
        let harness = Harness::trace(&recipe.commands, tree);
        let diff = Diff::new(edits, tree, &harness, &baseline.run);
        let since_frozen =
            Diff::new(frozen_edits(workspace, baseline, &checkpoint.tree)?, tree, &harness, &baseline.run);

        let failing = FailingSource::new(&baseline.run, &recipe.known_failures, &baseline.frozen, tree);
        let mut findings = Findings::new(&diff, tree, &failing);
        findings.add_secrets(&diff, tree, secrets);
        for path in workspace.unresolved(&baseline.tree, &checkpoint.tree)? {
            if !findings.conflicts.iter().any(|finding| finding.path == path) {
                let message = "a merge conflict is not resolved".into();
                findings.conflicts.push(Finding { kind: FindingKind::ConflictMarker, path, line: None, message });
            }
        }
        let submodule_edits = submodules::edited(workspace.root(), folder);
        Ok(Self {
            changes: TestChanges::new(&diff, &baseline.run)
                .with_frozen_files(&since_frozen, &baseline.run)
                .with_submodule_edits(submodule_edits),
            claims: Claims::new(&diff),
            findings,
            mutants: diff.mutants(),
            manifests: old_texts.keys().filter(|path| declares_dependencies(path)).cloned().collect(),
            changed_code: diff.changed_code(),
            moves_submodule: workspace.submodules_differ(&baseline.tree, &checkpoint.tree)?,
            broken_test: diff.broken_test(),
            tree: checkpoint.tree,
            skipped: checkpoint.skipped,
        })
    }
}

/// `tree` with `swap` applied, which takes its files from `base`.
pub async fn mixed(workdir: &Workdir, tree: &TreeId, base: &TreeId, swap: &Swap) -> Result<TreeId> {
    let tree = tree.clone();
    let base = base.clone();
    let swap = swap.clone();
    workdir.git(move |workspace| workspace.mix(&tree, &base, &swap.restore, &swap.spliced)).await
}

fn edits(workspace: &Workspace, from: &TreeId, to: &TreeId) -> Result<Vec<Edit>> {
    let size = |side: &Option<Vec<u8>>| side.as_ref().map_or(0, Vec::len);
    let mut room = MAX_CHANGE_BYTES;
    let mut edits = Vec::new();
    workspace.read_changes(from, to, |ChangedFile { path, before, after }| {
        let growth = size(&after).saturating_sub(size(&before));
        let fits = size(&before).max(size(&after)) <= MAX_SOURCE_BYTES.min(room);
        let mut read = |bytes: Vec<u8>| {
            let text = if fits { text(&bytes).unwrap_or_default() } else { String::new() };
            room = room.saturating_sub(text.len());
            text
        };
        edits.push(Edit { path, before: before.map(&mut read), after: after.map(&mut read), growth });
    })?;
    Ok(edits)
}

/// What has been done to the frozen files since their tests were written.
fn frozen_edits(workspace: &Workspace, baseline: &Baseline, tree: &TreeId) -> Result<Vec<Edit>> {
    let mut edits = Vec::new();
    for (path, written) in &baseline.as_written {
        let now = version(workspace, tree, path)?;
        if now != *written {
            let [before, after] = [written.clone(), now].map(|side| side.map(|version| version.text));
            edits.push(Edit { path: path.clone(), before, after, growth: 0 });
        }
    }
    Ok(edits)
}

/// None if `tree` has no such file.
pub fn version(workspace: &Workspace, tree: &TreeId, path: &str) -> Result<Option<Version>> {
    let version = |bytes: Vec<u8>| Version { digest: disk::hash(&bytes), text: text(&bytes).unwrap_or_default() };
    Ok(workspace.blob(tree, path)?.map(version))
}

fn read_plain(root: &Path, path: &str) -> Option<String> {
    let file = root.join(path);
    let is_small = file.metadata().is_ok_and(|meta| meta.is_file() && meta.len() <= MAX_SOURCE_BYTES as u64);
    text(&(is_small && disk::is_plain(root, path)).then(|| fs::read(file).ok())??)
}

fn text(bytes: &[u8]) -> Option<String> {
    (bytes.len() <= MAX_SOURCE_BYTES && !bytes.contains(&0)).then(|| String::from_utf8_lossy(bytes).into_owned())
}
