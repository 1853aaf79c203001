//! Small helpers that know nothing about px's work.

pub mod clock;
pub mod env;
pub mod fs;
pub mod hash;
pub mod ids;
pub mod landing;
pub mod seal;
pub mod secrets;
pub mod text;
pub mod userfile;
