//! Looks at what the model did to make a rebased change fit, before the change gets its pass back.

use std::collections::BTreeSet;

use px_proto::{Result, Verdict};
use px_verdict::{Refusal, Resolution};

use super::handle::Locked;
use super::moved::{Earlier, REPAIRED, withhold_pass};
use crate::state::{Ending, Repair};
use px_base::env::Env;
use px_base::text::one_line;
use px_workspace::git::{TreeId, Workspace};
use px_workspace::task::blocking;

const MAX_LIST_CHARS: usize = 300;

/// If `ending` completes a repair, this notes what the repair did, and leaves one that lost something for review.
pub async fn review(session: &Locked, env: &Env, ending: &mut Ending) -> Result<()> {
    let record = session.journal.record();
    let (Some(repair), Some(start), Some(judged)) = (record.repair(), record.files().start_tree(), ending.judged())
    else {
        return Ok(());
    };
    if !matches!(judged.verdict, Verdict::Passed | Verdict::Review) {
        return Ok(());
    }
    let workspace = session.workspace(env).await?;
    let inspect = {
        let (repair, start, repaired) = (repair.clone(), start.clone(), judged.tree.clone());
        move || Edits::find(&workspace, &repair, &start, &repaired)
    };
    let edits = blocking(inspect).await?;
    // The model has said itself that work which was unfinished is now done.
    let before = repair.rebased.before.clone().filter(|before| before.judged().is_some());
    let refusal = Earlier::new(session, before).accepts_repair(judged, &edits.one_sided).err();

    ending.notes.push(format!("{REPAIRED} {}.", edits.describe(&repair.rebased.conflicts)));
    if let Some(refusal @ (Refusal::LostProof(_) | Refusal::OneSided(_) | Refusal::RedBase)) = refusal {
        ending.notes.push(format!("{REPAIRED} {refusal}. The result from before is at {}.", repair.rebased.earlier));
        withhold_pass(ending, refusal.rule_for_a_pass());
    }
    session.writer.commit(|record| record.finish_repair(ending.clone()))
}

struct Edits {
    /// The files that the model changed after the rebase.
    paths: Vec<String>,
    one_sided: Vec<String>,
}

impl Edits {
    fn find(workspace: &Workspace, repair: &Repair, start: &TreeId, repaired: &TreeId) -> Result<Self> {
        let Repair { rebased, merged } = repair;
        let paths: Vec<_> = workspace.changes(merged, repaired)?.into_iter().map(|change| change.path).collect();
        let old_start = rebased.old_start.as_ref().unwrap_or(start);
        let mut one_sided = Vec::new();
        for path in paths.iter().chain(&rebased.conflicts).collect::<BTreeSet<_>>() {
            let [old_base, new_base, merged, repaired] =
                [old_start, start, merged, repaired].map(|tree| workspace.blob(tree, path));
            let (old_base, new_base, merged, repaired) = (old_base?, new_base?, merged?, repaired?);
            let resolution = Resolution {
                old_base: old_base.as_deref(),
                new_base: new_base.as_deref(),
                merged: merged.as_deref(),
                repaired: repaired.as_deref(),
                conflicted: rebased.conflicts.contains(path),
            };
            if resolution.is_one_sided() {
                one_sided.push(path.clone());
            }
        }
        Ok(Self { paths, one_sided })
    }

    fn describe(&self, conflicts: &[String]) -> String {
        let list = |paths: &[String]| one_line(&paths.join(", "), MAX_LIST_CHARS);
        let cause = match conflicts {
            [] => "it did not fit the new commits".to_owned(),
            paths => format!("it had a conflict in {}", list(paths)),
        };
        match self.paths.as_slice() {
            [] => format!("{cause}, and the model changed nothing"),
            paths => format!("{cause}, and the model changed {}", list(paths)),
        }
    }
}
