//! The client for DeepSeek's API, and for other servers that speak the same protocol.
//!
//! It sends the bytes that it is given, once. It knows nothing of sessions, prompts or when to try again.

mod account;
mod calls;
mod complete;
mod details;
mod endpoint;
mod failure;
mod markup;
mod reply;
mod sse;
mod stream;
mod throttle;
mod wire;

pub use crate::pricing::Usage;
pub use account::{balance, models};
pub use complete::{Deadlines, complete};
pub use endpoint::{DEFAULT_URL, Endpoint};
pub use failure::{Failure, FailureKind, blames_images};
pub use markup::has_markup;
pub use reply::{Flaw, Reply};
pub use stream::{Attempt, Delta};
pub use throttle::{Throttle, backoff};

#[cfg(test)]
mod tests;
