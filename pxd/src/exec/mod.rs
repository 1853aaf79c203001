//! The only module that starts processes.

mod trusted;

pub use trusted::trusted;
