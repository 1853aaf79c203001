//! The one integration test binary. It drives the real `pxctl` and `pxd` against the stand-in.

#![allow(clippy::unwrap_used, reason = "in a helper too, a panic is how a test fails")]

mod acp;
pub mod harness;

mod api;
mod apps;
mod chaos;
mod chat;
mod check;
mod eval;
mod forge;
mod goals;
mod guard;
mod jobs;
mod llama;
mod long;
mod morning;
mod nvim;
mod proto;
mod run;
mod service;
mod trust;
mod tutorial;
mod upgrade;
mod web;
