//! What may go with a message, and what a client needs in order to offer it.

use crate::{params, results, words};

params! {
    /// Text that goes with the user's words. Unlike them, it is given up when the conversation is compacted.
    pub struct Attachment {
        #[serde(default)]
        pub kind: AttachmentKind,
        /// The file's path, or the command.
        pub name: String,
        pub text: String,
    }
}

words! {
    AttachmentKind {
        #[default]
        File = "file",
        /// The output of a command that the user ran.
        Output = "output",
    }
}

results! {
    pub struct Skills {
        /// In the order of their names.
        pub skills: Vec<Skill>,
    }

    pub struct Skill {
        pub name: String,
        pub description: String,
    }

    pub struct Withdrawn {
        /// The words of each message, oldest first.
        pub messages: Vec<String>,
    }
}
