//! One file a command. Each returns a [`Report`](px_ui::report::Report).

pub mod acp;
pub mod apply;
pub mod ask;
pub mod attach;
pub mod cache;
pub mod cancel;
pub mod chat;
pub mod check;
pub mod completions;
pub mod cost;
pub mod daemon;
pub mod diff;
pub mod discard;
pub mod doctor;
pub mod eval;
pub mod fork;
pub mod gc;
pub mod init;
pub mod login;
pub mod ls;
pub mod plan;
pub mod pr;
pub mod prefix;
pub mod rebase;
pub mod rewind;
pub mod run;
pub mod send;
pub mod show;
pub mod sync;
pub mod trust;
pub mod wait;
pub mod web;

use px_client::Client;
use px_proto::method::Method;
use px_proto::{IdParams, Result, SessionId};

/// The session that a command is about.
#[derive(clap::Args)]
pub struct Target {
    /// A session's id, or any unique beginning of it
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    id: String,
}

impl Target {
    fn id(&self) -> SessionId {
        self.id.trim().into()
    }

    fn params(&self) -> IdParams {
        IdParams { id: self.id() }
    }
}

/// For a command that is a single call.
async fn call<M: Method>(params: M::Params) -> Result<M::Output> {
    Client::open().await?.call::<M>(params).await
}

fn from_one() -> clap::builder::RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..)
}
