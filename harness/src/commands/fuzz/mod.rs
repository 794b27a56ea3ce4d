//! Random meshes, policies and requests, on which the prediction and Envoy must agree.

mod authorizers;
mod callable;
mod calls;
pub(super) mod command;
mod names;
mod near_misses;
mod policies;
mod random_case;
mod random_mesh;
mod raw_case;
mod requests;
mod rng;
mod routes;
mod seed_request;
mod shrink;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use self::raw_case::RawCase;
use self::rng::Rng;
use crate::check::{self, CaseOutcome, PreparedCase, Status, Testbed};
use crate::input::load::{CaseFile, Loader, Options};
use crate::model::source::Diagnostics;
use crate::runtime::SkipSidecars;

/// The cases of one seed.
pub(crate) struct Campaign {
    pub seed: u64,
    /// About how many probes a case has.
    pub probes: usize,
    /// Where cases that fail are saved.
    pub folder: PathBuf,
}

/// A failing case after shrinking.
pub(crate) struct Shrunk {
    pub text: String,
    pub outcome: CaseOutcome,
}

impl Campaign {
    pub fn case(&self, number: u64) -> Result<Arc<PreparedCase>, Diagnostics> {
        prepare(&self.name(number), &self.folder, &self.raw_case(number)?)
    }

    /// The smallest part of a case that still ends with `status`.
    pub fn shrink(
        &self,
        number: u64,
        status: Status,
        testbed: &Testbed,
        time_limit: Duration,
    ) -> Result<Shrunk, Diagnostics> {
        let check = |raw_case: &RawCase| {
            let case = prepare(&self.free_name(number, raw_case), &self.folder, raw_case)?;
            Ok::<_, Diagnostics>(check::check(
                &case,
                Some(testbed),
                SkipSidecars::default(),
                &|_| (),
            ))
        };
        let deadline = Instant::now() + time_limit;
        let fails = |raw_case: &RawCase| {
            Instant::now() < deadline
                && check(raw_case).is_ok_and(|outcome| self::status(&outcome) == status)
        };
        let mut raw_case = shrink::shrink(self.raw_case(number)?, fails);
        raw_case.0[0]["description"] =
            format!("Cut down from case {number} of seed {}.", self.seed).into();
        Ok(Shrunk { text: raw_case.text(), outcome: check(&raw_case)? })
    }

    fn name(&self, number: u64) -> String {
        format!("fuzz-{}-{number}", self.seed)
    }

    /// A name that overwrites no other file, because the user may have edited a case that was saved
    /// earlier.
    fn free_name(&self, number: u64, raw_case: &RawCase) -> String {
        let mut name = self.name(number);
        let is_taken = |path: PathBuf| {
            let holds_it =
                || std::fs::read_to_string(&path).is_ok_and(|saved| saved == raw_case.text());
            path.symlink_metadata().is_ok() && !(path.is_file() && holds_it())
        };
        while is_taken(path(&self.folder, &name)) {
            name.push_str("-again");
        }
        name
    }

    fn raw_case(&self, number: u64) -> Result<RawCase, Diagnostics> {
        random_case::generate(self.probes, &mut Rng::new(self.seed, number))
    }
}

/// How a case ended, leaving out its unsupported probes, and the counters that those move.
fn status(outcome: &CaseOutcome) -> Status {
    if outcome.probes().all(|probe| probe.unsupported().is_none()) {
        return outcome.status;
    }
    let supported = outcome.probes().filter(|probe| probe.unsupported().is_none());
    let of_case = outcome.error.as_ref().map(Status::of_fault).unwrap_or_default();
    supported.map(|probe| probe.status()).fold(of_case, Ord::max)
}

fn path(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.case.yaml"))
}

fn prepare(
    name: &str,
    folder: &Path,
    raw_case: &RawCase,
) -> Result<Arc<PreparedCase>, Diagnostics> {
    let file = CaseFile::in_memory(name, path(folder, name), raw_case.text());
    check::prepare(&Loader::new(Options::default()), &file).map(Arc::new)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn campaign(seed: u64) -> Campaign {
        Campaign { seed, probes: 20, folder: PathBuf::new() }
    }

    #[test]
    fn a_case_depends_on_its_seed_and_number_alone() {
        assert_eq!(campaign(1).raw_case(2).unwrap(), campaign(1).raw_case(2).unwrap());
        assert_ne!(campaign(1).raw_case(2).unwrap(), campaign(1).raw_case(3).unwrap());
        assert_ne!(campaign(1).raw_case(2).unwrap(), campaign(2).raw_case(1).unwrap());
    }

    #[test]
    fn a_saved_case_that_was_edited_is_not_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let campaign = Campaign { folder: folder.path().into(), ..campaign(1) };
        let (raw_case, saved) = (campaign.raw_case(2).unwrap(), path(folder.path(), "fuzz-1-2"));
        std::fs::write(&saved, raw_case.text()).unwrap();
        assert_eq!(campaign.free_name(2, &raw_case), "fuzz-1-2");
        std::fs::write(&saved, raw_case.text() + "# a note").unwrap();
        assert_eq!(campaign.free_name(2, &raw_case), "fuzz-1-2-again");
        std::os::unix::fs::symlink("nowhere", path(folder.path(), "fuzz-1-2-again")).unwrap();
        assert_eq!(campaign.free_name(2, &raw_case), "fuzz-1-2-again-again");
    }

    #[test]
    fn every_case_is_usable() {
        for number in 0..300 {
            assert!(campaign(7).case(number).is_ok(), "{:?}", campaign(7).case(number).err());
        }
    }
}
