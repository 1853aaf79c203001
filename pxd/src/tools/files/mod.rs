//! The tools that read, search and change files. All of them block, and none spawns a process.

mod change;
mod disk;
mod document;
mod edit;
mod edit_file;
mod edit_lines;
mod encoding;
mod followed;
mod glob;
mod grep;
mod lines;
mod listing;
mod pasted;
mod place;
mod read_file;
mod revision;
mod scope;
#[cfg(test)]
mod tests;
mod walk;
mod write_file;

pub use edit::edit;
pub use followed::Followed;
pub use glob::glob;
pub use grep::grep;
pub use place::Files;
pub use read_file::read_file;
pub use write_file::write_file;
