//! What `pxd` and its clients agree on: methods, events, ids, money, errors and where the socket is.
//!
//! # What is promised
//!
//! The promise is about the wire. While [`PROTOCOL`] stays the same, a program built with this crate
//! can read all that a later daemon sends:
//!
//! - Fields may be added, and are skipped.
//! - An enum marked `#[non_exhaustive]` may gain words. One that is not known is read as its `Other`
//!   or `Unknown`.
//! - Every other enum is closed, so a `match` on [`State`] or [`Verdict`] stays complete.
//!
//! Structs gain fields in source too, so build them with `..Default::default()`.

mod apply;
mod check;
mod daemon;
mod error;
mod eval;
mod event;
mod forge;
mod goal;
mod ledger;
mod message;
pub mod method;
mod money;
mod openrpc;
mod paths;
mod proof;
mod rule;
mod session;
mod standing;
mod worktree;

pub use apply::*;
pub use check::*;
pub use daemon::*;
pub use error::*;
pub use eval::*;
pub use event::*;
pub use forge::*;
pub use goal::*;
pub use ledger::*;
pub use message::*;
pub use money::*;
pub use openrpc::openrpc;
pub use paths::Paths;
pub use proof::*;
pub use rule::Rule;
pub use session::*;
pub use standing::*;
pub use worktree::*;

/// The release that this crate belongs to.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The version of the socket API. Additions do not change it.
pub const PROTOCOL: u32 = 1;
/// The longest line that the daemon reads.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// The largest image that fits in such a line, before base64. The daemon scales it down.
pub const MAX_IMAGE_BYTES: usize = 11 << 20;

/// Declares structs that the daemon sends. Readers skip unknown fields and default missing ones.
macro_rules! results {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default)]
        $item
    )*};
}

/// Declares structs that clients send. A misspelt parameter is an error, never silently ignored.
macro_rules! params {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        $item
    )*};
}

/// Declares an enum that is one word on the wire and in print.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)* }) => {
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $(#[$meta])*
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word),* }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> std::result::Result<Self, String> {
                let found = Self::ALL.iter().copied().find(|known| known.as_str() == word);
                found.ok_or_else(|| format!("`{word}` is not one of {}", [$($word),*].join(", ")))
            }
        }
    };
}

pub(crate) use {params, results, words};
