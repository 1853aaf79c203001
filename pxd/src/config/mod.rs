//! What the user has set up: the settings, px's folders, and a project's instructions and skills.

pub mod home;
pub mod hooks;
pub mod project;
pub mod settings;
