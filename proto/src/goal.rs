use crate::{SessionId, State, Verdict, results};

results! {
    /// One step of a goal.
    pub struct GoalStep {
        pub name: String,
        /// The step's own session.
        pub id: SessionId,
        /// It is `queued` until the steps that it follows are merged.
        pub state: State,
        /// Null until it has one.
        pub verdict: Option<Verdict>,
        pub reason: Option<String>,
        /// The names of the steps that it follows.
        pub after: Vec<String>,
        /// Whether the goal's branch has it. Only that closes a step.
        pub merged: bool,
    }
}
