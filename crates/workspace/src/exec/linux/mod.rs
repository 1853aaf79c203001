//! The kernel's own features: Landlock, namespaces and `/proc`.

mod jail;
mod namespace;
mod procfs;

pub use jail::{Jail, can_close_ports, can_confine, not_enforced, vanished_peer_is_suspect};
pub(super) use jail::{OLDEST_USABLE, SCOPES_SINCE, SOCKETS_SINCE, landlock_version};
pub(super) use namespace::{isolate, join};
pub(super) use procfs::{become_subreaper, has_zombie, marks, no_new_privs, own_ports, process, processes, set_mark};
