//! `prefix.list`, `prefix.get` and `prefix.report`.

use px_proto::{CacheReport, Error, ErrorKind, IdParams, Nothing, Prefix, PrefixParams, Prefixes, Result};

use super::caller::Caller;
use crate::model::ledger;

pub fn list(caller: Caller, _: Nothing) -> Result<Prefixes> {
    let prefixes = caller.hub.services.store.prefixes()?.into_iter();
    Ok(Prefixes { prefixes: prefixes.map(|prefix| Prefix { text: None, ..prefix }).collect() })
}

pub fn get(caller: Caller, PrefixParams { hash }: PrefixParams) -> Result<Prefix> {
    let mut found = caller.hub.services.store.prefixes()?.into_iter().filter(|prefix| prefix.hash.starts_with(&hash));
    match (found.next(), found.next()) {
        (Some(prefix), None) => Ok(prefix),
        (Some(_), Some(_)) => {
            Err(Error::usage(format!("several snapshots start with `{hash}`")).hint("give more of the hash"))
        }
        (None, _) => {
            Err(Error::new(ErrorKind::NotFound, format!("no snapshot `{hash}`")).hint("`pxctl prefix` lists them"))
        }
    }
}

pub fn report(Caller { hub, .. }: Caller, params: IdParams) -> Result<CacheReport> {
    ledger::cache_report(&hub.services.store, &hub.session(&params.id)?.journal.record())
}
