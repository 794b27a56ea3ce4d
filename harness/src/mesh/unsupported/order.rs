//! Objects that compete, where the oldest wins and the input does not say which that is.
//!
//! The mesh is built as if they had been applied in the order of their names. Each of the others
//! may have come first instead.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::issuers::{authentications_by_proxy, issuers_in_dispute};
use super::{Cause, Edit, Finder, OtherCallers, Unsupported};
use crate::input::objects::{GatewayServer, Object, ObjectMeta, Typed, selects};
use crate::mesh::destination_rules::full_host;
use crate::mesh::{Workload, WorkloadKind};
use crate::model::WorkloadId;

/// What a group of objects competes for.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Contest<'a> {
    /// At one level, for one pod.
    PeerAuthentication(usize, WorkloadId),
    /// The same within one second, where ztunnel gets any of them.
    PeerAuthenticationAt(usize, WorkloadId),
    /// Which of a namespace's rules for one issuer verifies a token, at a proxy or at one view of it.
    Issuer(WorkloadId, Option<usize>, &'a str, &'a str),
    PodSidecar(WorkloadId),
    NamespaceSidecar(&'a str),
    /// By namespace and full host.
    DestinationRule(&'a str, String),
    /// The protocol of a container port, and the callers' listener for it.
    Service(WorkloadId, u16),
    EntryHost(&'a str),
    /// The same within one namespace and one second, where istiod's order is left to chance.
    EntryHostAt(&'a str, &'a str, i64),
    /// All TCP connections to a port number.
    EntryPort(u16),
    GatewayPort(u16),
    GatewayHost(&'a str, u16),
}

impl<'a> Finder<'a> {
    pub(super) fn rivals(&mut self) {
        let objects: HashMap<_, _> = self
            .input
            .objects
            .iter()
            .map(|object| (std::ptr::from_ref(object.meta()), object))
            .collect();
        let mut rivals = BTreeMap::<_, (&Arc<Object>, &ObjectMeta, Option<Vec<WorkloadId>>)>::new();
        for (contest, mut group) in self.contests() {
            // An object with no timestamp is yet to be applied, so it is newer than any that has one.
            group.retain(|meta| {
                meta.created.is_none()
                    || matches!(
                        contest,
                        Contest::EntryHostAt(..) | Contest::PeerAuthenticationAt(..)
                    )
            });
            group.sort_by_key(|meta| (&meta.name, &meta.namespace));
            group.dedup_by_key(|meta| &meta.id);
            let [first, second, ..] = group[..] else { continue };
            // A tie between services goes by their hosts, so the first by name may have lost.
            let others = &group[usize::from(!matches!(contest, Contest::Service(..)))..];
            let pod = match contest {
                Contest::PeerAuthentication(_, pod)
                | Contest::PeerAuthenticationAt(_, pod)
                | Contest::Issuer(pod, ..)
                | Contest::PodSidecar(pod)
                | Contest::Service(pod, _) => Some(pod),
                _ => None,
            };
            for object in others.iter().filter_map(|meta| objects.get(&std::ptr::from_ref(*meta))) {
                let key = (&object.kind, &object.meta().id);
                let rival = if std::ptr::eq(object.meta(), first) { second } else { first };
                let (.., pods) =
                    rivals.entry(key).or_insert((object, rival, pod.map(|_| Vec::new())));
                pods.iter_mut().for_each(|pods| pods.extend(pod));
            }
        }
        for (object, first, pods) in rivals.into_values() {
            let condition = self.alternative(Edit::ApplyFirst(object.clone()));
            let found = Unsupported {
                condition,
                ..Unsupported::of(object, Cause::UnknownOrder(first.id.clone()))
            };
            match pods {
                Some(pods) => self.add_for(found, OtherCallers::None, pods),
                None => self.add(found, OtherCallers::All, |_| true),
            }
        }
    }

    fn contests(&self) -> BTreeMap<Contest<'a>, Vec<&'a ObjectMeta>> {
        let (mesh, input) = (self.mesh, self.input);
        let mut contests = BTreeMap::<_, Vec<_>>::new();
        let mut enter =
            |contest, meta: &'a ObjectMeta| contests.entry(contest).or_default().push(meta);
        for pod in mesh
            .workloads
            .iter()
            .filter(|pod| matches!(pod.kind, WorkloadKind::Sidecar | WorkloadKind::Ambient))
        {
            for (level, policies) in mesh.attachments.peer_authentications(pod).iter().enumerate() {
                for policy in policies.iter().filter(|_| policies.len() > 1) {
                    enter(Contest::PeerAuthentication(level, pod.id), &policy.meta);
                    if pod.kind == WorkloadKind::Ambient
                        && policy.meta.created == policies[0].meta.created
                    {
                        enter(Contest::PeerAuthenticationAt(level, pod.id), &policy.meta);
                    }
                }
            }
            for sidecar in
                input.sidecars.iter().filter(|sidecar| sidecar.meta.namespace == pod.namespace)
            {
                if sidecar.selector.as_ref().is_some_and(|selector| selects(selector, &pod.labels))
                {
                    enter(Contest::PodSidecar(pod.id), &sidecar.meta);
                }
            }
            for (port, meta) in self.services_in_dispute(pod) {
                enter(Contest::Service(pod.id, port), meta);
            }
        }
        for (proxy, policies) in authentications_by_proxy(mesh) {
            for (issuer, meta) in issuers_in_dispute(&policies, |meta| Some(&meta.namespace)) {
                enter(Contest::Issuer(proxy.id, proxy.view, &meta.namespace, issuer), meta);
            }
        }
        for object in &input.objects {
            let meta = object.meta();
            match &object.typed {
                Typed::Sidecar(sidecar) if sidecar.selector.is_none() => {
                    enter(Contest::NamespaceSidecar(&meta.namespace), meta);
                }
                Typed::DestinationRule(rule) => {
                    enter(Contest::DestinationRule(&meta.namespace, full_host(rule)), meta);
                }
                Typed::ServiceEntry(entry) => {
                    for host in &entry.hosts {
                        enter(Contest::EntryHost(host), meta);
                        if let Some(created) = meta.created {
                            enter(Contest::EntryHostAt(host, &meta.namespace, created), meta);
                        }
                    }
                    for port in &entry.ports {
                        let goes_by_name = port.protocol.is_http() || port.protocol.is_tls();
                        if !goes_by_name && entry.addresses.is_empty() {
                            enter(Contest::EntryPort(port.number), meta);
                        }
                    }
                }
                Typed::Gateway(gateway) => {
                    for server in &gateway.servers {
                        // Plain HTTP servers merge, so they compete only with those of another kind.
                        let is_other = |other: &GatewayServer| {
                            other.port == server.port && other.protocol != server.protocol
                        };
                        if input.gateways.iter().flat_map(|other| &other.servers).any(is_other) {
                            enter(Contest::GatewayPort(server.port), meta);
                        }
                        for host in server.hosts.iter().filter(|_| server.tls.is_some()) {
                            let name = host.rsplit('/').next().unwrap_or_default();
                            enter(Contest::GatewayHost(name, server.port), meta);
                        }
                    }
                }
                _ => {}
            }
        }
        contests
    }

    /// The Services and ServiceEntries that give one of a pod's container ports different protocols,
    /// and the headless Services that share one.
    fn services_in_dispute(&self, pod: &'a Workload) -> Vec<(u16, &'a ObjectMeta)> {
        let of_services = pod.service_ports();
        let mut claims: Vec<_> = of_services
            .map(|port| (port.target_port, port.protocol, Claimant::Service(&port.host)))
            .collect();
        for entry in &self.input.service_entries {
            let selects_pod = entry.meta.namespace == pod.namespace
                && entry.selector.as_ref().is_some_and(|selector| selects(selector, &pod.labels));
            claims.extend(entry.ports.iter().filter(|_| selects_pod).map(|port| {
                (port.target.unwrap_or(port.number), port.protocol, Claimant::Entry(&entry.meta))
            }));
        }
        let headless = |port: u16| {
            pod.service_ports().filter(|own| own.headless && own.target_port == port).count()
        };
        let disputed = claims.iter().filter(|(port, protocol, _)| {
            headless(*port) > 1
                || claims.iter().any(|other| other.0 == *port && other.1 != *protocol)
        });
        let meta_of = |claimant: &Claimant<'a>| match *claimant {
            Claimant::Entry(meta) => Some(meta),
            Claimant::Service(host) => {
                let name = host.split('.').next()?;
                let mut metas = self.input.services.iter().map(|service| &service.meta);
                metas.find(|meta| meta.namespace == pod.namespace && meta.name == name)
            }
        };
        disputed.filter_map(|(port, _, claimant)| Some((*port, meta_of(claimant)?))).collect()
    }
}

/// What declares the protocol of a container port.
enum Claimant<'a> {
    /// By its host.
    Service(&'a str),
    Entry(&'a ObjectMeta),
}
