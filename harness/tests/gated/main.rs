//! Tests that need a container engine, a browser or other people's files.
//!
//! Without what it needs a test is listed as ignored, since a skip at run time would look like a
//! pass.

#![expect(clippy::unwrap_used, reason = "a helper that fails is a failed test")]

mod bank_generate;
mod bank_lint;
mod browser;
mod containers;
mod goldens;
mod istiod;
mod real;
#[path = "../support/mod.rs"]
mod support;

use std::path::PathBuf;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

fn main() -> ExitCode {
    let mut trials = Vec::new();
    trials.extend(goldens::trials());
    trials.extend(real::trials());
    trials.extend(containers::trials());
    trials.extend(istiod::trials());
    trials.extend(bank_lint::trials());
    trials.extend(browser::trials());
    trials.extend(bank_generate::trials());
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// A test of a program that CI must have, and that a contributor may lack.
fn needing(present: bool, name: impl Into<String>, test: impl FnOnce() + Send + 'static) -> Trial {
    let required = std::env::var("CI").is_ok_and(|value| value == "true");
    trial(name, test).with_ignored_flag(!present && !required)
}

/// A test that reads the folder named by `MESHVERDICT_UPSTREAM_DATA`.
fn with_upstream(name: impl Into<String>, test: impl FnOnce(PathBuf) + Send + 'static) -> Trial {
    let folder = upstream();
    let absent = folder.is_none();
    trial(name, move || test(folder.unwrap())).with_ignored_flag(absent)
}

fn upstream() -> Option<PathBuf> {
    std::path::absolute(std::env::var_os("MESHVERDICT_UPSTREAM_DATA")?).ok()
}

fn trial(name: impl Into<String>, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, move || {
        test();
        Ok(())
    })
}
