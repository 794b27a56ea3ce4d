//! What is not modelled of ambient mode.

use std::collections::HashSet;

use serde_json::Value;

use super::{Cause, Condition, Finder, OtherCallers, Traffic, Unsupported, inbound};
use crate::input::objects::{Attribute, Object, ObjectName, Typed, is_runnable_patch};
use crate::mesh::ambient::{USE_WAYPOINT, WAYPOINT_CLASS};
use crate::mesh::builder::DEFAULT_KIND;
use crate::mesh::injection::ASSUMED;
use crate::mesh::{GATEWAY_NAME_LABEL, Workload, WorkloadKind};
use crate::model::WorkloadId;
use crate::model::proxy_config::items;
use crate::model::source::Span;

pub(super) fn of_setting((namespace, name): (&str, &str), span: &Span, why: &str) -> Unsupported {
    Unsupported::new(
        ObjectName::of_setting("Ambient", Some((namespace, name))),
        span,
        Cause::Ambient(why.into()),
    )
}

fn of_pod(pod: &Workload, why: &str) -> Unsupported {
    of_setting((&pod.namespace, &pod.name), &pod.span, why)
}

fn is_waypoint(pod: &Workload) -> bool {
    pod.kind == WorkloadKind::Waypoint
}

impl Finder<'_> {
    pub(super) fn ambient(&mut self) {
        self.missing_namespaces();
        let mesh = self.mesh;
        if !mesh.ambient.is_used {
            return;
        }
        for doubt in &mesh.ambient.doubts {
            let found = of_setting((&doubt.owner.0, &doubt.owner.1), &doubt.span, &doubt.why);
            self.add_for(
                inbound(doubt.condition.clone(), found),
                OtherCallers::None,
                doubt.behind.clone(),
            );
        }
        for pod in &mesh.workloads {
            self.tunnel_ends(pod);
            self.uncaptured_traffic(pod);
        }
        self.doubtful_entries();
        for object in &self.input.objects {
            self.waypoint_extension(object);
            self.sidecar_install(object);
            self.empty_peer_selector(object);
        }
    }

    /// A sidecar is assumed where the Namespace is missing, but waypoints suggest that there is none.
    fn missing_namespaces(&mut self) {
        let (mesh, input) = (self.mesh, self.input);
        let pods = mesh
            .workloads
            .iter()
            .filter(|pod| is_waypoint(pod) || pod.labels.contains_key(USE_WAYPOINT));
        let services = input
            .services
            .iter()
            .map(|service| &service.meta)
            .filter(|meta| meta.labels.contains_key(USE_WAYPOINT));
        let suspect: HashSet<_> =
            pods.map(|pod| &pod.namespace).chain(services.map(|meta| &meta.namespace)).collect();
        // A case that makes anything ambient means the sidecars that it declares beside that.
        let has_ambient = !mesh.ambient.namespaces.is_empty()
            || mesh.workloads.iter().any(|pod| pod.kind == WorkloadKind::Ambient);
        let is_assumed = |pod: &&Workload| {
            let lacks_namespace =
                || input.namespaces.iter().all(|own| own.meta.name != pod.namespace);
            pod.kind_reason == ASSUMED
                || pod.kind_reason == DEFAULT_KIND && !has_ambient && lacks_namespace()
        };
        for pod in
            mesh.workloads.iter().filter(|pod| suspect.contains(&pod.namespace)).filter(is_assumed)
        {
            let name = ObjectName::of_setting("Ambient", Some((&pod.namespace, &pod.name)));
            self.add_for(
                Unsupported::new(name, &pod.span, Cause::MayBeAmbient),
                OtherCallers::None,
                [pod.id],
            );
        }
    }

    fn doubtful_entries(&mut self) {
        let mesh = self.mesh;
        for host in mesh.workloads.iter().filter(|host| host.kind == WorkloadKind::External) {
            for port in &host.ports {
                let Some((entry, why)) = mesh.entry_in_doubt(host, port) else { continue };
                let meta = &entry.meta;
                let name =
                    ObjectName::of_setting("ServiceEntry", Some((&meta.namespace, &meta.name)));
                let found = Unsupported {
                    traffic: Traffic {
                        inbound: true,
                        ports: vec![port.service_port],
                        ..Traffic::default()
                    },
                    condition: Condition::DialledThroughZtunnel,
                    ..Unsupported::new(name, &meta.span, Cause::Ambient(why.into()))
                };
                self.add_for(found, OtherCallers::None, [host.id]);
            }
        }
    }

    /// See `getPodLevelTrafficOverrides` in istio/cni/pkg/nodeagent.
    fn uncaptured_traffic(&mut self, pod: &Workload) {
        let is_set = |name: &str, value: &str| {
            pod.kind == WorkloadKind::Ambient
                && pod.annotations.get(name).is_some_and(|own| own.eq_ignore_ascii_case(value))
        };
        if is_set("ambient.istio.io/bypass-inbound-capture", "true") {
            self.add_for(
                inbound(Condition::Plaintext, of_pod(pod, "lets plaintext go around ztunnel")),
                OtherCallers::None,
                [pod.id],
            );
        }
        if is_set("ambient.istio.io/dns-capture", "false") {
            let found = Unsupported {
                traffic: Traffic { outbound: true, ..Traffic::default() },
                condition: Condition::NeedsCapturedDns,
                ..of_pod(pod, "does not ask ztunnel for the address of a ServiceEntry")
            };
            self.add_for(found, OtherCallers::None, [pod.id]);
        }
    }

    fn tunnel_ends(&mut self, pod: &Workload) {
        let mut constraints = pod
            .policies
            .iter()
            .flat_map(|policy| &policy.rules)
            .flat_map(|rule| rule.constraints());
        let why = match pod.kind {
            WorkloadKind::Sidecar if pod.impostor.is_some() || pod.filters.is_some() => {
                "has an `impostor` or `filters`, and gets a tunnel"
            }
            WorkloadKind::Waypoint
                if constraints
                    .any(|constraint| constraint.attribute == Attribute::DestinationIp) =>
            {
                "has a rule on `destination.ip`, which at a waypoint is the cluster's address for a Service"
            }
            WorkloadKind::Ambient
                if pod
                    .labels
                    .get("security.istio.io/tlsMode")
                    .is_some_and(|mode| mode == "istio") =>
            {
                "is ambient, and is labelled as having a sidecar"
            }
            _ => return,
        };
        self.add_for(inbound(Condition::Tunnelled, of_pod(pod, why)), OtherCallers::None, [pod.id]);
    }

    /// A waypoint takes these by `targetRefs` alone. One for a service is taken to reach all of it.
    fn waypoint_extension(&mut self, object: &Object) {
        let spec = match (object.group(), &*object.kind) {
            ("networking.istio.io", "EnvoyFilter")
            | ("extensions.istio.io", "WasmPlugin" | "TrafficExtension") => &object.json()["spec"],
            _ => return,
        };
        let (mesh, namespace) = (self.mesh, &object.meta().namespace);
        let serving = |target: &Value| -> Vec<WorkloadId> {
            let (kind, name) = (
                target["kind"].as_str().unwrap_or_default(),
                target["name"].as_str().unwrap_or_default(),
            );
            let entries = mesh
                .service_entries
                .iter()
                .filter(|entry| kind == "ServiceEntry" && entry.meta.name == name);
            let service =
                (kind == "Service").then(|| format!("{name}.{namespace}.svc.cluster.local"));
            let hosts: Vec<_> =
                entries.flat_map(|entry| entry.hosts.clone()).chain(service).collect();
            let of_services = hosts
                .iter()
                .flat_map(|host| mesh.registry.named(host))
                .filter_map(|service| mesh.waypoint_of(service));
            let is_named = |pod: &&Workload| match kind {
                "Gateway" => {
                    pod.namespace == *namespace
                        && pod.labels.get(GATEWAY_NAME_LABEL).is_some_and(|own| own == name)
                }
                _ => {
                    kind == "GatewayClass"
                        && name == WAYPOINT_CLASS
                        && *namespace == mesh.config.root_namespace
                }
            };
            mesh.workloads
                .iter()
                .filter(|pod| is_waypoint(pod))
                .filter(is_named)
                .chain(of_services)
                .map(|pod| pod.id)
                .collect()
        };
        let targets = items(&spec["targetRefs"])
            .chain(items(&spec["target_refs"]))
            .chain(spec.get("targetRef"));
        let reached: HashSet<_> = targets.flat_map(serving).collect();
        let is_runnable =
            spec.get("configPatches").is_some_and(|patches| items(patches).all(is_runnable_patch));
        let cause = if is_runnable { Cause::Patch } else { Cause::Extension };
        self.add_for(Unsupported::of(object, cause), OtherCallers::None, reached);
    }

    /// An istiod that lacks the ambient profile.
    fn sidecar_install(&mut self, object: &Object) {
        let Typed::PodOwner(owner) = &object.typed else { return };
        if !owner.pod.containers.iter().any(|name| name == "discovery")
            || owner.meta.labels.get("app").is_none_or(|app| app != "istiod")
        {
            return;
        }
        let spec = &object.json()["spec"];
        let containers =
            items(&spec["template"]["spec"]["containers"]).chain(items(&spec["containers"]));
        let mut variables = containers.flat_map(|container| items(&container["env"]));
        if !variables.any(|variable| {
            variable["name"] == "PILOT_ENABLE_AMBIENT" && variable["value"] != "false"
        }) {
            let found = Unsupported::of(
                object,
                Cause::Ambient(
                    "lacks PILOT_ENABLE_AMBIENT, though the input has ambient labels".into(),
                ),
            );
            self.add_for_revision(
                object,
                Unsupported { condition: Condition::Tunnelled, ..found },
                |pod| pod.is_meshed(),
            );
        }
    }

    /// istiod takes `selector: {}` for no selector in some steps of its conversion, and not in others.
    fn empty_peer_selector(&mut self, object: &Object) {
        let Typed::PeerAuthentication(policy) = &object.typed else { return };
        if policy.selector.is_empty() && object.json()["spec"]["selector"].is_object() {
            let found = Unsupported::of(
                object,
                Cause::Ambient(
                    "has an empty selector, which reaches only some ambient pods".into(),
                ),
            );
            let (namespace, root) = (&policy.meta.namespace, &self.mesh.config.root_namespace);
            let has_port_modes = |pod: &Workload| {
                self.mesh.attachments.peer_authentications(pod)[2]
                    .iter()
                    .any(|own| !own.ports.is_empty())
            };
            let reached = self.mesh.workloads.iter().filter(|pod| {
                pod.kind == WorkloadKind::Ambient
                    && (namespace == root || pod.namespace == *namespace && has_port_modes(pod))
            });
            let reached = Vec::from_iter(reached.map(|pod| pod.id));
            self.add_for(inbound(Condition::Plaintext, found), OtherCallers::None, reached);
        }
    }
}
