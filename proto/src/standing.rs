//! How a session stands, and what can be done with it. The daemon decides, so that all clients agree.

use crate::words;

words! {
    /// Where a session belongs in a list. The most urgent comes first.
    #[derive(PartialOrd, Ord)]
    Group {
        /// Nothing happens until a person answers it, or gives it a key or a cache that works.
        Asking = "asking",
        /// It has ended, and is not simply ready to apply.
        NeedsLook = "needs_look",
        Ready = "ready",
        #[default]
        Working = "working",
        Done = "done",
    }
}

words! {
    /// What a session allows now.
    #[non_exhaustive]
    Action {
        Answer = "answer",
        Send = "send",
        Cancel = "cancel",
        Apply = "apply",
        /// The tests have not passed its change, so applying it takes `force`.
        ForceApply = "force_apply",
        Rebase = "rebase",
        Discard = "discard",
        #[default]
        #[serde(other)]
        Other = "other",
    }
}

words! {
    /// What its user most likely does next.
    #[non_exhaustive]
    NextStep {
        Watch = "watch",
        /// Answer its `question`.
        Answer = "answer",
        /// Give the daemon the key that it waits for.
        Login = "login",
        /// Send a message that answers what the model is blocked on.
        Reply = "reply",
        /// Send any message.
        Continue = "continue",
        /// Send a message with a `budget`.
        AddBudget = "add_budget",
        /// Send a message that says what to do differently.
        Instruct = "instruct",
        /// Read the diff, and then apply it.
        Review = "review",
        Apply = "apply",
        Rebase = "rebase",
        #[default]
        #[serde(other)]
        Other = "other",
    }
}
