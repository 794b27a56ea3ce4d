//! A random mesh: its settings, its workloads and how they dial one another.

use serde_json::{Map, Value, json};

use super::names::{ACCOUNTS, DOMAINS, NAMESPACES, V4};
use super::raw_case::object;
use super::rng::Rng;

/// Service port, target port, protocol and a gateway's TLS mode.
pub(super) type Port = (u16, u16, &'static str, Option<&'static str>);

const SIDECAR_PORTS: &[Port] = &[
    (8080, 8080, "http", None),
    (80, 8081, "http", None),
    (8082, 8082, "http2", None),
    (9090, 9090, "grpc", None),
    (7000, 7000, "auto", None),
    (9432, 5432, "tcp", None),
    (443, 8443, "https", None),
];
const GATEWAY_PORTS: &[Port] = &[
    (80, 8080, "http", None),
    (443, 8443, "https", Some("SIMPLE")),
    (444, 8444, "https", Some("MUTUAL")),
    (445, 8445, "https", Some("ISTIO_MUTUAL")),
    (446, 8446, "tls", Some("PASSTHROUGH")),
    (447, 8447, "tls", Some("ISTIO_MUTUAL")),
    (448, 8448, "tls", Some("SIMPLE")),
    (9000, 9000, "tcp", None),
];
const EXTERNAL_PORTS: &[Port] = &[(80, 80, "http", None), (443, 443, "tls", None)];
const MTLS_MODES: &[&str] = &["STRICT", "PERMISSIVE", "PERMISSIVE", "DISABLE", "UNSET"];
pub(super) const EXTERNAL: &str = "api.vendor.test";

/// A workload, as far as requests and policies need to know it.
pub(super) struct RandomWorkload {
    pub name: &'static str,
    pub kind: &'static str,
    pub namespace: &'static str,
    pub account: &'static str,
    pub ip: Option<&'static str>,
    pub ports: Vec<Port>,
}

impl RandomWorkload {
    pub fn service(&self) -> String {
        match self.kind {
            "external" => self.name.into(),
            _ => format!("{}.{}.svc.cluster.local", self.name, self.namespace),
        }
    }
}

/// The mesh of one case.
pub(super) struct RandomMesh {
    pub domain: &'static str,
    /// The first is a sidecar.
    pub workloads: Vec<RandomWorkload>,
    /// Whether callers have IPv6 addresses, in which case no workload states one of its own.
    pub ipv6: bool,
}

impl RandomMesh {
    pub fn new(rng: &mut Rng) -> Self {
        let ipv6 = rng.chance(12);
        let candidates = [
            ("orders", "sidecar", 100, SIDECAR_PORTS),
            ("cart", "sidecar", 30, SIDECAR_PORTS),
            ("edge", "gateway", 30, GATEWAY_PORTS),
            ("legacy", "unmeshed", 5, SIDECAR_PORTS),
            (EXTERNAL, "external", 12, EXTERNAL_PORTS),
        ];
        let mut workloads = Vec::new();
        for (name, kind, percent, ports) in candidates {
            if rng.chance(percent) {
                let mut ports = rng.several((1, 3), |rng| rng.pick(ports));
                ports.sort();
                ports.dedup();
                let ip = (!ipv6 && rng.chance(40)).then(|| rng.pick(V4));
                let (namespace, account) = (rng.pick(NAMESPACES), rng.pick(ACCOUNTS));
                workloads.push(RandomWorkload { name, kind, namespace, account, ip, ports });
            }
        }
        Self {
            domain: if rng.chance(75) { DOMAINS[0] } else { rng.pick(DOMAINS) },
            workloads,
            ipv6,
        }
    }

    pub fn gateway(&self) -> Option<&RandomWorkload> {
        self.workloads.iter().find(|workload| workload.kind == "gateway")
    }

    /// The case's `mesh`.
    pub fn settings(&self, rng: &mut Rng) -> Value {
        let modes = ["NONE", "BASE", "BASE", "MERGE_SLASHES", "DECODE_AND_MERGE_SLASHES"];
        let mut mesh = json!({
            "trustDomain": self.domain,
            "pathNormalization": {"normalization": rng.pick(&modes)},
            "extensionProviders": [
                {"name": "by-http", "envoyExtAuthzHttp": provider(rng)},
                {"name": "by-grpc", "envoyExtAuthzGrpc": provider(rng)},
            ],
        });
        if rng.chance(35) {
            mesh["trustDomainAliases"] = json!(rng.several((1, 2), |rng| rng.pick(DOMAINS)));
        }
        if rng.chance(25) {
            mesh["caCertificates"] = json!([{"trustDomains": DOMAINS}]);
        }
        if rng.chance(8) {
            mesh["outboundTrafficPolicy"] = json!({"mode": "REGISTRY_ONLY"});
        }
        mesh
    }

    /// The case's `workloads`.
    pub fn workloads_json(&self, rng: &mut Rng) -> Map<String, Value> {
        self.workloads
            .iter()
            .map(|workload| (workload.name.into(), workload_json(workload, rng)))
            .collect()
    }

    /// PeerAuthentications, DestinationRules, ServiceEntries and Sidecars.
    pub fn objects(&self, rng: &mut Rng) -> Vec<Value> {
        let mut objects = Vec::new();
        for (index, workload) in self.workloads.iter().enumerate() {
            let name = format!("n{index}");
            if workload.kind == "sidecar" && rng.chance(35) {
                objects.push(peer_authentication(workload, &name, rng));
            }
            if workload.kind == "external" && rng.chance(60) {
                let ports = workload.ports.iter().map(
                    |port| json!({"number": port.0, "name": port.2, "protocol": port.2.to_uppercase()}),
                );
                let entry_hosts = [rng.pick(&[EXTERNAL, "*.vendor.test"])];
                let spec = json!({"hosts": entry_hosts, "ports": ports.collect::<Vec<_>>()});
                objects.push(object("ServiceEntry", "istio-system", &name, spec));
            }
            let mut settings = Vec::new();
            for port in &workload.ports {
                let mode = match port.3 {
                    Some("ISTIO_MUTUAL") if rng.chance(90) => "ISTIO_MUTUAL",
                    _ if rng.chance(5) => {
                        rng.pick(&["DISABLE", "ISTIO_MUTUAL", "SIMPLE", "MUTUAL"])
                    }
                    _ => continue,
                };
                settings.push(json!({"port": {"number": port.0}, "tls": {"mode": mode}}));
            }
            if !settings.is_empty() {
                let spec = json!({"host": workload.service(), "trafficPolicy": {"portLevelSettings": settings}});
                objects.push(object("DestinationRule", "istio-system", &name, spec));
            }
        }
        if rng.chance(4) {
            let spec = json!({"egress": [{"hosts": ["./*", "istio-system/*"]}]});
            objects.push(object("Sidecar", rng.pick(NAMESPACES), "scope", spec));
        }
        objects
    }
}

fn provider(rng: &mut Rng) -> Value {
    let mut provider = json!({"service": "authz.test", "port": 9000, "failOpen": rng.chance(30)});
    if rng.chance(30) {
        provider["statusOnError"] = rng.pick(&["503", "401", "429", "499"]).into();
    }
    provider
}

fn workload_json(workload: &RandomWorkload, rng: &mut Rng) -> Value {
    let port = |&(number, target, protocol, tls): &Port| {
        (number.to_string(), json!({"protocol": protocol, "targetPort": target, "tls": tls}))
    };
    let ports: Map<_, _> = workload.ports.iter().map(port).collect();
    let mut json = json!({"kind": workload.kind, "ip": workload.ip, "ports": ports});
    if rng.chance(8) {
        json["status"] = rng.pick(&[403, 404, 503, 204]).into();
    }
    if workload.kind == "external" {
        return json;
    }
    json["namespace"] = workload.namespace.into();
    json["serviceAccount"] = workload.account.into();
    if workload.kind == "gateway" {
        json["numTrustedProxies"] = rng.pick(&[0, 0, 1, 2]).into();
    }
    if workload.kind != "unmeshed" && rng.chance(6) {
        let chains: [&[&str]; 4] = [
            &["ALLOW", "DENY"],
            &["DENY"],
            &["ALLOW", "AUDIT", "DENY"],
            &["DENY", "CUSTOM", "ALLOW"],
        ];
        json["chain"] = json!(rng.pick(&chains));
    }
    if workload.kind != "unmeshed" && rng.chance(2) {
        json["impostor"] = "shop/intruder".into();
    }
    json
}

fn peer_authentication(workload: &RandomWorkload, name: &str, rng: &mut Rng) -> Value {
    let mut spec = json!({"mtls": {"mode": rng.pick(MTLS_MODES)}});
    let mut namespace = rng.pick(&[workload.namespace, "istio-system"]);
    if rng.chance(50) {
        namespace = workload.namespace;
        spec["selector"] = json!({"matchLabels": {"app": workload.name}});
        if rng.chance(50) {
            let port = rng.one(&workload.ports).1.to_string();
            spec["portLevelMtls"] = json!({port: {"mode": rng.pick(MTLS_MODES)}});
        }
    }
    object("PeerAuthentication", namespace, name, spec)
}
