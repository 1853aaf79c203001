//! What `pxd` and its clients agree on: methods, events, ids, money, errors and where the socket is.
//!
//! Later releases add fields and variants. Build parameters with `..Default::default()`, and give
//! every `match` a catch-all arm.

mod daemon;
mod error;
mod event;
mod ledger;
pub mod method;
mod money;
mod openrpc;
mod paths;
mod session;
mod worktree;

pub use daemon::*;
pub use error::*;
pub use event::*;
pub use ledger::*;
pub use money::*;
pub use openrpc::openrpc;
pub use paths::Paths;
pub use session::*;
pub use worktree::*;

/// The release that this crate belongs to.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The version of the socket API. Additions do not change it.
pub const PROTOCOL: u32 = 1;
/// The longest line that the daemon reads.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// The largest image that a prompt or `read_file` takes, before base64.
pub const MAX_IMAGE_BYTES: usize = 5 << 20;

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

/// Declares an enum that is one word on the wire and in print. The first variant is the default.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident {
        $(#[$first_meta:meta])* $first:ident = $first_word:literal,
        $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)*
    }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub enum $name {
            $(#[$first_meta])* #[default] #[serde(rename = $first_word)] $first,
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[Self::$first, $(Self::$variant),*];

            pub fn as_str(self) -> &'static str {
                match self { Self::$first => $first_word, $(Self::$variant => $word),* }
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
                found.ok_or_else(|| format!("`{word}` is not one of {}", [$first_word, $($word),*].join(", ")))
            }
        }
    };
}

pub(crate) use {params, results, words};
