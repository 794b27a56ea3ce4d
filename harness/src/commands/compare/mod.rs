//! What changed in the observations between two saved runs.

pub(crate) mod baseline;
pub(super) mod command;
mod masking;
mod saved;
mod view;

use std::collections::HashMap;

pub(crate) use saved::Saved;
use saved::{Case, Probe, Programs, Run, Stat};
use serde_json::value::RawValue;

use crate::check::Status;
use crate::check::compare::{InRun, Observed, differing_counters};
use crate::commands::flags::BUILTIN;
use crate::model::Credentials;
use crate::model::source::{Diagnostic, quoted};

/// Two files, compared. Every pair in it is the old and then the new.
pub(crate) struct Comparison<'a> {
    files: [&'a str; 2],
    /// The versions of each two runs that were compared.
    programs: Vec<[Programs<'a>; 2]>,
    /// Only those with a change or a fault.
    cases: Vec<CaseChanges<'a>>,
    /// How many probes were observed in both.
    compared: usize,
    credentials: Credentials,
}

/// The versions that a run must have, where they are given.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub envoy: Option<&'a str>,
    /// Or `builtin`.
    pub istiod: Option<&'a str>,
}

struct CaseChanges<'a> {
    name: &'a str,
    /// The new run's.
    programs: Programs<'a>,
    present: [bool; 2],
    probes: Vec<ProbeChange<'a>>,
    stats: Vec<StatChange<'a>>,
    unobserved: Vec<Unobserved<'a>>,
}

struct ProbeChange<'a> {
    id: &'a str,
    request: Option<&'a RawValue>,
    /// Absent on the side that lacks the probe.
    observed: [Option<&'a RawValue>; 2],
}

struct StatChange<'a> {
    workload: &'a str,
    name: &'a str,
    /// Absent on the side that lacks the case.
    totals: Vec<Option<u64>>,
}

/// A fault in one of the runs, which is neither a change nor an agreement.
struct Unobserved<'a> {
    /// 0 for the old file, 1 for the new.
    side: usize,
    /// Absent when the whole case broke.
    id: Option<&'a str>,
    message: &'a str,
}

impl<'a> Comparison<'a> {
    /// `wanted` picks runs from each file.
    pub fn new(
        [old, new]: [&'a mut Saved<'_>; 2],
        wanted: [Wanted; 2],
    ) -> Result<Self, Diagnostic> {
        let credentials = masking::mask_ids(old, new);
        let files: [&Saved; 2] = [old, new];
        let names = files.map(|file| file.name);
        let mut all = Self {
            files: names,
            programs: Vec::new(),
            cases: Vec::new(),
            compared: 0,
            credentials,
        };
        for runs in pair_runs(files, wanted)? {
            all.programs.push(runs.map(Run::programs));
            for (name, cases) in pair_up(runs.map(|run| &run.cases[..]), |case| &case.name) {
                all.add(name, runs[1].programs(), cases);
            }
        }
        Ok(all)
    }

    pub fn status(&self) -> Status {
        let has_faults = self.cases.iter().any(|case| !case.unobserved.is_empty());
        if has_faults { Status::RigFailed } else { Status::unless(!self.cases.is_empty()) }
    }

    fn add(&mut self, name: &'a str, programs: Programs<'a>, cases: [Option<&'a Case<'a>>; 2]) {
        let sides = cases.iter().enumerate().filter_map(|(side, case)| Some((side, (*case)?)));
        let unobserved: Vec<_> = sides.flat_map(|(side, case)| unobserved(side, case)).collect();
        let broken = cases.map(|case| case.is_some_and(|case| case.error.is_some()));
        let mut probes = Vec::new();
        let lists = cases.map(|case| case.map_or(&[][..], |case| &case.probes));
        for (id, pair) in pair_up(lists, |probe| &probe.id) {
            let [old, new] = [0, 1].map(|side| observation(pair[side], broken[side]));
            self.compared += usize::from(old.present().is_some() && new.present().is_some());
            if !old.differs_from(&new) {
                continue;
            }
            let observed = pair.map(|probe| probe?.observed);
            let request = pair.iter().rev().find_map(|probe| probe.as_ref()?.request);
            probes.push(ProbeChange { id, request, observed });
        }
        let stats = stats(cases);
        if !(probes.is_empty() && stats.is_empty() && unobserved.is_empty()) {
            let present = cases.map(|case| case.is_some());
            self.cases.push(CaseChanges { name, programs, present, probes, stats, unobserved });
        }
    }
}

/// A case that broke as a whole may not list its probes.
fn observation<'a>(probe: Option<&Probe<'a>>, is_case_broken: bool) -> InRun<Observed<'a>> {
    match probe {
        Some(Probe { observed: Some(text), error: None, .. }) => {
            InRun::Present(Observed::Saved(text))
        }
        None if !is_case_broken => InRun::Absent,
        _ => InRun::Unknown,
    }
}

fn unobserved<'a>(side: usize, case: &'a Case) -> Vec<Unobserved<'a>> {
    if let Some(error) = &case.error {
        return vec![Unobserved { side, id: None, message: &error.message }];
    }
    let fault = |probe: &'a Probe| {
        Some(Unobserved { side, id: Some(&probe.id), message: &probe.error.as_ref()?.message })
    };
    case.probes.iter().filter_map(fault).collect()
}

fn stats<'a>(cases: [Option<&'a Case>; 2]) -> Vec<StatChange<'a>> {
    let total = |stat: &'a Stat| Some(((&*stat.workload, &*stat.name), stat.observed?));
    let runs = cases.map(|case| match case {
        None => InRun::Absent,
        // A probe that ended in a fault may or may not have been counted.
        Some(case) if case.has_fault() => InRun::Unknown,
        Some(case) => InRun::Present(case.stats.iter().filter_map(total)),
    });
    let change = |((workload, name), totals)| StatChange { workload, name, totals };
    differing_counters(runs).map(change).collect()
}

/// The items of both lists by name: the new list's in order, then those that only the old has.
fn pair_up<'a, T>(
    [old, new]: [&'a [T]; 2],
    name: impl Fn(&'a T) -> &'a str,
) -> Vec<(&'a str, [Option<&'a T>; 2])> {
    let mut unpaired: HashMap<_, _> = old.iter().map(|item| (name(item), item)).collect();
    let mut pairs: Vec<_> =
        new.iter().map(|item| (name(item), [unpaired.remove(name(item)), Some(item)])).collect();
    let removed = old.iter().filter(|item| unpaired.contains_key(name(item)));
    pairs.extend(removed.map(|item| (name(item), [Some(item), None])));
    pairs
}

/// One run with one run, or else each run with that of the same version.
fn pair_runs<'a>(
    files: [&'a Saved<'a>; 2],
    wanted: [Wanted; 2],
) -> Result<Vec<[&'a Run<'a>; 2]>, Diagnostic> {
    let holds = |file: &Saved| {
        let versions: Vec<_> = file.runs.iter().map(|run| run.programs().to_string()).collect();
        format!("`{}` has Envoy {}", file.name, versions.join(", "))
    };
    let pick = |side: usize| {
        let wanted = [wanted[side].envoy, wanted[side].istiod]
            .map(|version| version.map(|version| version.strip_prefix('v').unwrap_or(version)));
        let fits = |run: &&Run| {
            let Programs { envoy, istiod } = run.programs();
            let mut pairs = wanted.iter().zip([envoy, istiod.unwrap_or(BUILTIN)]);
            pairs.all(|(wanted, own)| wanted.is_none_or(|version| version == own))
        };
        let mut runs: Vec<_> = files[side].runs.iter().filter(fits).collect();
        runs.sort_by_key(|run| run.programs());
        if runs.is_empty() {
            let asked = Vec::from_iter(wanted.into_iter().flatten().map(quoted)).join(" with ");
            return Err(Diagnostic::new(format!("{}, not {asked}", holds(files[side]))));
        }
        Ok(runs)
    };
    let (old, new) = (pick(0)?, pick(1)?);
    let are_alike = old.iter().map(|run| run.programs()).eq(new.iter().map(|run| run.programs()));
    if are_alike || (old.len(), new.len()) == (1, 1) {
        return Ok(old.into_iter().zip(new).map(Into::into).collect());
    }
    Err(Diagnostic::new(format!("{}, and {}", holds(files[0]), holds(files[1])))
        .help("pick one run from each with `--old-envoy VERSION` and `--new-envoy VERSION`, or with `--old-istiod` and `--new-istiod`"))
}
