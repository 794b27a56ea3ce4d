//! Ambient mode: which pods are behind ztunnel, and which waypoint serves what.

mod binding;
pub(super) mod enrolment;
pub(super) mod strict;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

pub(super) use self::binding::USE_WAYPOINT;
use self::binding::{Binder, Outcome, SERVICES, WORKLOADS};
use super::Condition;
use super::attach::{Attachments, Served};
use super::builder::service_host;
use super::notes::Notes;
use super::{Mesh, ProxyKind, Registry, Service, Workload, WorkloadKind, network};
use crate::input::load::Input;
use crate::input::objects::{Labels, ObjectMeta, RequestAuthentication, ServiceEntry};
pub(crate) use crate::model::proxy_config::HBONE_PORT;
use crate::model::source::Span;
use crate::model::{Caller, Omission, Text, WorkloadId};

pub(crate) const WAYPOINT_CLASS: &str = "istio-waypoint";

/// The ambient side of a mesh.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ambient {
    /// Whether anything in the input is ambient, so that Istio has that profile.
    pub is_used: bool,
    /// Where a pod with no labels is ambient.
    pub namespaces: HashSet<String>,
    /// Each waypoint with the policies of one kind of call: those to pods, or to one service. The
    /// waypoint among the mesh's workloads has them all.
    pub views: Vec<Workload>,
    /// By namespace, then by host.
    of_services: HashMap<String, HashMap<Text, Binding>>,
    of_pods: HashMap<WorkloadId, Binding>,
    /// By workload, the positions of the views that calls to it can meet.
    in_front: HashMap<WorkloadId, BTreeSet<usize>>,
    /// The Services and ServiceEntries with a waypoint and no workload in the input, in words, with
    /// the position of the view if the binding is modelled.
    pub without_workloads: BTreeMap<String, Option<usize>>,
    /// By waypoint and port, whether any of its services has TLS there.
    ports: HashMap<WorkloadId, HashMap<u16, bool>>,
    /// The addresses that istiod allots, by ServiceEntry and host.
    pub(super) allotted: HashMap<(Text, Text), IpAddr>,
    /// The ServiceEntries' hosts by those addresses and by their own.
    entry_hosts: HashMap<IpAddr, (Text, String)>,
    pub(super) authentications: Vec<Arc<RequestAuthentication>>,
    pub(super) doubts: Vec<Doubt>,
}

/// A waypoint that takes the calls to one service or one pod.
#[derive(Clone, Copy, Debug)]
struct Binding {
    view: usize,
    /// `istio.io/ingress-use-waypoint`.
    is_for_gateways: bool,
}

/// A binding that is not modelled.
#[derive(Clone, Debug)]
pub(super) struct Doubt {
    /// The namespace and name of what has the label.
    pub owner: (String, String),
    pub span: Span,
    /// It follows that name.
    pub why: String,
    pub behind: Vec<WorkloadId>,
    pub condition: Condition,
}

/// Binds one mesh.
struct Builder<'a> {
    ambient: Ambient,
    binder: Binder<'a>,
    attachments: &'a Attachments,
    workloads: &'a [Workload],
    notes: &'a mut Notes,
    /// By waypoint, the view that has only the policies of its Gateway and class.
    plain_views: HashMap<WorkloadId, usize>,
}

impl Ambient {
    /// Also gives each waypoint among the `workloads` its policies.
    pub(super) fn new(
        input: &Input,
        workloads: &mut [Workload],
        (registry, attachments): (&Registry, &Attachments),
        notes: &mut Notes,
    ) -> Self {
        let ambient =
            Self { is_used: true, namespaces: enrolment::namespaces(input), ..Self::default() };
        let binder = Binder::new(input, workloads);
        let mut builder =
            Builder { ambient, binder, attachments, workloads, notes, plain_views: HashMap::new() };
        for waypoint in workloads.iter().filter(|pod| pod.kind == WorkloadKind::Waypoint) {
            builder.view(waypoint.id, None);
        }
        builder.bind_services(input, registry);
        builder.bind_entries(input, registry);
        workloads.iter().for_each(|pod| builder.bind_pod(pod));
        let ambient = builder.ambient;
        let mut seen = HashSet::new();
        for view in &ambient.views {
            let waypoint = &mut workloads[view.id.0];
            waypoint.policies.extend(
                view.policies
                    .iter()
                    .filter(|policy| seen.insert((view.id, Arc::as_ptr(policy))))
                    .cloned(),
            );
            for rule in &view.jwt_rules {
                waypoint
                    .jwt_rules
                    .extend((!waypoint.jwt_rules.contains(rule)).then(|| rule.clone()));
            }
        }
        ambient
    }
}

impl Builder<'_> {
    fn bind_services(&mut self, input: &Input, registry: &Registry) {
        let objects = input
            .services
            .iter()
            .map(|service| (service_host(&service.meta.name, &service.meta.namespace), service));
        let (objects, mut seen): (HashMap<_, _>, _) = (objects.collect(), HashSet::new());
        // A Service with no pods can still have routes, and a declared workload has one with no labels.
        let pods = self.workloads.iter().filter(|pod| pod.kind != WorkloadKind::External);
        let implied = pods
            .flat_map(|pod| pod.service_ports().map(move |port| (port.host.clone(), &pod.span)));
        let written = input.services.iter().map(|service| {
            (service_host(&service.meta.name, &service.meta.namespace), &service.meta.span)
        });
        for (host, span) in written.chain(implied).filter(|(host, _)| seen.insert(host.clone())) {
            // A call to a headless Service is one to a pod.
            let is_headless = objects.get(&host).is_some_and(|service| service.headless);
            let ports: Vec<_> = registry
                .named(&host)
                .filter(|port| !(is_headless || port.is_external || port.keeps_address))
                .collect();
            let (Some(first), no_labels) = (ports.first(), Labels::new()) else { continue };
            let labels = objects.get(&host).map_or(&no_labels, |service| &service.meta.labels);
            let name = host.split('.').next().unwrap_or_default();
            self.bind(
                Served { kind: "Service", namespace: &first.namespace, name },
                (labels, span),
                &ports,
                None,
            );
        }
    }

    fn bind_entries(&mut self, input: &Input, registry: &Registry) {
        for entry in &input.service_entries {
            let ObjectMeta { namespace, name, labels, span, id, .. } = &entry.meta;
            for host in entry.hosts.iter().map(|host| Text::from(host.to_ascii_lowercase())) {
                let is_own = |service: &&Service| {
                    service.entry.as_ref().is_some_and(|own| own.meta.id == *id)
                };
                let ports: Vec<_> = registry.named(&host).filter(is_own).collect();
                let allotted = is_allotted(entry, &host)
                    .then(|| network::allotted_address(self.ambient.allotted.len()));
                self.ambient
                    .allotted
                    .extend(allotted.map(|address| ((id.clone(), host.clone()), address)));
                let own = entry
                    .addresses
                    .iter()
                    .filter(|block| block.prefix_len() == block.max_prefix_len());
                for address in own.map(|block| block.addr()).chain(allotted) {
                    self.ambient
                        .entry_hosts
                        .entry(address)
                        .or_insert_with(|| (host.clone(), namespace.clone()));
                }
                let has_rival = registry.named(&host).any(|other| !is_own(&other));
                let has_one_address = allotted.is_some()
                    || entry.hosts.len() == 1
                        && entry
                            .addresses
                            .iter()
                            .all(|block| block.prefix_len() == block.max_prefix_len());
                let doubt = match entry.resolution.as_str() {
                    _ if has_rival => {
                        Some("has a waypoint, and shares a host with another service")
                    }
                    "DNS" | "DNS_ROUND_ROBIN" | "STATIC" if has_one_address => None,
                    _ => Some(
                        "has a waypoint, and no one address or no endpoints for each of its hosts",
                    ),
                };
                self.bind(
                    Served { kind: "ServiceEntry", namespace, name },
                    (labels, span),
                    &ports,
                    doubt,
                );
            }
        }
    }

    /// `ports` are those of one host.
    fn bind(
        &mut self,
        served: Served,
        (labels, span): (&Labels, &Span),
        ports: &[&Service],
        doubt: Option<&str>,
    ) {
        let behind: BTreeSet<_> =
            ports.iter().flat_map(|port| &port.endpoints).map(|pod| pod.workload).collect();
        let outcome = match (self.binder.bind(served.namespace, labels, SERVICES), doubt) {
            (Outcome::Bound(_), Some(doubt)) => Outcome::Unknown(doubt.into()),
            (outcome, _) => outcome,
        };
        let view = match outcome {
            Outcome::Bound(waypoint) => Some(self.view(waypoint, Some(served))),
            _ => None,
        };
        if behind.is_empty() && matches!(outcome, Outcome::Bound(_) | Outcome::Unknown(_)) {
            let Served { kind, namespace, name } = served;
            self.ambient.without_workloads.insert(format!("{kind} {namespace}/{name}"), view);
        }
        let Some((waypoint, view)) = self.settle(outcome, (served, span), &behind).zip(view) else {
            return;
        };
        let mut is_for_gateways = self.binder.is_for_gateways(served.namespace, labels);
        if served.kind == "ServiceEntry" && std::mem::take(&mut is_for_gateways) {
            let (owner, why) = (
                (served.namespace.into(), served.name.into()),
                "sends gateways to the waypoint of a ServiceEntry".into(),
            );
            let behind = behind.iter().copied().collect();
            self.ambient.doubts.push(Doubt {
                owner,
                span: span.clone(),
                why,
                behind,
                condition: Condition::FromGateway,
            });
        }
        behind
            .into_iter()
            .for_each(|pod| _ = self.ambient.in_front.entry(pod).or_default().insert(view));
        for port in ports {
            *self.ambient.ports.entry(waypoint).or_default().entry(port.port).or_default() |=
                port.protocol.is_tls();
            let hosts = self.ambient.of_services.entry(served.namespace.into()).or_default();
            hosts.insert(port.host.clone(), Binding { view, is_for_gateways });
        }
    }

    fn bind_pod(&mut self, pod: &Workload) {
        if !pod.runs_an_application() {
            return;
        }
        let outcome = match self.binder.bind(&pod.namespace, &pod.labels, WORKLOADS) {
            Outcome::Bound(_) if !pod.takes_tunnels() => {
                Outcome::Unknown("has a waypoint, and takes no tunnel from it".into())
            }
            outcome => outcome,
        };
        let owner = Served { kind: POD, namespace: &pod.namespace, name: &pod.name };
        if let Some(waypoint) = self.settle(outcome, (owner, &pod.span), &[pod.id].into()) {
            let view = self.view(waypoint, None);
            self.ambient.of_pods.insert(pod.id, Binding { view, is_for_gateways: false });
            self.ambient.in_front.entry(pod.id).or_default().insert(view);
        }
    }

    /// The waypoint, if there is one. Any failure is noted.
    fn settle(
        &mut self,
        outcome: Outcome,
        (owner, span): (Served, &Span),
        behind: &BTreeSet<WorkloadId>,
    ) -> Option<WorkloadId> {
        let Served { kind, namespace, name } = owner;
        match outcome {
            Outcome::Bound(waypoint) => return Some(waypoint),
            Outcome::Unbound => {}
            Outcome::Failed(why) => {
                for pod in behind {
                    self.notes.add_for(
                        &self.workloads[pod.0],
                        Omission::UnboundWaypoint,
                        format!("{kind} {namespace}/{name} {why}"),
                    );
                }
            }
            Outcome::Unknown(why) => self.ambient.doubts.push(Doubt {
                owner: (namespace.into(), name.into()),
                span: span.clone(),
                why,
                behind: behind.iter().copied().collect(),
                condition: Condition::MayUseWaypoint { is_for_pod: kind == POD },
            }),
        }
        None
    }

    /// The position of the waypoint's view for a service, or for pods.
    fn view(&mut self, waypoint: WorkloadId, served: Option<Served>) -> usize {
        let served = served.filter(|served| self.attachments.has_policy_for(*served));
        if let Some(view) = self.plain_views.get(&waypoint).filter(|_| served.is_none()) {
            return *view;
        }
        let position = self.ambient.views.len();
        let mut view = Workload { view: Some(position), ..self.workloads[waypoint.0].clone() };
        self.ambient.authentications.extend(self.attachments.apply_to_waypoint(&mut view, served));
        self.ambient.views.push(view);
        self.plain_views.entry(waypoint).or_insert(position);
        position
    }
}

const POD: &str = "pod";

/// See `shouldV2AutoAllocateIPFromPieces` in istio/pilot/pkg/networking/serviceentry.
fn is_allotted(entry: &ServiceEntry, host: &str) -> bool {
    let opt_out = entry.meta.labels.get("networking.istio.io/enable-autoallocate-ip");
    entry.addresses.is_empty()
        && entry.resolution != "NONE"
        && !host.starts_with('*')
        && !opt_out.is_some_and(|setting| setting.eq_ignore_ascii_case("false"))
}

impl Mesh {
    /// Whether a caller's connections go through ztunnel.
    pub fn is_ambient(&self, caller: &Caller) -> bool {
        match (caller.workload, &caller.identity) {
            (Some(id), _) => self[id].kind == WorkloadKind::Ambient,
            (None, Some(identity)) => {
                self.ambient.is_used && self.ambient.namespaces.contains(&*identity.namespace)
            }
            (None, None) => false,
        }
    }

    /// The waypoint of a service, as calls to that service meet it.
    pub fn waypoint_of(&self, service: &Service) -> Option<&Workload> {
        Some(&self.ambient.views[self.binding_of(service)?.view])
    }

    /// The waypoint to which a proxy of that kind sends a service's traffic. Only a gateway may.
    pub fn waypoint_for(&self, proxy: ProxyKind, service: &Service) -> Option<&Workload> {
        let is_used = |binding: &&Binding| {
            proxy == ProxyKind::Gateway && binding.is_for_gateways && !service.addresses.is_empty()
        };
        self.binding_of(service).filter(is_used).and_then(|_| self.waypoint_of(service))
    }

    /// Whether the proxy is the service's own waypoint.
    pub fn is_served_by(&self, proxy: ProxyKind, service: &Service) -> bool {
        self.waypoint_of(service).is_some_and(|waypoint| proxy == ProxyKind::Waypoint(waypoint.id))
    }

    fn binding_of(&self, service: &Service) -> Option<&Binding> {
        self.ambient.of_services.get(&service.namespace)?.get(&service.host)
    }

    /// The waypoint that takes the calls to a pod's own address.
    pub fn waypoint_of_pod(&self, pod: WorkloadId) -> Option<&Workload> {
        Some(&self.ambient.views[self.ambient.of_pods.get(&pod)?.view])
    }

    /// Each view of a waypoint that some call to the workload meets.
    pub fn waypoints_in_front_of(
        &self,
        workload: WorkloadId,
    ) -> impl Iterator<Item = &Workload> + Clone {
        self.ambient
            .in_front
            .get(&workload)
            .into_iter()
            .flatten()
            .map(|view| &self.ambient.views[*view])
    }

    /// The ports of a waypoint's services, and 0 for its pods. None for another workload.
    pub fn waypoint_ports(&self, waypoint: &Workload) -> impl Iterator<Item = u16> + use<'_> {
        let of_services = self.ambient.ports.get(&waypoint.id).into_iter().flat_map(HashMap::keys);
        of_services.copied().chain((waypoint.kind == WorkloadKind::Waypoint).then_some(0))
    }

    /// Whether a waypoint reads the server name of connections to a port. It goes by the number
    /// alone. See `buildWaypointInternal` in istio/pilot/pkg/networking/core/listener_waypoint.go.
    pub fn inspects_tls(&self, waypoint: WorkloadId, port: u16) -> bool {
        self.ambient.ports.get(&waypoint).is_some_and(|ports| {
            ports.get(&port).copied().unwrap_or_else(|| ports.values().any(|has_tls| *has_tls))
        })
    }

    /// Whether a sidecar or a gateway tunnels to an endpoint. It prefers plain mTLS. See
    /// `buildEnvoyLbEndpoint` in istio/pilot/pkg/xds/endpoints/endpoint_builder.go.
    pub fn proxies_tunnel_to(&self, pod: &Workload) -> bool {
        self.ambient.is_used && pod.takes_tunnels() && !pod.has_istio_tls_mode()
    }

    /// The address by which ztunnel and waypoints know a service. A headless one has none.
    pub fn virtual_address(&self, service: &Service) -> Option<SocketAddr> {
        let own =
            service.addresses.iter().find(|block| block.prefix_len() == block.max_prefix_len());
        let allotted = || {
            self.ambient
                .allotted
                .get(&(service.entry.as_ref()?.meta.id.clone(), service.host.clone()))
                .copied()
        };
        Some((own.map(|block| block.addr()).or_else(allotted)?, service.port).into())
    }

    /// Whether ztunnel knows the address as a ServiceEntry's that lacks the port.
    pub fn is_closed_entry_port(&self, address: SocketAddr) -> bool {
        let is_balanced = |(host, namespace): &(Text, String)| {
            self.registry
                .named(host)
                .any(|entry| entry.namespace == *namespace && !entry.keeps_address)
        };
        self.service_at(address).is_none()
            && self.ambient.entry_hosts.get(&address.ip()).is_some_and(is_balanced)
    }

    /// The service that ztunnel finds at an address.
    pub fn service_at(&self, address: SocketAddr) -> Option<&Service> {
        let of_entry = || {
            let (host, namespace) = self.ambient.entry_hosts.get(&address.ip())?;
            self.registry
                .named(host)
                .find(|entry| entry.port == address.port() && entry.namespace == *namespace)
        };
        self.registry.at_address(address).chain(of_entry()).find(|service| !service.keeps_address)
    }
}
