//! The tools that the model calls. `prompt::tools` describes them, `call` parses a call, and `toolbox` runs it.

mod actions;
mod args;
mod bash;
mod call;
mod files;
mod host;
mod result;
mod todo;
mod toolbox;

pub use call::{Action, Effect, Invocation, Tool};
pub use files::image_url;
pub use host::{Host, Permission, ToolError};
pub use result::ToolResult;
pub use todo::{TODOS, checklist};
pub use toolbox::Toolbox;
