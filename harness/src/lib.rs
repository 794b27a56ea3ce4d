//! Runs Istio authorization policies on a real Envoy and checks every verdict and counter.
//!
//! The library is one function, [`test_cases`], which turns a folder of case files into tests of
//! `cargo test`. Everything else is the `meshverdict` command.

mod case;
mod classes;
mod cli;
mod compare;
mod diff;
mod envoy;
mod explain;
mod files;
mod fuzz;
mod generate;
mod identity;
mod istio;
mod judge;
mod lab;
mod lint;
mod load;
mod mesh;
mod model;
mod observe;
mod plan;
mod predict;
mod probe;
mod report;
mod rig;
mod run;
mod serve;
mod source;
mod translate;
mod yaml;

pub use cli::command_line;
pub use run::test_cases;
