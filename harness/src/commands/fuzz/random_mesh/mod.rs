//! A random mesh, as a case's settings and as manifests. Each kind of object has a file.
//!
//! Everything is drawn from a few namespaces, hosts and port numbers, so that objects meet. All of
//! it passes Istio's admission.

mod ambient;
mod declared;
mod destination_rules;
mod gateways;
mod network_policies;
mod peer_authentications;
mod pods;
mod ports;
mod service_entries;
mod services;
mod settings;
mod sidecars;

use serde_json::{Value, json};

use self::ports::RandomPort;
use self::services::RandomService;
use super::names::{ACCOUNTS, DOMAINS, NAMESPACES};
use super::raw_case::RawCase;
use super::rng::Rng;
use crate::mesh::WorkloadKind::{self, External, Gateway, Sidecar, Unmeshed};

/// How the input makes a workload known.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// Under the case's `workloads`.
    Declared,
    Manifest,
    /// istiod deploys it for a Gateway of the Gateway API.
    GatewayApi,
}

struct RandomWorkload {
    name: &'static str,
    /// Its `app` label, which the versions of one application share.
    app: &'static str,
    /// What it is meant to be. Its labels and its Namespace may still cost it its sidecar.
    kind: WorkloadKind,
    origin: Origin,
    namespace: &'static str,
    account: &'static str,
    ip: Option<&'static str>,
    ports: Vec<RandomPort>,
}

/// What the objects of one case are drawn from.
pub(super) struct RandomMesh {
    domain: &'static str,
    root_namespace: &'static str,
    /// Those of the workloads.
    namespaces: Vec<&'static str>,
    /// Whether the mesh config has `discoverySelectors`.
    selects_namespaces: bool,
    workloads: Vec<RandomWorkload>,
    services: Vec<RandomService>,
    /// Whether callers have IPv6 addresses, in which case no workload states one of its own.
    pub ipv6: bool,
    /// If not, the routes of its gateway are assumed.
    pub has_routes: bool,
}

impl RandomMesh {
    pub fn new(rng: &mut Rng) -> Self {
        let mut mesh = Self {
            domain: if rng.chance(75) { DOMAINS[0] } else { rng.pick(DOMAINS) },
            root_namespace: if rng.chance(95) { "istio-system" } else { rng.pick(NAMESPACES) },
            namespaces: rng.several((2, 3), |rng| rng.pick(NAMESPACES)),
            selects_namespaces: rng.chance(5),
            workloads: Vec::new(),
            services: Vec::new(),
            ipv6: rng.chance(10),
            has_routes: rng.chance(50),
        };
        mesh.add_workloads(rng);
        mesh.services = services::of_workloads(&mesh.workloads, rng);
        mesh
    }

    fn add_workloads(&mut self, rng: &mut Rng) {
        let candidates = [
            ("orders", Sidecar, 100),
            ("cart", Sidecar, 60),
            ("edge", Gateway, if self.has_routes { 70 } else { 30 }),
            ("legacy", Unmeshed, 8),
            ("api.vendor.test", External, 30),
            ("db.vendor.test", External, 15),
        ];
        let has_manifests = rng.chance(75);
        for (name, kind, percent) in candidates {
            if !rng.chance(percent) {
                continue;
            }
            let origin = match kind {
                _ if kind == External || !has_manifests || rng.chance(8) => Origin::Declared,
                Gateway if rng.chance(35) => Origin::GatewayApi,
                _ => Origin::Manifest,
            };
            self.workloads.push(RandomWorkload {
                name,
                app: name,
                kind,
                origin,
                namespace: rng.pick(&self.namespaces),
                account: rng.pick(ACCOUNTS),
                ip: declared::address(name, kind, rng).filter(|_| !self.ipv6),
                ports: ports::of_workload(kind, rng),
            });
        }
        let first = &self.workloads[0];
        if first.origin == Origin::Manifest && rng.chance(25) {
            let (account, ports) = (rng.pick(ACCOUNTS), first.ports.clone());
            self.workloads.push(RandomWorkload { name: "orders-v2", account, ports, ..*first });
        }
    }

    /// A case with no requests and no policies yet.
    pub fn case(&self, rng: &mut Rng) -> RawCase {
        let mut case = json!({
            "namespace": "shop",
            "mesh": self.settings(rng),
            "workloads": self.declared_workloads(rng),
        });
        let kinds = [
            Self::namespace_objects,
            Self::pod_owners,
            Self::service_objects,
            Self::gateways,
            Self::service_entries,
            Self::destination_rules,
            Self::sidecars,
            Self::peer_authentications,
            Self::network_policies,
        ];
        let mut objects: Vec<_> = kinds.iter().flat_map(|kind| kind(self, rng)).collect();
        if !self.selects_namespaces && rng.chance(30) {
            self.make_ambient(&mut case, &mut objects, rng);
        }
        add_timestamps(&mut objects, rng);
        RawCase([vec![case], objects].concat())
    }

    fn of_kind(&self, kind: WorkloadKind) -> impl Iterator<Item = &RandomWorkload> {
        self.workloads.iter().filter(move |workload| workload.kind == kind)
    }

    /// One of the workloads that are meant to have a sidecar.
    fn any_sidecar(&self, rng: &mut Rng) -> &RandomWorkload {
        rng.pick(&Vec::from_iter(self.of_kind(Sidecar)))
    }

    /// The namespace of some workload, or the root namespace.
    fn any_namespace(&self, rng: &mut Rng) -> &'static str {
        if rng.chance(75) { rng.one(&self.workloads).namespace } else { self.root_namespace }
    }

    /// An `exportTo` for an object in the namespace `own`.
    fn export_to(&self, own: &str, rng: &mut Rng) -> Vec<&'static str> {
        match (rng.between(0, 4), self.any_namespace(rng)) {
            (0, _) => vec!["*"],
            (1, other) if other != own => vec![".", other],
            (2, other) => vec![other],
            _ => vec!["."],
        }
    }
}

/// Where objects compete, the older one wins. Some are equally old, and a few say no age.
fn add_timestamps(objects: &mut [Value], rng: &mut Rng) {
    for object in objects {
        let competes =
            !["Namespace", "Deployment", "StatefulSet"].iter().any(|kind| object["kind"] == *kind);
        if competes && rng.chance(90) {
            let created = format!("2024-01-0{}T00:00:00Z", rng.between(1, 4));
            object["metadata"]["creationTimestamp"] = created.into();
        }
    }
}
