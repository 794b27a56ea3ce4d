//! The real binary on a real Envoy, one module for each command or concern.

#![expect(clippy::unwrap_used, reason = "a helper that fails is a failed test")]

mod compare;
mod diff;
mod explain;
mod faults;
mod generate;
mod fuzz;
mod input;
mod inventory;
mod lab;
mod layout;
mod lint;
mod reports;
mod run;
mod schema;
mod serve;
mod suite;
#[path = "../support/mod.rs"]
mod support;
mod translate;
