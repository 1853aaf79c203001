//! A judgement as a session keeps it. `state` does not know the judge.

use px_judge::Judgement;

use crate::state::{Ending, Judged, Outcome};

impl Ending {
    pub fn of_judgement(judgement: Judgement, summary: String) -> Self {
        let Judgement { tree, verdict, reason, tests, proof, notes, .. } = judgement;
        let judged = Judged { tree, verdict, rule: reason, tests, proof: Some(proof), apply_error: None };
        Self { notes, ..Self::new(Outcome::Judged(judged.into()), summary) }
    }
}
