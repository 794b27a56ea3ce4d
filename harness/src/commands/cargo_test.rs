//! Cases as tests of `cargo test` and nextest.

use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use libtest_mimic::{Arguments, Failed, Trial};

use super::flags::{envoy_spec, istiod_spec};
use crate::check::{Testbed, TestbedSpec, check, prepare};
use crate::input::load::{self, CaseFile, Loader, Options};
use crate::model::source::{Diagnostics, render};
use crate::report::text::{self, Rerun};
use crate::runtime::SkipSidecars;

/// Runs every `*.case.yaml` below `folder` as one test each, on a real Envoy.
///
/// Call it from the `main` of a test target that has `harness = false`. It reads the test
/// runner's arguments, so name filters, `--list` and nextest work as usual. The Envoy is the one
/// that `MESHVERDICT_ENVOY` names, or else the default version, which is fetched on first use.
/// With `MESHVERDICT_ISTIOD` set, the proxies' config comes from that istiod.
///
/// A folder with no case in it fails, and so does a case that Envoy could not run.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     meshverdict::test_cases("cases")
/// }
/// ```
#[must_use = "the test target passes unless `main` returns this"]
pub fn test_cases(folder: impl AsRef<Path>) -> ExitCode {
    // Nothing starts until a test runs: nextest lists the tests in a process of its own.
    let shared = Arc::new((Loader::new(Options::default()), OnceLock::new()));
    let test = |file: CaseFile| {
        let shared = shared.clone();
        Trial::test(file.name.clone(), move || run(&shared.0, &shared.1, &file))
    };
    let tests = match load::find_cases(&[folder.as_ref().to_owned()]) {
        Ok(files) => files.into_iter().map(test).collect(),
        Err(errors) => vec![Trial::test("cases", move || Err(unusable(&errors)))],
    };
    libtest_mimic::run(&Arguments::from_args(), tests).exit_code()
}

fn run(loader: &Loader, testbed: &OnceLock<Testbed>, file: &CaseFile) -> Result<(), Failed> {
    let case = Arc::new(prepare(loader, file).map_err(|errors| unusable(&errors))?);
    let envoy = envoy_spec(None).map_err(|error| error.message)?;
    let istiod = istiod_spec(None).map_err(|error| error.message)?;
    let spec = TestbedSpec { envoy, istiod, istiod_flags: Default::default() };
    let testbed = testbed.get_or_init(|| Testbed::start(spec));
    let outcome = check(&case, Some(testbed), SkipSidecars::default(), &|_| ());
    if outcome.passed() {
        return outcome.unchecked_probe().map_or(Ok(()), |error| Err(error.message.into()));
    }
    let rerun = Rerun { flags: testbed.spec.arguments() };
    let versions = text::versions(&testbed.programs());
    Err(plain(&[versions, text::case(&outcome, &rerun), text::notes(&[outcome])].concat()))
}

fn unusable(errors: &Diagnostics) -> Failed {
    plain(&errors.iter().map(render).collect::<Vec<_>>().join("\n"))
}

fn plain(styled: &str) -> Failed {
    anstream::adapter::strip_str(styled).into()
}
