//! The NetworkPolicies' part of an observation. The mesh has the request first, so that its own
//! verdict is seen too. Envoy then holds each connection that it made against the policies.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::input::objects::PolicyType;
use crate::mesh::{Mesh, Workload};
use crate::model::{Fault, HttpRequest, Observation, Probe, Text, Verdict, intern};
use crate::runtime::EnvoyPool;
use crate::runtime::observe::{Observations, Observed};
use crate::xds::network_policy::NetworkRules;

/// The isolated pods on one way, each with the position of the request that asks about it.
type Gates = Vec<(Text, usize)>;

/// What Envoy is asked.
struct Questions<'m> {
    mesh: &'m Mesh,
    workloads: HashMap<&'m Text, &'m Workload>,
    rules: NetworkRules,
    requests: Vec<HttpRequest>,
}

pub(super) fn apply(
    envoys: &EnvoyPool,
    mesh: &Mesh,
    probes: &[&Probe],
    mut observations: Observations,
) -> Observations {
    if mesh.network_policies.is_empty() {
        return observations;
    }
    match refuse(envoys, mesh, probes, &mut observations.probes) {
        Ok(()) => observations,
        Err(fault) => Observations::none(probes.len(), fault),
    }
}

fn refuse(
    envoys: &EnvoyPool,
    mesh: &Mesh,
    probes: &[&Probe],
    observed: &mut [Observed],
) -> Result<(), Fault> {
    let workloads =
        mesh.workloads.iter().map(|workload| (&workload.short_name, workload)).collect();
    let mut questions =
        Questions { mesh, workloads, rules: NetworkRules::default(), requests: Vec::new() };
    let (mut ways, mut gated) = (HashMap::new(), Vec::new());
    for (position, (probe, observed)) in probes.iter().zip(&*observed).enumerate() {
        let Some(allowed) =
            observed.as_ref().ok().filter(|seen| seen.answer.verdict == Verdict::Allow)
        else {
            continue;
        };
        let way = ways.entry((&probe.from, probe.ip, &allowed.links));
        let gates: &Arc<Gates> = way.or_insert_with(|| questions.add(probe, allowed).into());
        gated.extend((!gates.is_empty()).then(|| (position, gates.clone())));
    }
    if gated.is_empty() {
        return Ok(());
    }
    let Questions { rules, requests, .. } = questions;
    let denials = envoys
        .with_envoy(async |envoy, _| envoy.evaluate(rules.virtual_hosts, &requests).await)??;
    let mut distinct = HashSet::new();
    for (position, gates) in gated {
        let first = gates.iter().find_map(|(at, asked)| Some((at, denials[*asked].as_ref()?)));
        if let (Some((at, policy)), Ok(allowed)) = (first, &mut observed[position]) {
            let mut refused =
                Observation { body: None, entry: None, ..Observation::clone(allowed) };
            refused.answer.refuse_by_network_policy(at.clone(), policy.clone());
            *allowed = intern(&mut distinct, refused);
        }
    }
    Ok(())
}

impl Questions<'_> {
    fn add(&mut self, probe: &Probe, observation: &Observation) -> Gates {
        let (mut gates, mut client) =
            (Gates::new(), self.mesh.network_end_of_caller(&probe.from, probe.ip));
        for link in &observation.links {
            let server = self.mesh.network_end(self.workloads[&link.to], probe.ip.is_ipv6());
            for (direction, own) in [(PolicyType::Egress, &client), (PolicyType::Ingress, &server)]
            {
                if let Some(request) = self.rules.request(direction, [&client, &server], link.port)
                {
                    gates.push((own.name.clone(), self.requests.len()));
                    self.requests.push(request);
                }
            }
            client = server;
        }
        gates
    }
}
