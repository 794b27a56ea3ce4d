//! Random ports, from so few numbers that Services, ServiceEntries and servers share them.

use crate::commands::fuzz::rng::Rng;
use crate::mesh::WorkloadKind;

/// On 3306 the server speaks first, so Istio does not sniff it.
const NUMBERS: &[u16] = &[80, 80, 443, 8080, 8080, 9000, 3306];
const TARGETS: &[u16] = &[8080, 8081, 9000];
const PROTOCOLS: &[&str] = &[
    "http", "http", "http", "http", "http2", "grpc", "auto", "auto", "tcp", "tcp", "https", "tls",
];
const EXTERNAL_PROTOCOLS: &[&str] = &["http", "http", "tls", "tls", "https", "tcp", "tcp"];

/// A gateway server's protocol and TLS mode.
const SERVERS: &[(&str, Option<&str>)] = &[
    ("http", None),
    ("http", None),
    ("http", None),
    ("https", Some("SIMPLE")),
    ("https", Some("SIMPLE")),
    ("https", Some("MUTUAL")),
    ("https", Some("OPTIONAL_MUTUAL")),
    ("https", Some("ISTIO_MUTUAL")),
    ("https", Some("PASSTHROUGH")),
    ("tls", Some("PASSTHROUGH")),
    ("tls", Some("ISTIO_MUTUAL")),
    ("tls", Some("SIMPLE")),
    ("tls", Some("MUTUAL")),
    ("tcp", None),
];

#[derive(Clone, Copy)]
pub(super) struct RandomPort {
    pub number: u16,
    pub target: u16,
    pub protocol: &'static str,
    /// On a gateway.
    pub tls: Option<&'static str>,
}

impl RandomPort {
    pub fn of_pod(rng: &mut Rng) -> Self {
        let number = rng.pick(NUMBERS);
        let target = if rng.chance(60) { number } else { rng.pick(TARGETS) };
        Self { number, target, protocol: rng.pick(PROTOCOLS), tls: None }
    }

    pub fn of_external_host(rng: &mut Rng) -> Self {
        let number = rng.pick(NUMBERS);
        Self { number, target: number, protocol: rng.pick(EXTERNAL_PROTOCOLS), tls: None }
    }

    /// No two numbers lead to one container port, and none leads to a privileged one.
    pub fn of_gateway(rng: &mut Rng) -> Self {
        let (number, target) = rng.pick(&[(80, 8080), (443, 8443), (444, 8444), (9000, 9000)]);
        let (protocol, tls) = rng.pick(SERVERS);
        Self { number, target, protocol, tls }
    }

    /// Unique among the ports of one object. Istio reads a Service port's protocol from it.
    pub fn name(self) -> String {
        format!("{}-{}", self.protocol, self.number)
    }
}

pub(super) fn of_workload(kind: WorkloadKind, rng: &mut Rng) -> Vec<RandomPort> {
    let port = match kind {
        WorkloadKind::Gateway => RandomPort::of_gateway,
        WorkloadKind::External => RandomPort::of_external_host,
        _ => RandomPort::of_pod,
    };
    distinct(rng.several((1, 3), port))
}

/// The first port of each number.
pub(super) fn distinct(mut ports: Vec<RandomPort>) -> Vec<RandomPort> {
    ports.sort_by_key(|port| port.number);
    ports.dedup_by_key(|port| port.number);
    ports
}
