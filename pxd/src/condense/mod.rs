//! Makes a command's output fit for the model.

mod text;

use std::path::Path;

pub(crate) use text::Root;
pub use text::{cap, clean};

/// Declares a regular expression that is compiled at its first use.
macro_rules! pattern {
    ($name:ident = $source:expr) => {
        static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a pattern in the source is valid"));
    };
}
pub(crate) use pattern;

/// What the model is shown of `output`, whose whole text is in `log`.
pub fn condense(output: &str, root: &Path, log: &Path, max_bytes: usize) -> String {
    let text = Root::new(root).strip(&clean(output));
    text::cap_noting(&text, max_bytes, &format!("; full log: {}", log.display())).into_owned()
}
