//! The tools that the model calls. `prompt::tools` describes them, `tool` types them, `call` parses a call, and `toolbox` runs it.

mod actions;
mod aliases;
mod args;
mod bash;
mod call;
mod checkout;
mod files;
pub mod hooks;
mod host;
mod result;
mod slips;
mod todo;
mod tool;
mod toolbox;

pub use call::Invocation;
pub use host::{Host, Permission, ToolError};
pub use result::ToolResult;
pub use todo::{TODOS, checklist};
pub use tool::{Action, Effect, Tool};
pub use tool::{FinishArgs, FinishStatus};
pub use toolbox::Toolbox;
