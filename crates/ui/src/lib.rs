//! What pxctl's commands, chat and the ACP bridge share: reading the user's input, and showing sessions as text.

pub mod exit;
pub mod follow;
pub mod input;
pub mod render;
pub mod report;
pub mod terminal;
