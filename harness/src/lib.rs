//! Runs Istio authorization policies on a real Envoy and checks every verdict and counter.
//!
//! The library is one function, [`test_cases`], which turns a folder of case files into tests of
//! `cargo test`. Everything else is the `meshverdict` command.

mod analysis;
mod check;
mod commands;
mod input;
mod mesh;
mod model;
mod plan;
mod predict;
mod report;
mod runtime;
mod xds;

pub use commands::{command_line, test_cases};
