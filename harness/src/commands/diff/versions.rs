//! One set of manifests on two versions of Envoy or of istiod.
//!
//! Here the changes are what the two did, and not what was predicted, so that one which nobody has
//! recorded shows too. The prediction only names the cause.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::{Change, Diff, Group, Pair, ProbeRun};
use crate::analysis::{Gap, MeshVersion, NamedTokens, Trial, Trials, VerdictChange};
use crate::check::{self, CaseOutcome, Testbed};
use crate::commands::output::Progress;
use crate::mesh::{Mesh, WorkloadKind};
use crate::model::{Answer, Fault, FaultKind, Probe, Versions};
use crate::predict::{BehaviourChange, EnvoyBehaviour, IstioBehaviour, IstioChange, Predictor};

pub(super) fn compare<'m>(pair: &'m Pair, testbeds: &[Testbed; 2]) -> Result<Diff<'m>, Fault> {
    let (mesh, [old, new]) = (&pair.meshes[0].mesh, testbeds.each_ref().map(Testbed::programs));
    let releases = [old.versions(), new.versions()];
    let version = [MeshVersion::new(&pair.meshes[0], 0, &releases[0])];
    let (mut gaps, mut tokens, mut tried) =
        (pair.gaps.clone(), NamedTokens::default(), Trials::default());
    gaps.add(Gap::VersionsDiffer);
    let gateways =
        || mesh.workloads.iter().filter(|workload| workload.kind == WorkloadKind::Gateway);
    for workload in &mesh.workloads {
        // Without a policy there is no verdict for a gateway to change.
        let is_guarded = workload.kind != WorkloadKind::Gateway
            && mesh
                .waypoints_in_front_of(workload.id)
                .chain([workload])
                .any(|proxy| !proxy.policies.is_empty());
        for via in [None]
            .into_iter()
            .chain(gateways().filter(|_| is_guarded).map(|gateway| Some(gateway.id)))
        {
            tried.add(&version, workload, [via, None]);
        }
        std::mem::take(&mut tried.gaps)
            .into_iter()
            .for_each(|gap| gaps.add_about(gap, [&workload.short_name]));
    }
    let sendable = tried
        .trials
        .iter()
        .filter_map(|trial| Some((trial, version[0].probe(&tokens.named(trial.request.clone()))?)));
    let (trials, probes): (Vec<&Trial>, Vec<_>) = sendable.unzip();
    let case = check::listed(mesh.clone(), probes);
    let progress = Progress::new(trials.len() * 2, "probes");
    let outcomes = testbeds.each_ref().map(|testbed| {
        check::check(&case, Some(testbed), Default::default(), &|sent| progress.advance(sent))
    });
    if let Some(fault) = outcomes.iter().find_map(|outcome| outcome.error.clone()) {
        return Err(fault);
    }

    let (mut groups, mut told) = (BTreeMap::new(), HashSet::new());
    for (index, trial) in trials.iter().enumerate() {
        let (request, class) = (&trial.request, &tried.classes[trial.class]);
        let Some(runs) = runs(&outcomes, index, &mut gaps)? else { continue };
        let Some(verdicts) = VerdictChange::of(runs.each_ref().map(|run| Some(&run.predicted)))
        else {
            continue;
        };
        let cause =
            cause(mesh, &runs[0].probe, &releases, runs.each_ref().map(|run| &run.predicted));
        let when: Vec<_> =
            [class.conditions.to_string()].into_iter().chain(trial.spelling.clone()).collect();
        let (id, from, when) =
            (case.plan.probes[index].id.clone(), class.from.clone(), when.join(", "));
        let port = request.port;
        let key = (
            request.to,
            port.via,
            request.gateway,
            port.number,
            verdicts.direction(),
            verdicts.clone(),
        );
        let class = |via| {
            (request.to, via, port.number, verdicts.clone(), from.clone(), when.clone(), cause)
        };
        // That it also changes by way of a gateway is no news.
        if port.via.is_some() && told.contains(&class(None)) {
            continue;
        }
        let is_witness = told.insert(class(port.via.zip(request.gateway[0])));
        let group = groups.entry(key).or_insert_with(|| Group {
            workload: [request.to[0]; 2],
            port,
            verdicts,
            changes: Vec::new(),
        });
        group.changes.push(Change { id, from, when, is_witness, cause, sides: runs.map(Some) });
    }
    let (groups, across) = (groups.into_values().collect(), Some((old, trials.len())));
    Ok(Diff {
        meshes: [mesh; 2],
        groups,
        tokens: tokens.tokens,
        gaps,
        notes: pair.notes.clone(),
        programs: new,
        across,
    })
}

/// What each version did with one probe, unless something that is not modelled bears on it.
fn runs(
    outcomes: &[CaseOutcome; 2],
    index: usize,
    gaps: &mut crate::analysis::Gaps,
) -> Result<Option<[ProbeRun; 2]>, Fault> {
    let probes = outcomes.each_ref().map(|outcome| outcome.probe(index));
    if let Some(fault) = probes.iter().find_map(|probe| probe.error) {
        if fault.kind != FaultKind::Unsupported {
            return Err(Fault::new(fault.kind, format!("{}: {fault}", probes[0].planned.id)));
        }
        gaps.add(Gap::UnsupportedWorkload(fault.message.as_str().into()));
    }
    let [old, new] = probes.map(|probe| {
        let observed = probe.observed?;
        // There is no prediction to confirm.
        let (probe, predicted) = (probe.planned.probe.clone(), observed.answer.clone());
        Some(ProbeRun { probe, predicted, observed: Some(Ok(Arc::new(observed.clone()))) })
    });
    Ok(old.zip(new).map(Into::into))
}

/// The row of the version tables that turns the one answer into the other.
fn cause(
    mesh: &Mesh,
    probe: &Probe,
    releases: &[Versions; 2],
    answers: [&Answer; 2],
) -> Option<&'static str> {
    let envoys = releases.each_ref().map(|release| EnvoyBehaviour::of(&release.envoy));
    let istios = releases.each_ref().map(|release| IstioBehaviour::of(&release.istio));
    let verdict =
        |envoy, istio| Predictor::with_behaviour(mesh, envoy, istio).predict(probe).answer.verdict;
    let explains = |side: usize, envoy, istio| {
        verdict(envoys[side], istios[side]) == answers[side].verdict
            && verdict(envoy, istio) == answers[1 - side].verdict
    };
    [0, 1].into_iter().find_map(|side| {
        let mut of_envoy = BehaviourChange::table()
            .iter()
            .filter(|row| envoys[0].has(row.change) != envoys[1].has(row.change));
        let mut of_istio = IstioChange::table()
            .iter()
            .filter(|row| istios[0].has(row.change) != istios[1].has(row.change));
        (of_envoy
            .find(|row| explains(side, envoys[side].flipped(row.change), istios[side]))
            .map(|row| row.name))
        .or_else(|| {
            of_istio
                .find(|row| explains(side, envoys[side], istios[side].flipped(row.change)))
                .map(|row| row.name)
        })
    })
}

pub(super) fn summary_of(cause: &str) -> Option<&'static str> {
    let of_envoy = BehaviourChange::table().iter().map(|row| (row.name, row.summary));
    let of_istio = IstioChange::table().iter().map(|row| (row.name, row.summary));
    of_envoy.chain(of_istio).find(|(name, _)| *name == cause).map(|(_, summary)| summary)
}
