//! Old paths of types that have moved.

pub use crate::services::Services;
pub use crate::state::{Stop, StopReason};
