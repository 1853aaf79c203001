//! Answers the methods of the socket API. Each has a file, which a few short ones share.

pub mod apply;
pub mod caller;
pub mod compact;
pub mod daemon;
pub mod diff;
pub mod discard;
pub mod doctor;
pub mod fork;
pub mod gc;
pub mod get;
pub mod init;
pub mod ledger;
pub mod list;
pub mod login;
mod message;
pub mod prefix;
pub mod rewind;
pub mod send;
pub mod set_lane;
pub mod start;
pub mod steer;
mod target;
pub mod trust;
pub mod turns;
pub mod verify;
pub mod watch;
