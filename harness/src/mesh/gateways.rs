//! What a gateway serves, from Istio's Gateways and from those of the Gateway API.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::ambient::WAYPOINT_CLASS;
use super::builder::WorkloadBuilder;
use super::notes::Notes;
use super::routes::listener_name;
use super::selectors::{SelectorIndex, oldest_first};
use super::{
    GATEWAY_NAME_LABEL, Port, Server, ServerBinding, Workload, WorkloadKind, injection, pod_labels,
    proxy_settings,
};
use crate::input::load::Input;
use crate::input::objects::{
    GatewayServer, KubernetesGateway, KubernetesListener, PortProtocol, ServerTls,
};
use crate::model::{Assumption, Omission};

fn has_istio_class(gateway: &KubernetesGateway) -> bool {
    matches!(gateway.class.as_str(), "istio" | WAYPOINT_CLASS)
}

/// The namespace and name of the Gateway-API Gateway that a workload belongs to.
fn parent(workload: &Workload) -> Option<(&str, &str)> {
    Some((&workload.namespace, workload.labels.get(GATEWAY_NAME_LABEL)?))
}

/// Adds the Deployment that istiod would create for each Gateway-API Gateway that has none.
pub(super) fn assume_deployments(
    builders: &mut Vec<WorkloadBuilder>,
    input: &Input,
    notes: &mut Notes,
) {
    let deployed: HashSet<_> =
        builders.iter().filter_map(|builder| parent(&builder.workload)).collect();
    let mut taken: HashSet<_> =
        builders.iter().map(|builder| builder.workload.full_name()).collect();
    let mut assumed = Vec::new();
    for gateway in oldest_first(&input.api_gateways, |gateway| &gateway.meta) {
        let meta = &gateway.meta;
        if !has_istio_class(&gateway) {
            notes.add(Omission::OtherGatewayClass, format!("{} ({})", meta.id, gateway.class));
            continue;
        }
        if !gateway.services.is_empty()
            || deployed.contains(&(meta.namespace.as_str(), meta.name.as_str()))
        {
            continue;
        }
        let is_waypoint = gateway.class == WAYPOINT_CLASS;
        let usual = if is_waypoint { meta.name.clone() } else { format!("{}-istio", meta.name) };
        let setting = |key| meta.annotations.get(key).unwrap_or(&usual).as_str();
        let mut builder = WorkloadBuilder::new(
            &input.config,
            &meta.namespace,
            setting("gateway.istio.io/name-override"),
            &meta.span,
        );
        let workload = &mut builder.workload;
        if !taken.insert(workload.full_name()) {
            notes.add(Omission::UnservedGateway, &meta.id);
            continue;
        }
        // The Gateway's own labels and annotations reach its pods unless `infrastructure` has that
        // key. See `extractInfrastructureMetadata` in
        // istio/pilot/pkg/config/kube/gatewaycommon/deploymentcontroller.go.
        let labels = gateway.infrastructure_labels.as_ref().unwrap_or(&meta.labels);
        let annotations = gateway.infrastructure_annotations.as_ref().unwrap_or(&meta.annotations);
        workload.labels =
            pod_labels::of_deployed_gateway(&workload.name, &meta.name, &gateway.class, labels);
        workload.identity.account = setting("gateway.istio.io/service-account").into();
        (workload.kind, workload.kind_reason) =
            (WorkloadKind::Gateway, "assumed: istiod deploys it for a Gateway");
        proxy_settings::annotate(workload, annotations);
        if is_waypoint {
            workload.kind = WorkloadKind::Waypoint;
            let labels = [
                (injection::MANAGED, injection::MESH_CONTROLLER),
                ("istio.io/dataplane-mode", "none"),
            ];
            workload.labels.extend(labels.map(|(key, value)| (key.into(), value.into())));
        } else {
            notes.add_for(workload, Assumption::DeployedGateway, workload.full_name());
        }
        assumed.push(builder);
    }
    builders.extend(assumed);
}

/// Gives each port of each gateway its servers.
pub(super) fn add_servers(builders: &mut [WorkloadBuilder], input: &Input, notes: &mut Notes) {
    let classic = oldest_first(&input.gateways, |gateway| &gateway.meta);
    let selectors =
        SelectorIndex::new(classic.iter().map(|gateway| ("", gateway.selector.clone(), gateway)));
    let by_name: HashMap<_, _> =
        (input.api_gateways.iter().filter(|gateway| has_istio_class(gateway)))
            .map(|gateway| ((gateway.meta.namespace.as_str(), gateway.meta.name.as_str()), gateway))
            .collect();

    let mut unmanaged = oldest_first(&input.api_gateways, |gateway| &gateway.meta);
    unmanaged.retain(|gateway| has_istio_class(gateway) && !gateway.services.is_empty());
    let mut used = HashSet::new();
    for builder in
        builders.iter_mut().filter(|builder| builder.workload.kind == WorkloadKind::Gateway)
    {
        let workload = &mut builder.workload;
        let mut servers = Vec::new();
        for gateway in selectors.matching("", &workload.labels) {
            used.insert(&gateway.meta.id);
            servers.extend(
                gateway.servers.iter().map(|server| (gateway.meta.id.to_string(), server.clone())),
            );
            if gateway.servers.iter().any(|server| server.auto_passthrough) {
                workload.auto_passthrough.push(gateway.meta.id.clone());
            }
        }
        let mut unserved = Vec::new();
        let own = parent(workload).and_then(|key| by_name.get(&key).copied());
        let is_named = |host: &String| {
            workload.serves(host) || builder.is_declared && **host == *workload.own_host()
        };
        let naming = unmanaged.iter().filter(|gateway| {
            gateway.meta.namespace == workload.namespace
                && gateway.services.iter().any(is_named)
                && own.is_none_or(|own| own.meta.id != gateway.meta.id)
        });
        for gateway in own.into_iter().chain(naming) {
            // Not every istiod serves a TCP listener. See `listenerProtocolToIstio` in
            // istio/pilot/pkg/config/kube/gateway/conversion.go.
            let (tcp, others): (Vec<_>, _) = (gateway.listeners.iter())
                .filter_map(|listener| {
                    Some((listener_name(gateway, listener), as_server(listener)?))
                })
                .partition(|(_, server)| server.protocol == PortProtocol::Tcp);
            servers.extend(in_order_of_names(others));
            unserved.extend(tcp);
        }
        if builder.is_declared && servers.is_empty() && unserved.is_empty() {
            let name = workload.gateway_name();
            workload.ports.iter_mut().for_each(|port| serve_any_host(port, &name));
            builder.serves_any_host = true;
        } else {
            bind(workload, &servers, &unserved);
            builder.has_written_servers = true;
        }
    }
    for gateway in classic.iter().filter(|gateway| !used.contains(&gateway.meta.id)) {
        notes.add(Omission::UnservedGateway, &gateway.meta.id);
    }
}

/// A server, after the name by which routes are bound to it.
type WrittenServer = (String, GatewayServer);

/// istiod makes a Gateway of each listener, and sorts those by name. That decides only between two
/// that pass one server name through.
fn in_order_of_names(mut listeners: Vec<WrittenServer>) -> Vec<WrittenServer> {
    let passes = |(_, server): &WrittenServer| server.tls == Some(ServerTls::Passthrough);
    let neighbours = listeners
        .chunk_by_mut(|left, right| passes(left) && passes(right) && left.1.hosts != right.1.hosts);
    neighbours.for_each(|run| run.sort_by(|left, right| left.0.cmp(&right.0)));
    listeners
}

/// A declared gateway that no Gateway selects is taken to serve each port of its Service.
fn serve_any_host(port: &mut Port, gateway: &str) {
    if port.protocol == PortProtocol::Auto {
        port.protocol = PortProtocol::Http;
    }
    port.servers = vec![Server::for_any_host(gateway, port.number, port.protocol, None)];
}

fn as_server(listener: &KubernetesListener) -> Option<GatewayServer> {
    Some(GatewayServer {
        name: None,
        port: listener.port,
        protocol: listener.protocol?,
        hosts: vec![listener.hostname.clone().unwrap_or_else(|| "*".into())],
        tls: listener.tls,
        auto_passthrough: false,
        has_insecure_fallback: listener.has_insecure_fallback,
        skips_verification: false,
        https_redirect: false,
        subject_alt_names: Vec::new(),
    })
}

/// A server's port is a port of the gateway's Service, and the gateway listens on its `targetPort`.
/// If no Service has that port, the gateway listens on the number itself. See `resolvePorts` in
/// istio/pilot/pkg/model/gateway.go.
///
/// `unserved` are the listeners that some releases of istiod reject.
fn bind(workload: &mut Workload, servers: &[WrittenServer], unserved: &[WrittenServer]) {
    let target = |number| workload.port(number).map_or(number, |port| port.target_port);
    let mut listeners = BTreeMap::<u16, Vec<&WrittenServer>>::new();
    for server in servers {
        listeners.entry(target(server.1.port)).or_default().push(server);
    }
    let unserved: BTreeMap<_, _> =
        unserved.iter().rev().map(|server| (target(server.1.port), server)).collect();
    for &target in listeners.keys().chain(unserved.keys()) {
        if workload.ports.iter().all(|port| port.target_port != target) {
            workload.ports.push(workload.own_port(target, PortProtocol::Tcp));
        }
    }
    workload.ports.sort_by_key(|port| port.number);
    for port in &mut workload.ports {
        let servers = listeners.get(&port.target_port).map_or(&[][..], Vec::as_slice);
        if let Some(server) = unserved.get(&port.target_port).filter(|_| servers.is_empty()) {
            port.protocol = PortProtocol::Tcp;
            port.servers = vec![Server { is_alpha: true, ..Server::of(server) }];
        } else {
            port.unsupported = serve(port, servers).err().map(str::to_owned);
        }
    }
}

/// Why a port with such a server is unsupported.
pub(crate) const AUTO_PASSTHROUGH: &str =
    "AUTO_PASSTHROUGH is not modelled, and has no authorization filters";

fn serve(port: &mut Port, written: &[&WrittenServer]) -> Result<(), &'static str> {
    if written.iter().any(|(_, server)| server.auto_passthrough) {
        return Err(AUTO_PASSTHROUGH);
    }
    let (mut names, mut claimed, mut protocols) = (HashSet::new(), HashSet::new(), Vec::new());
    for &server in written {
        let next = Server::of(server);
        // TLS servers can share a port if their hosts differ, and plaintext HTTP servers are
        // merged. In any other conflict istiod keeps the older server. See `mergeGateways` in
        // istio/pilot/pkg/model/gateway.go.
        // Any server with a `tls` block, even one that only redirects, keeps its hosts from a later one.
        let has_tls_block = server.1.tls.is_some();
        let is_taken =
            has_tls_block && next.binding.hosts.iter().any(|host| claimed.contains(host));
        let fits = match port.servers.first() {
            None => {
                port.protocol = server.1.protocol;
                true
            }
            Some(first) if first.tls.is_some() => {
                next.tls.is_some() && !next.hosts.iter().any(|host| names.contains(host))
            }
            Some(first) => next.tls.is_none() && first.reads_http && next.reads_http && !is_taken,
        };
        if fits {
            names.extend(next.hosts.iter().cloned());
            claimed.extend(next.binding.hosts.iter().filter(|_| has_tls_block).cloned());
            protocols.push(server.1.protocol);
            port.servers.push(next);
        }
    }
    // Their chains are made protocol by protocol.
    let first_with = |protocol| protocols.iter().position(|own| own == protocol);
    let mut ranked = Vec::from_iter(protocols.iter().map(first_with).zip(port.servers.drain(..)));
    ranked.sort_by_key(|(rank, _)| *rank);
    port.servers = ranked.into_iter().map(|(_, server)| server).collect();
    if written.is_empty() {
        Err("no Gateway in the input has a server on that port")
    } else {
        Ok(())
    }
}

impl Workload {
    /// That of the Gateway which a gateway has if none in the input selects it.
    pub(super) fn gateway_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

impl Server {
    fn of((gateway, server): &WrittenServer) -> Self {
        let own = gateway.split('/').next().unwrap_or_default();
        let with_namespace = |host: &String| match host.split_once('/').unwrap_or(("*", host)) {
            ("*", name) => (None, name.to_lowercase()),
            (namespace, name) => (
                Some(if namespace == "." { own } else { namespace }.to_owned()),
                name.to_lowercase(),
            ),
        };
        let binding = ServerBinding {
            gateway: gateway.clone(),
            port: server.port,
            // istiod drops every other host beside this one.
            hosts: match server.hosts.iter().any(|host| host == "*/*") {
                true => vec![(None, "*".into())],
                false => server.hosts.iter().map(with_namespace).collect(),
            },
            redirects: server.https_redirect,
        };
        let names: BTreeSet<_> = binding.hosts.iter().map(|(_, name)| name.clone()).collect();
        Self {
            name: server.name.clone(),
            hosts: names.into_iter().collect(),
            subject_alt_names: server.subject_alt_names.clone(),
            has_insecure_fallback: server.has_insecure_fallback,
            skips_verification: server.skips_verification,
            binding,
            ..Self::for_any_host(gateway, server.port, server.protocol, server.tls)
        }
    }

    pub(super) fn for_any_host(
        gateway: &str,
        port: u16,
        protocol: PortProtocol,
        tls: Option<ServerTls>,
    ) -> Self {
        let hosts = vec![(None, "*".into())];
        let binding = ServerBinding { gateway: gateway.into(), port, hosts, redirects: false };
        let tls = match protocol {
            _ if protocol.is_http() => None,
            PortProtocol::Https => tls.or(Some(ServerTls::Simple)),
            PortProtocol::Tls => tls.or(Some(ServerTls::Passthrough)),
            _ => tls,
        };
        let terminates_https =
            protocol == PortProtocol::Https && tls != Some(ServerTls::Passthrough);
        let reads_http = protocol.is_http() || terminates_https;
        Self {
            name: None,
            hosts: vec!["*".into()],
            reads_http,
            tls,
            subject_alt_names: Vec::new(),
            has_insecure_fallback: false,
            skips_verification: false,
            is_alpha: false,
            has_twin: false,
            binding,
            routes: None,
        }
    }
}
