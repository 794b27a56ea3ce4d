//! A random mesh: its settings, its workloads and how they dial one another.

use serde_json::{Map, Value, json};

use super::dice::Dice;
use super::draft::object;
use super::words::{ACCOUNTS, DOMAINS, NAMESPACES, V4};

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
pub(super) struct Host {
    pub name: &'static str,
    pub kind: &'static str,
    pub namespace: &'static str,
    pub account: &'static str,
    pub ip: Option<&'static str>,
    pub ports: Vec<Port>,
}

impl Host {
    pub fn service(&self) -> String {
        match self.kind {
            "external" => self.name.into(),
            _ => format!("{}.{}.svc.cluster.local", self.name, self.namespace),
        }
    }
}

/// The mesh of one case.
pub(super) struct World {
    pub domain: &'static str,
    /// The first is a sidecar.
    pub hosts: Vec<Host>,
    /// Whether callers have IPv6 addresses, in which case no workload states one of its own.
    pub ipv6: bool,
}

impl World {
    pub fn new(dice: &mut Dice) -> Self {
        let ipv6 = dice.chance(12);
        let cast = [
            ("orders", "sidecar", 100, SIDECAR_PORTS),
            ("cart", "sidecar", 30, SIDECAR_PORTS),
            ("edge", "gateway", 30, GATEWAY_PORTS),
            ("legacy", "unmeshed", 5, SIDECAR_PORTS),
            (EXTERNAL, "external", 12, EXTERNAL_PORTS),
        ];
        let mut hosts = Vec::new();
        for (name, kind, percent, ports) in cast {
            if dice.chance(percent) {
                let mut ports = dice.several((1, 3), |dice| dice.pick(ports));
                ports.sort();
                ports.dedup();
                let ip = (!ipv6 && dice.chance(40)).then(|| dice.pick(V4));
                let (namespace, account) = (dice.pick(NAMESPACES), dice.pick(ACCOUNTS));
                hosts.push(Host { name, kind, namespace, account, ip, ports });
            }
        }
        Self { domain: if dice.chance(75) { DOMAINS[0] } else { dice.pick(DOMAINS) }, hosts, ipv6 }
    }

    pub fn gateway(&self) -> Option<&Host> {
        self.hosts.iter().find(|host| host.kind == "gateway")
    }

    /// The case's `mesh`.
    pub fn settings(&self, dice: &mut Dice) -> Value {
        let modes = ["NONE", "BASE", "BASE", "MERGE_SLASHES", "DECODE_AND_MERGE_SLASHES"];
        let mut mesh = json!({
            "trustDomain": self.domain,
            "pathNormalization": {"normalization": dice.pick(&modes)},
            "extensionProviders": [
                {"name": "by-http", "envoyExtAuthzHttp": provider(dice)},
                {"name": "by-grpc", "envoyExtAuthzGrpc": provider(dice)},
            ],
        });
        if dice.chance(35) {
            mesh["trustDomainAliases"] = json!(dice.several((1, 2), |dice| dice.pick(DOMAINS)));
        }
        if dice.chance(25) {
            mesh["caCertificates"] = json!([{"trustDomains": DOMAINS}]);
        }
        if dice.chance(8) {
            mesh["outboundTrafficPolicy"] = json!({"mode": "REGISTRY_ONLY"});
        }
        mesh
    }

    /// The case's `workloads`.
    pub fn workloads(&self, dice: &mut Dice) -> Map<String, Value> {
        self.hosts.iter().map(|host| (host.name.into(), workload(host, dice))).collect()
    }

    /// PeerAuthentications, DestinationRules, ServiceEntries and Sidecars.
    pub fn objects(&self, dice: &mut Dice) -> Vec<Value> {
        let mut objects = Vec::new();
        for (index, host) in self.hosts.iter().enumerate() {
            let name = format!("n{index}");
            if host.kind == "sidecar" && dice.chance(35) {
                objects.push(peer_authentication(host, &name, dice));
            }
            if host.kind == "external" && dice.chance(60) {
                let ports = host.ports.iter().map(
                    |port| json!({"number": port.0, "name": port.2, "protocol": port.2.to_uppercase()}),
                );
                let hosts = [dice.pick(&[EXTERNAL, "*.vendor.test"])];
                let spec = json!({"hosts": hosts, "ports": ports.collect::<Vec<_>>()});
                objects.push(object("ServiceEntry", "istio-system", &name, spec));
            }
            let mut settings = Vec::new();
            for port in &host.ports {
                let mode = match port.3 {
                    Some("ISTIO_MUTUAL") if dice.chance(90) => "ISTIO_MUTUAL",
                    _ if dice.chance(5) => {
                        dice.pick(&["DISABLE", "ISTIO_MUTUAL", "SIMPLE", "MUTUAL"])
                    }
                    _ => continue,
                };
                settings.push(json!({"port": {"number": port.0}, "tls": {"mode": mode}}));
            }
            if !settings.is_empty() {
                let spec = json!({"host": host.service(), "trafficPolicy": {"portLevelSettings": settings}});
                objects.push(object("DestinationRule", "istio-system", &name, spec));
            }
        }
        if dice.chance(4) {
            let spec = json!({"egress": [{"hosts": ["./*", "istio-system/*"]}]});
            objects.push(object("Sidecar", dice.pick(NAMESPACES), "scope", spec));
        }
        objects
    }
}

fn provider(dice: &mut Dice) -> Value {
    let mut provider = json!({"service": "authz.test", "port": 9000, "failOpen": dice.chance(30)});
    if dice.chance(30) {
        provider["statusOnError"] = dice.pick(&["503", "401", "429", "499"]).into();
    }
    provider
}

fn workload(host: &Host, dice: &mut Dice) -> Value {
    let port = |&(number, target, protocol, tls): &Port| {
        (number.to_string(), json!({"protocol": protocol, "targetPort": target, "tls": tls}))
    };
    let ports: Map<_, _> = host.ports.iter().map(port).collect();
    let mut workload = json!({"kind": host.kind, "ip": host.ip, "ports": ports});
    if dice.chance(8) {
        workload["status"] = dice.pick(&[403, 404, 503, 204]).into();
    }
    if host.kind == "external" {
        return workload;
    }
    workload["namespace"] = host.namespace.into();
    workload["serviceAccount"] = host.account.into();
    if host.kind == "gateway" {
        workload["numTrustedProxies"] = dice.pick(&[0, 0, 1, 2]).into();
    }
    if host.kind != "unmeshed" && dice.chance(6) {
        let chains: [&[&str]; 4] = [
            &["ALLOW", "DENY"],
            &["DENY"],
            &["ALLOW", "AUDIT", "DENY"],
            &["DENY", "CUSTOM", "ALLOW"],
        ];
        workload["chain"] = json!(dice.pick(&chains));
    }
    if host.kind != "unmeshed" && dice.chance(2) {
        workload["impostor"] = "shop/intruder".into();
    }
    workload
}

fn peer_authentication(host: &Host, name: &str, dice: &mut Dice) -> Value {
    let mut spec = json!({"mtls": {"mode": dice.pick(MTLS_MODES)}});
    let mut namespace = dice.pick(&[host.namespace, "istio-system"]);
    if dice.chance(50) {
        namespace = host.namespace;
        spec["selector"] = json!({"matchLabels": {"app": host.name}});
        if dice.chance(50) {
            let port = dice.one(&host.ports).1.to_string();
            spec["portLevelMtls"] = json!({port: {"mode": dice.pick(MTLS_MODES)}});
        }
    }
    object("PeerAuthentication", namespace, name, spec)
}
