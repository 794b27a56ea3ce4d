//! Random AuthorizationPolicies and RequestAuthentications, built from the seed requests.

use serde_json::{Map, Value, json};

use super::names::*;
use super::near_misses::{block, pattern, template};
use super::raw_case::object;
use super::rng::Rng;
use super::seed_request::SeedRequest;
use crate::mesh::{GATEWAY_NAME_LABEL, Port, Workload};

/// The name of a `source` field, and the `when` key for the same attribute.
type SourceField = (&'static str, &'static str);

const IDENTITY: &[SourceField] = &[
    ("principals", "source.principal"),
    ("principals", "source.principal"),
    ("namespaces", "source.namespace"),
    ("serviceAccounts", "source.serviceAccount"),
    ("trustDomains", "source.trustDomain"),
    ("requestPrincipals", "request.auth.principal"),
];
const ADDRESS: &[SourceField] = &[("ipBlocks", "source.ip"), ("remoteIpBlocks", "remote.ip")];
const OPERATION: &[&str] = &["hosts", "methods", "paths", "paths", "paths", "ports"];
const CONNECTION: &[&str] = &["destination.ip", "destination.port", "connection.sni"];
const CLAIMS: &[(&str, &str)] = &[
    ("request.auth.audiences", "/aud"),
    ("request.auth.presenter", "/azp"),
    ("request.auth.claims[groups]", "/groups"),
    ("request.auth.claims[scope]", "/scope"),
    ("request.auth.claims[iss]", "/iss"),
    ("request.auth.claims[level]", "/level"),
    ("request.auth.claims[realm][roles]", "/realm/roles"),
    ("request.auth.claims[realm.roles]", "/realm.roles"),
];
const GATEWAY_API: &str = "gateway.networking.k8s.io";
const HEADER: &str = "request.headers";

/// Generates the policies of one proxy.
pub(super) struct PolicyGenerator<'a> {
    pub rng: &'a mut Rng,
    pub seeds: &'a [SeedRequest<'a>],
    pub workload: &'a Workload,
    /// One in front of the workload.
    pub waypoint: Option<&'a Workload>,
    /// Whether the policies are for that waypoint.
    pub at_waypoint: bool,
    pub root_namespace: &'a str,
    /// Whether the proxy verifies tokens. If not, few rules ask for one.
    pub has_jwt: bool,
}

/// A seed request, and the port on which the proxy receives it.
type SeedAtPort<'a> = (&'a SeedRequest<'a>, &'a Port);

impl<'a> PolicyGenerator<'a> {
    pub fn objects(&mut self) -> Vec<Value> {
        let actions = ["ALLOW", "ALLOW", "ALLOW", "DENY", "DENY", "DENY", "AUDIT", "CUSTOM"];
        let provider = self.rng.pick(PROVIDERS);
        // Envoy sorts RBAC policies by the bytes of their names. These suffixes test that order.
        let suffixes = ["", "-2", "10", "2", ".a"];
        let mut objects = Vec::new();
        for suffix in &suffixes[..self.rng.between(1, suffixes.len())] {
            let action = self.rng.pick(&actions);
            objects.push(self.policy(&format!("{}{suffix}", self.workload.name), action, provider));
        }
        if self.has_jwt {
            let rules = self.rng.several((1, 3), jwt_rule);
            objects.push(self.attached(
                "RequestAuthentication",
                &self.workload.name,
                json!({"jwtRules": rules}),
            ));
        }
        objects
    }

    fn attached(&mut self, kind: &str, name: &str, mut spec: Value) -> Value {
        if let Some(waypoint) = self.waypoint.filter(|_| self.at_waypoint) {
            let service = self
                .workload
                .ports
                .first()
                .and_then(|port| port.host.split('.').next())
                .unwrap_or("none");
            let (namespace, group, target, target_name) = match self.rng.between(0, 9) {
                0 => (self.root_namespace, GATEWAY_API, "GatewayClass", "istio-waypoint"),
                1..=4 => (&*self.workload.namespace, "", "Service", service),
                _ => (&*waypoint.namespace, GATEWAY_API, "Gateway", &*waypoint.name),
            };
            spec["targetRefs"] = json!([{"group": group, "kind": target, "name": target_name}]);
            return object(kind, namespace, &format!("for-{name}"), spec);
        }
        let labels = &self.workload.labels;
        match labels.get(GATEWAY_NAME_LABEL) {
            _ if self.rng.chance(12) => {}
            Some(gateway) if self.rng.chance(60) => {
                spec["targetRefs"] =
                    json!([{"group": GATEWAY_API, "kind": "Gateway", "name": gateway}]);
            }
            Some(gateway) => {
                spec["selector"] = json!({"matchLabels": {GATEWAY_NAME_LABEL: gateway}})
            }
            None => spec["selector"] = json!({"matchLabels": {"app": labels.get("app")}}),
        }
        let own = self.workload.namespace.as_str();
        let namespace = if self.rng.chance(85) { own } else { self.root_namespace };
        object(kind, namespace, name, spec)
    }

    fn policy(&mut self, name: &str, action: &str, provider: &str) -> Value {
        let count = match self.rng.between(0, 39) {
            0 if action == "ALLOW" => 0,
            1 => 12,
            roll => 1 + roll % if action == "ALLOW" { 3 } else { 2 },
        };
        let rules: Vec<_> = (0..count).map(|_| self.rule(action)).collect();
        let mut spec = json!({"action": action, "rules": rules});
        if action == "CUSTOM" {
            let other = self.rng.pick(&["unknown", "by-http", "by-grpc"]);
            spec["provider"] = json!({"name": if self.rng.chance(90) { provider } else { other }});
        }
        let mut policy = self.attached("AuthorizationPolicy", name, spec);
        if matches!(action, "ALLOW" | "DENY") && self.rng.chance(18) {
            policy["metadata"]["annotations"] = json!({"istio.io/dry-run": "true"});
        }
        policy
    }

    fn arrival(&mut self) -> SeedAtPort<'a> {
        let here = |seed: &'a SeedRequest<'a>| {
            seed.hops()
                .into_iter()
                .find(|(hop, _)| hop.name == self.workload.name)
                .map(|(_, port)| (seed, port))
        };
        let arrivals: Vec<_> = self.seeds.iter().filter_map(here).collect();
        if arrivals.is_empty() {
            let seed = self.rng.one(self.seeds);
            return (seed, self.workload.ports.first().unwrap_or(seed.target.1));
        }
        self.rng.pick(&arrivals)
    }

    fn rule(&mut self, action: &str) -> Value {
        let (arrival, custom) = (self.arrival(), action == "CUSTOM");
        let mut rule = Map::new();
        // A DENY rule with few constraints denies everything, which leaves later filters untested.
        let least = if action == "DENY" { 2 } else { usize::from(self.rng.chance(97)) };
        for _ in 0..self.rng.between(least, least + 1) {
            let (key, entry) = match self.rng.between(0, 9) {
                0..=2 => ("from", json!({"source": self.source(arrival, custom)})),
                3..=6 => ("to", json!({"operation": self.operation(arrival)})),
                _ => ("when", self.condition(arrival, custom)),
            };
            if let Value::Array(entries) = rule.entry(key).or_insert(json!([])) {
                entries.push(entry);
            }
        }
        rule.into()
    }

    /// CUSTOM runs before authentication, so Istio's validation rejects identity fields in it.
    fn source_field(&mut self, custom: bool) -> SourceField {
        let attribute = self.rng.pick(IDENTITY);
        let pointless = attribute.0 == "requestPrincipals" && !self.has_jwt && self.rng.chance(80);
        if custom || pointless || self.rng.chance(25) { self.rng.pick(ADDRESS) } else { attribute }
    }

    fn source(&mut self, arrival: SeedAtPort, custom: bool) -> Map<String, Value> {
        let mut fields: Vec<_> =
            (0..self.rng.pick(&[1, 1, 2])).map(|_| self.source_field(custom).0).collect();
        if fields.contains(&"serviceAccounts") {
            fields.retain(|field| !matches!(*field, "principals" | "namespaces"));
        }
        self.clause(&fields, arrival)
    }

    fn operation(&mut self, arrival: SeedAtPort) -> Map<String, Value> {
        let count = self.rng.pick(&[1, 1, 2]);
        let fields = self.rng.several((count, count), |rng| rng.pick(OPERATION));
        self.clause(&fields, arrival)
    }

    fn clause(&mut self, fields: &[&str], arrival: SeedAtPort) -> Map<String, Value> {
        let mut clause = Map::new();
        for field in fields {
            let negated = format!("not{}{}", field[..1].to_uppercase(), &field[1..]);
            clause.extend(self.lists([field, &negated], field, arrival));
        }
        clause
    }

    fn condition(&mut self, arrival: SeedAtPort, custom: bool) -> Value {
        let (attribute, key) = match self.rng.between(0, 11) {
            0..=4 if self.has_jwt && !custom => {
                let (key, pointer) = self.rng.pick(CLAIMS);
                (pointer, key.to_owned())
            }
            0..=6 => {
                let (attribute, name) = match self.rng.between(0, 19) {
                    0 => ("methods", ":method"),
                    1 => ("paths", ":path"),
                    2 => ("hosts", self.rng.pick(&["host", ":authority"])),
                    3 => (HEADER, self.rng.pick(PROXY_HEADERS).0),
                    4 | 5 if self.has_jwt => ("/sub", "x-user"),
                    _ => (HEADER, arrival.0.header.0),
                };
                let name = if self.rng.chance(20) { name.to_uppercase() } else { name.into() };
                (attribute, format!("{HEADER}[{name}]"))
            }
            7 | 8 => {
                let (field, key) = self.source_field(custom);
                (field, key.into())
            }
            9 if self.rng.chance(20) => (HEADER, "experimental.envoy.filters.a.b[c]".into()),
            _ => {
                let key = self.rng.pick(CONNECTION);
                (key, key.into())
            }
        };
        let mut condition = self.lists(["values", "notValues"], attribute, arrival);
        condition.insert("key".into(), key.into());
        condition.into()
    }

    /// A list of values, its negation, or both.
    fn lists(
        &mut self,
        names: [&str; 2],
        attribute: &str,
        arrival: SeedAtPort,
    ) -> Map<String, Value> {
        let sides = self.rng.pick(&[&[0][..], &[0], &[0], &[0], &[1], &[1], &[0, 1]]);
        let mut lists = Map::new();
        for &side in sides {
            let values: Vec<_> = (0..self.rng.pick(&[1, 1, 2, 3]))
                .map(|index| {
                    let arrival = if side + index == 0 { arrival } else { self.arrival() };
                    self.value(attribute, arrival)
                })
                .collect();
            lists.insert(names[side].into(), values.into());
        }
        lists
    }

    fn value(&mut self, attribute: &str, (seed, port): SeedAtPort) -> String {
        let rng = &mut *self.rng;
        // Behind a gateway the peer is the gateway.
        let peer = seed
            .via
            .map(|via| via.0)
            .filter(|gateway| gateway.name != self.workload.name && rng.chance(70));
        let peer = self.waypoint.filter(|_| !self.at_waypoint && rng.chance(50)).or(peer);
        let caller = peer.map_or(&seed.identity, |gateway| &gateway.identity);
        let (namespace, account) = (&*caller.namespace, &*caller.account);
        let own_domain = &*seed.identity.trust_domain;
        let text = match attribute {
            "principals" => {
                let other = rng.pick(DOMAINS);
                let domain = rng.pick(&[own_domain, own_domain, DOMAINS[0], other]);
                format!("{domain}/ns/{namespace}/sa/{account}")
            }
            "namespaces" => namespace.into(),
            "serviceAccounts" if rng.chance(30) => return account.into(),
            "serviceAccounts" => return format!("{namespace}/{account}"),
            "trustDomains" => {
                let domain = if rng.chance(70) { own_domain } else { rng.pick(DOMAINS) };
                let (head, tail) = rng.cut(domain);
                return rng.one(&[domain.into(), format!("{head}*"), format!("*{tail}")]).clone();
            }
            "requestPrincipals" => {
                format!("{}/{}", seed.claim("/iss", rng), seed.claim("/sub", rng))
            }
            "ipBlocks" | "remoteIpBlocks" => {
                let other = rng.pick(V4);
                return block(rng.pick(&[seed.ip, seed.ip, other]), rng);
            }
            "destination.ip" => {
                let stated = self.workload.ip.map(|ip| ip.to_string());
                let own = stated.as_deref().unwrap_or("198.51.100.10");
                return block(rng.pick(&[own, own, "2001:db8::10", V4[0]]), rng);
            }
            "ports" | "destination.port" => {
                return rng
                    .pick(&[port.target_port, port.target_port, port.service_port, 8080])
                    .to_string();
            }
            "connection.sni" if rng.chance(50) => {
                format!("outbound_.{}_._.{}", port.service_port, port.host)
            }
            "hosts" | "connection.sni" => seed.host.clone(),
            "methods" => seed.method.into(),
            "paths" if rng.chance(25) => return template(&seed.segments, rng),
            "paths" => seed.path(),
            HEADER => seed.header.1.into(),
            pointer => {
                let claim = seed.claim(pointer, rng);
                claim.split_whitespace().next().filter(|_| rng.chance(50)).unwrap_or(&claim).into()
            }
        };
        pattern(&text, rng)
    }
}

fn jwt_rule(rng: &mut Rng) -> Value {
    let issuer = if rng.chance(60) { ISSUERS[0] } else { rng.pick(ISSUERS) };
    let rule = json!({"issuer": issuer, "jwksUri": "https://id.example.test/keys"});
    let options = [
        (20, "audiences", json!([rng.pick(AUDIENCES), rng.pick(AUDIENCES)])),
        (15, "fromHeaders", json!([{"name": "X-Token", "prefix": rng.pick(&["", "Token "])}])),
        (10, "fromParams", json!(["token"])),
        (10, "fromCookies", json!(["session"])),
        (40, "forwardOriginalToken", json!(true)),
        (10, "outputPayloadToHeader", json!("x-payload")),
        (
            30,
            "outputClaimToHeaders",
            json!([{"header": "x-user", "claim": rng.pick(&["sub", "sub", "level", "realm.roles"])}]),
        ),
        (20, "spaceDelimitedClaims", json!([rng.pick(&["groups", "realm.roles"])])),
    ];
    rng.with_some(rule, options)
}
