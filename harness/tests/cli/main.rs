//! The real binary on a real Envoy, one module for each command or concern.

#![expect(clippy::unwrap_used, reason = "a helper that fails is a failed test")]

mod ambient;
mod compare;
mod destinations;
mod diff;
mod diff_edits;
mod diff_gaps;
mod diff_versions;
mod explain;
mod explain_causes;
mod faults;
mod fuzz;
mod generate;
mod input;
mod inventory;
mod lab;
mod layout;
mod lint;
mod manual;
mod network_policy;
mod notes;
mod pods;
mod pull_requests;
mod reach;
mod replay;
mod reports;
mod routes;
mod run;
mod scale;
mod schema;
mod secrets;
mod serve;
mod suite;
#[path = "../support/mod.rs"]
mod support;
mod translate;
mod unsupported;
mod unsupported_capture;
mod unsupported_meshes;
