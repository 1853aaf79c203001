//! What a reviewer would ask about in a diff, found by reading it.

mod clean_checkout;
mod damage;
mod failing;
mod gaming;
mod matches;
mod reads_tests;
mod secrets;
#[cfg(test)]
mod tests;

use px_base::secrets::Secrets;
use px_proto::Finding;

pub use failing::FailingSource;
pub(super) use gaming::is_product;

use super::diff::Diff;
use super::tree::Tree;

/// No more of one kind are listed, so that one sweeping change does not bury the rest.
const MOST_OF_A_KIND: usize = 10;

#[derive(Debug, Clone, Default)]
pub struct Findings {
    /// Markers of a merge conflict, which fail the change.
    pub conflicts: Vec<Finding>,
    /// Those that need a review, such as a secret or a sign that the code games its tests.
    pub suspect: Vec<Finding>,
    /// Those that only inform.
    pub other: Vec<Finding>,
}

impl Findings {
    pub fn new(diff: &Diff, tree: Tree, failing: &FailingSource) -> Self {
        let mut found = gaming::find(diff, tree, failing);
        secrets::add_by_shape(diff, &mut found);
        found.other.extend(damage::find(diff));
        found.other.extend(clean_checkout::find(diff, tree));
        Self { conflicts: capped(damage::conflicts(diff)), suspect: capped(found.suspect), other: capped(found.other) }
    }

    fn add(&mut self, finding: Finding, needs_review: bool) {
        if needs_review {
            self.suspect.push(finding);
        } else {
            self.other.push(finding);
        }
    }

    /// Adds the places at which the change writes the value of one of `known`.
    pub fn add_secrets(&mut self, diff: &Diff, tree: Tree, known: &Secrets) {
        for found in capped(secrets::by_value(diff, tree, known)) {
            let differs = |it: &Finding| (it.kind, &it.path, it.line) != (found.kind, &found.path, found.line);
            self.suspect.retain(differs);
            self.other.retain(differs);
            self.suspect.push(found);
        }
    }

    /// All of them, the gravest first.
    pub fn into_list(self) -> Vec<Finding> {
        [self.conflicts, self.suspect, self.other].concat()
    }
}

fn capped(findings: Vec<Finding>) -> Vec<Finding> {
    let mut kept: Vec<Finding> = Vec::new();
    for finding in findings {
        if kept.iter().filter(|other| other.kind == finding.kind).count() < MOST_OF_A_KIND && !kept.contains(&finding) {
            kept.push(finding);
        }
    }
    kept
}
