//! Binds each Service, ServiceEntry and pod to its waypoint, and gives that its views.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::binding::{Binder, Outcome, SERVICES, WORKLOADS};
use super::entries::EntryHost;
use super::{Ambient, Binding, Doubt, enrolment};
use crate::input::load::Input;
use crate::input::objects::{Labels, ObjectMeta, ServiceEntry};
use crate::mesh::attach::{Attachments, Served};
use crate::mesh::builder::service_host;
use crate::mesh::notes::Notes;
use crate::mesh::selectors::oldest_first;
use crate::mesh::{Condition, Registry, Service, Workload, WorkloadKind, is_single};
use crate::model::source::Span;
use crate::model::{Omission, Text, WorkloadId};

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
    pub(in crate::mesh) fn new(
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
            let (headless, ports): (Vec<_>, Vec<_>) = registry
                .named(&host)
                .filter(|port| !port.is_external)
                .partition(|port| port.keeps_address);
            let (Some(first), no_labels) = (ports.first().or(headless.first()), Labels::new())
            else {
                continue;
            };
            let labels = objects.get(&host).map_or(&no_labels, |service| &service.meta.labels);
            let name = host.split('.').next().unwrap_or_default();
            let served = Served { kind: "Service", namespace: &first.namespace, name };
            match headless.is_empty() {
                true => self.bind(served, (labels, span), &ports, None),
                false => self.bind_headless(served, (labels, span), &headless),
            }
        }
    }

    /// A call to a headless Service is one to a pod, but its waypoint still reads TLS on its ports.
    fn bind_headless(
        &mut self,
        served: Served,
        (labels, span): (&Labels, &Span),
        ports: &[&Service],
    ) {
        let Outcome::Bound(waypoint) = self.binder.bind(served.namespace, labels, SERVICES) else {
            return;
        };
        self.add_ports(waypoint, ports);
        if self.binder.is_for_gateways(served.namespace, labels) {
            let behind = ports.iter().flat_map(|port| &port.endpoints).map(|pod| pod.workload);
            self.doubt(
                served,
                span,
                "is headless, and sends gateways to its waypoint",
                (behind.collect(), Condition::FromGateway),
            );
        }
    }

    fn add_ports(&mut self, waypoint: WorkloadId, ports: &[&Service]) {
        for port in ports {
            *self.ambient.ports.entry(waypoint).or_default().entry(port.port).or_default() |=
                port.protocol.is_tls();
        }
    }

    fn doubt(
        &mut self,
        owner: Served,
        span: &Span,
        why: &str,
        (behind, condition): (BTreeSet<WorkloadId>, Condition),
    ) {
        let owner = (owner.namespace.into(), owner.name.into());
        self.ambient.doubts.push(Doubt {
            owner,
            span: span.clone(),
            why: why.into(),
            behind,
            condition,
        });
    }

    /// To ztunnel an endpoint is a workload, whose address leads to its waypoint for workloads.
    fn bind_endpoints(&mut self, entry: &ServiceEntry) {
        let ObjectMeta { namespace, name, span, .. } = &entry.meta;
        for endpoint in &entry.endpoints {
            if let Outcome::Bound(_) | Outcome::Unknown(_) =
                self.binder.bind(namespace, &endpoint.labels, WORKLOADS)
            {
                let hosts = self
                    .workloads
                    .iter()
                    .filter(|host| host.kind == WorkloadKind::External && endpoint.is(host));
                let reach = (hosts.map(|host| host.id).collect(), Condition::DialledAtItsAddress);
                self.doubt(
                    Served { kind: "ServiceEntry", namespace, name },
                    span,
                    "has an endpoint with a waypoint of its own",
                    reach,
                );
            }
        }
    }

    fn bind_entries(&mut self, input: &Input, registry: &Registry) {
        for entry in &oldest_first(&input.service_entries, |entry| &entry.meta) {
            let ObjectMeta { namespace, name, labels, span, id, .. } = &entry.meta;
            self.bind_endpoints(entry);
            for host in entry.hosts.iter().map(|host| Text::from(host.to_ascii_lowercase())) {
                let is_own = |service: &&Service| {
                    service.entry.as_ref().is_some_and(|own| own.meta.id == *id)
                };
                let ports: Vec<_> = registry.named(&host).filter(is_own).collect();
                let outcome = self.binder.bind(namespace, labels, SERVICES);
                let has_waypoint = matches!(outcome, Outcome::Bound(_) | Outcome::Unknown(_));
                let is_allotted = self.ambient.entries.add(EntryHost {
                    entry: entry.clone(),
                    host: host.clone(),
                    has_waypoint,
                });
                let has_rival = registry.named(&host).any(|other| !is_own(&other));
                let has_one_address =
                    is_allotted || entry.hosts.len() == 1 && entry.addresses.iter().all(is_single);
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
            (Outcome::Bound(waypoint), doubt) => {
                self.add_ports(waypoint, ports);
                doubt.map_or(Outcome::Bound(waypoint), |doubt| Outcome::Unknown(doubt.into()))
            }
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
        let Some(view) = self.settle(outcome, (served, span), &behind).and(view) else {
            return;
        };
        let mut is_for_gateways = self.binder.is_for_gateways(served.namespace, labels);
        if served.kind == "ServiceEntry" && std::mem::take(&mut is_for_gateways) {
            self.doubt(
                served,
                span,
                "sends gateways to the waypoint of a ServiceEntry",
                (behind.clone(), Condition::FromGateway),
            );
        }
        behind
            .into_iter()
            .for_each(|pod| _ = self.ambient.in_front.entry(pod).or_default().insert(view));
        for port in ports {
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
            Outcome::Unknown(why) => self.doubt(
                owner,
                span,
                &why,
                (behind.clone(), Condition::MayUseWaypoint { is_for_pod: kind == POD }),
            ),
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
        self.ambient.authentications.push(self.attachments.apply_to_waypoint(&mut view, served));
        self.ambient.views.push(view);
        self.plain_views.entry(waypoint).or_insert(position);
        position
    }
}

const POD: &str = "pod";
