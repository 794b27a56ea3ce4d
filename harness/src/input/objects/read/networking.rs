//! DestinationRule, ServiceEntry, Sidecar, and both kinds of Gateway.

use std::collections::BTreeMap;

use super::meta::{annotations, labels, owned};
use crate::input::objects::{
    ClientTls, ClientTlsMode, DestinationRule, EgressListener, EntryEndpoint, EntryPort, Gateway,
    GatewayServer, KubernetesGateway, KubernetesListener, ObjectMeta, OutboundTrafficPolicy,
    PortProtocol, RouteNamespaces, ServerTls, ServiceEntry, Sidecar, Subset, network,
};
use crate::input::yaml::Cursor;

const TRAFFIC_POLICY: &[&str] = &[
    "tls",
    "portLevelSettings",
    "loadBalancer",
    "connectionPool",
    "outlierDetection",
    "tunnel",
    "proxyProtocol",
    "retryBudget",
];

pub(super) fn destination_rule(meta: ObjectMeta, spec: Cursor) -> DestinationRule {
    spec.only(&["host", "trafficPolicy", "subsets", "exportTo", "workloadSelector"]);
    let policy = spec.get("trafficPolicy").only(TRAFFIC_POLICY);

    let selector = spec.get("workloadSelector").present();
    let passthrough = policy.get("portLevelSettings").list().chain([policy]).filter(passes_through);
    DestinationRule {
        meta,
        host: owned(spec.get("host").required()).unwrap_or_default(),
        export_to: spec.get("exportTo").texts(),
        workload_selector: selector
            .map(|selector| labels(selector.only(&["matchLabels"]).get("matchLabels"))),
        has_policy: policy.is_present(),
        subsets: spec.get("subsets").list().map(subset).collect(),
        tls: client_tls(policy.get("tls")),
        ports: tls_by_port(policy),
        passthrough: passthrough
            .map(|settings| settings.get("port").get("number").port())
            .collect(),
    }
}

fn subset(item: Cursor) -> Subset {
    let policy =
        item.only(&["name", "labels", "trafficPolicy"]).get("trafficPolicy").only(TRAFFIC_POLICY);
    Subset {
        name: owned(item.get("name").required()).unwrap_or_default(),
        labels: labels(item.get("labels")),
        tls: client_tls(policy.get("tls")),
        ports: tls_by_port(policy),
        changes_the_way: passes_through(&policy)
            || policy.get("tunnel").or(policy.get("proxyProtocol")).is_present(),
    }
}

/// Of two settings for one port Istio takes the first.
fn tls_by_port(policy: Cursor) -> BTreeMap<u16, Option<ClientTls>> {
    let level = |setting: Cursor| {
        Some((setting.get("port").get("number").port()?, client_tls(setting.get("tls"))))
    };
    let levels: Vec<_> = policy.get("portLevelSettings").list().filter_map(level).collect();
    levels.into_iter().rev().collect()
}

fn passes_through(settings: &Cursor) -> bool {
    settings.get("loadBalancer").get("simple").as_text() == Some("PASSTHROUGH")
}

fn client_tls(tls: Cursor) -> Option<ClientTls> {
    tls.present()?.spelt(&["mode", "sni", "subjectAltNames"]);
    Some(ClientTls {
        mode: tls.get("mode").keyword().unwrap_or(ClientTlsMode::Disable),
        sni: owned(tls.get("sni")),
        names_secret: owned(tls.get("credentialName"))
            .is_some_and(|name| !name.is_empty() && !name.starts_with("configmap://")),
        subject_alt_names: tls.get("subjectAltNames").texts(),
    })
}

pub(super) fn service_entry(meta: ObjectMeta, spec: Cursor) -> ServiceEntry {
    spec.only(&[
        "hosts",
        "ports",
        "exportTo",
        "subjectAltNames",
        "addresses",
        "resolution",
        "location",
        "endpoints",
        "workloadSelector",
    ]);
    ServiceEntry {
        meta,
        hosts: spec.get("hosts").required().texts(),
        export_to: spec.get("exportTo").texts(),
        ports: spec.get("ports").list().filter_map(entry_port).collect(),
        subject_alt_names: spec.get("subjectAltNames").texts(),
        addresses: spec
            .get("addresses")
            .texts()
            .iter()
            .filter_map(|address| network(address))
            .collect(),
        resolution: spec.get("resolution").rendered().unwrap_or("NONE").into(),
        selector: spec
            .get("workloadSelector")
            .present()
            .map(|selector| labels(selector.get("labels"))),
        is_internal: spec.get("location").rendered() == Some("MESH_INTERNAL"),
        endpoints: spec.get("endpoints").list().map(entry_endpoint).collect(),
    }
}

fn entry_endpoint(endpoint: Cursor) -> EntryEndpoint {
    let labels = labels(endpoint.get("labels"));
    let mode = labels.get("security.istio.io/tlsMode");
    let ports = endpoint.get("ports").entries();
    EntryEndpoint {
        address: owned(endpoint.get("address")).unwrap_or_default(),
        ports: ports.filter_map(|port| Some((port.name.to_owned(), port.port()?))).collect(),
        has_proxy: mode.map_or(endpoint.get("serviceAccount").is_present(), |mode| mode == "istio"),
        labels,
    }
}

/// Nothing for a UDP port, which no proxy sees.
fn entry_port(port: Cursor) -> Option<EntryPort> {
    port.only(&["number", "protocol", "name", "targetPort"]);
    let protocol = port.get("protocol").rendered().unwrap_or_default();
    if protocol.eq_ignore_ascii_case("udp") {
        return None;
    }
    Some(EntryPort {
        name: port.get("name").rendered().unwrap_or_default().into(),
        is_database: ["mysql", "mongo"].iter().any(|name| protocol.eq_ignore_ascii_case(name)),
        number: port.get("number").required().unquoted().port()?,
        protocol: PortProtocol::from_name(protocol).unwrap_or(PortProtocol::Auto),
        target: port.get("targetPort").number(0..=u16::MAX).filter(|target| *target != 0),
    })
}

pub(super) fn sidecar(meta: ObjectMeta, spec: Cursor) -> Sidecar {
    spec.only(&[
        "workloadSelector",
        "ingress",
        "egress",
        "outboundTrafficPolicy",
        "inboundConnectionPool",
    ]);
    let selector = spec.get("workloadSelector").present();
    let egress = |listener: Cursor| EgressListener {
        port: listener.get("port").get("number").number(0..=u16::MAX).filter(|number| *number != 0),
        protocol: (listener.get("port").get("protocol").rendered())
            .and_then(PortProtocol::from_name)
            .unwrap_or(PortProtocol::Auto),
        hosts: listener
            .spelt(&["hosts", "port"])
            .get("hosts")
            .list()
            .filter_map(egress_host)
            .collect(),
    };
    Sidecar {
        meta,
        selector: selector.map(|selector| labels(selector.only(&["labels"]).get("labels"))),
        ingress: spec
            .get("ingress")
            .list()
            .filter_map(|listener| entry_port(listener.get("port")))
            .collect(),
        egress: spec.get("egress").list().map(egress).collect(),
        outbound: outbound_mode(spec.get("outboundTrafficPolicy")),
    }
}

fn egress_host(host: Cursor) -> Option<String> {
    let text = owned(host)?;
    if !text.contains('/') {
        host.report_with("an egress host must be `NAMESPACE/HOST`", "write `./` or `*/` before it");
    }
    Some(text)
}

/// A policy that names no mode has protobuf's zero value, which is `REGISTRY_ONLY`.
pub(super) fn outbound_mode(policy: Cursor) -> Option<OutboundTrafficPolicy> {
    Some(
        policy
            .present()?
            .spelt(&["mode"])
            .get("mode")
            .keyword()
            .unwrap_or(OutboundTrafficPolicy::RegistryOnly),
    )
}

pub(super) fn gateway(meta: ObjectMeta, spec: Cursor) -> Gateway {
    spec.only(&["selector", "servers"]);
    Gateway {
        meta,
        selector: labels(spec.get("selector")),
        servers: spec.get("servers").list().filter_map(server).collect(),
    }
}

fn server(server: Cursor) -> Option<GatewayServer> {
    server.only(&["port", "hosts", "tls", "name", "bind", "defaultEndpoint"]);
    let port = entry_port(server.get("port"))?;
    let tls = server.get("tls").spelt(&["mode", "httpsRedirect", "subjectAltNames"]);
    let auto_passthrough = tls.get("mode").as_text() == Some("AUTO_PASSTHROUGH");
    let mode = tls.get("mode").word_or(&["AUTO_PASSTHROUGH"]).unwrap_or(ServerTls::Passthrough);
    Some(GatewayServer {
        name: owned(server.get("name")),
        port: port.number,
        protocol: port.protocol,
        hosts: server.get("hosts").texts(),
        tls: (tls.is_present() && !auto_passthrough).then_some(mode),
        auto_passthrough,
        has_insecure_fallback: false,
        skips_verification: tls.get("insecureSkipVerify").boolean().unwrap_or(false),
        https_redirect: tls.get("httpsRedirect").boolean().unwrap_or(false),
        subject_alt_names: tls.get("subjectAltNames").texts(),
    })
}

pub(super) fn api_gateway(meta: ObjectMeta, spec: Cursor) -> KubernetesGateway {
    let infrastructure = spec.spelt(&["gatewayClassName", "listeners"]).get("infrastructure");
    let frontend = spec.get("tls").get("frontend");
    let named = spec
        .get("addresses")
        .list()
        .filter(|address| address.get("type").rendered() == Some("Hostname"));
    let full = |host: String| {
        if host.contains('.') {
            host
        } else {
            format!("{host}.{}.svc.cluster.local", meta.namespace)
        }
    };
    KubernetesGateway {
        services: named.filter_map(|address| owned(address.get("value"))).map(full).collect(),
        meta,
        class: owned(spec.get("gatewayClassName")).unwrap_or_default(),
        infrastructure_labels: infrastructure.get("labels").present().map(labels),
        infrastructure_annotations: infrastructure.get("annotations").present().map(annotations),
        listeners: spec
            .get("listeners")
            .list()
            .filter_map(|item| listener(item, frontend))
            .collect(),
    }
}

fn listener(listener: Cursor, frontend: Cursor) -> Option<KubernetesListener> {
    let port = listener.get("port").required().port()?;
    let protocol = listener.get("protocol").rendered().and_then(PortProtocol::from_name);
    let tls = listener.get("tls");
    let for_port =
        frontend.get("perPort").list().find(|setting| setting.get("port").port() == Some(port));
    let validation =
        for_port.map_or(frontend.get("default"), |setting| setting.get("tls")).get("validation");
    // See `buildTLS` in istio/pilot/pkg/config/kube/gateway/conversion.go.
    let verifies_clients = validation.get("caCertificateRefs").list().len() > 0;
    let option = tls.get("options").get("gateway.istio.io/tls-terminate-mode").rendered();
    let mode = match (tls.get("mode").rendered(), option) {
        (Some("Passthrough"), _) => ServerTls::Passthrough,
        (_, Some("ISTIO_MUTUAL")) => ServerTls::IstioMutual,
        (_, Some("MUTUAL")) => ServerTls::Mutual,
        (_, Some("OPTIONAL_MUTUAL")) => ServerTls::OptionalMutual,
        (_, Some("ISTIO_SIMPLE")) => ServerTls::Simple,
        _ if verifies_clients => ServerTls::Mutual,
        _ => ServerTls::Simple,
    };
    let allowed = listener.get("allowedRoutes").only(&["namespaces", "kinds"]);
    let kinds = allowed.get("kinds").list().filter_map(|kind| owned(kind.get("kind")));
    Some(KubernetesListener {
        name: owned(listener.get("name")).unwrap_or_default(),
        route_namespaces: route_namespaces(allowed.get("namespaces")),
        route_kinds: kinds.collect(),
        hostname: owned(listener.get("hostname")),
        port,
        protocol,
        tls: protocol.is_some_and(PortProtocol::is_tls).then_some(mode),
        has_insecure_fallback: mode == ServerTls::Mutual
            && option != Some("MUTUAL")
            && validation.get("mode").rendered() == Some("AllowInsecureFallback"),
    })
}

fn route_namespaces(item: Cursor) -> RouteNamespaces {
    let from = item.only(&["from", "selector"]).get("from");
    match (from.rendered(), item.get("selector").present()) {
        (Some("Selector"), Some(selector)) => {
            let json = selector.only(&["matchLabels", "matchExpressions"]).kubectl_json();
            RouteNamespaces::Selected(serde_json::from_str(&json).unwrap_or_default())
        }
        (Some("All" | "Selector"), _) => RouteNamespaces::All,
        (None | Some("Same"), _) => RouteNamespaces::Same,
        (Some(_), _) => {
            from.not_one_of(&["Same", "All", "Selector"]);
            RouteNamespaces::Same
        }
    }
}
