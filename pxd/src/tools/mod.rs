//! The tools that the model calls.

mod args;
mod files;
mod outcome;

pub use args::Args;
pub use files::{EditKind, Files, image_url};
pub use outcome::Outcome;
