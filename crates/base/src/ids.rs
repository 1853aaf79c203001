//! Git's object ids, with one type for each of the two stores.

use std::fmt;

use px_proto::{Error, Result};
use serde::{Deserialize, Serialize};

/// A checkpoint's files. It names a tree in the session's own store, not in the repository.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TreeId(pub String);

/// A commit in the user's repository.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CommitId(pub String);

macro_rules! hex_id {
    ($($name:ident),*) => {$(
        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl std::str::FromStr for $name {
            type Err = Error;

            fn from_str(hex: &str) -> Result<Self> {
                let valid = matches!(hex.len(), 40 | 64) && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
                valid.then(|| Self(hex.into())).ok_or_else(|| Error::usage(format!("`{hex}` is not a git object id")))
            }
        }
    )*};
}
hex_id!(TreeId, CommitId);
