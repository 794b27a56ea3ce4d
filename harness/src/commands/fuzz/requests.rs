//! Random request matrices, each of which differs from a seed request in a few keys.

use serde_json::{Map, Value, json};

use super::authorizers::REPLIES;
use super::callable::{Callable, name};
use super::names::*;
use super::near_misses::{near_miss, odd_host, odd_path};
use super::rng::Rng;
use super::seed_request::{SeedRequest, claims};
use crate::input::objects::PortProtocol;
use crate::mesh::WorkloadKind;

/// The case's `tokens`: one for each seed request, an unrelated one, and two that cannot be
/// verified.
pub(super) fn tokens(seeds: &[SeedRequest], rng: &mut Rng) -> Map<String, Value> {
    let own = seeds
        .iter()
        .enumerate()
        .map(|(index, seed)| (format!("t{index}"), json!({"claims": seed.claims})));
    let mut tokens: Map<_, _> = own.collect();
    for state in ["valid", "expired", "forged"] {
        tokens.insert(state.into(), json!({"claims": claims(rng), "state": state}));
    }
    tokens
}

/// Generates the variations of one seed request.
pub(super) struct Caller<'a> {
    pub rng: &'a mut Rng,
    pub callable: &'a Callable<'a>,
    /// Those that a caller may have.
    pub addresses: &'a [&'static str],
    pub seed: &'a SeedRequest<'a>,
    /// The name of the seed request's token, if any proxy verifies tokens.
    pub token: Option<String>,
}

impl Caller<'_> {
    /// One matrix that varies the connection, and one of about `probes` that varies the request.
    pub fn matrices(&mut self, probes: usize) -> [Value; 2] {
        let mut connections = self.base();
        connections["from"] = self.around(self.seed.from.clone(), 3, Self::caller);
        let (pool, (target, port)) = (self.addresses, self.seed.target);
        match self.rng.between(0, 9) {
            0..=2 => connections["ip"] = self.around(self.seed.ip, 2, |this| this.rng.pick(pool)),
            3 => {
                connections["cert"] =
                    json!(["valid", self.rng.pick(&["expired", "untrusted", "none"])])
            }
            4 => {
                connections["authorizer"] = json!(["allow", "deny", "down", REPLIES[0], REPLIES[1]])
            }
            5 => {
                connections["sni"] = self
                    .around(self.seed.host.clone(), 2, |this| near_miss(&this.seed.host, this.rng))
            }
            6 if self.seed.via.is_none()
                && matches!(target.kind, WorkloadKind::Sidecar | WorkloadKind::Ambient) =>
            {
                let port = self.rng.pick(&[port.target_port, 7777]);
                connections["to"] = format!("{}:{port}", target.short_name).into();
                connections["direct"] = true.into();
            }
            _ => {}
        }
        let is_stream = |protocol: PortProtocol| protocol == PortProtocol::Tcp || protocol.is_tls();
        let streams = self.seed.hops().iter().all(|(_, port)| is_stream(port.protocol));
        if self.rng.chance(if streams { 70 } else { 8 }) {
            let fitting = if port.protocol == PortProtocol::Tcp { "tcp" } else { "tls" };
            connections["protocol"] = self.rng.pick(&[fitting, fitting, "tcp", "tls"]).into();
        } else {
            self.add_request(&mut connections, 1);
        }

        let mut requests = self.base();
        if self.rng.chance(15) {
            requests["from"] = "unmeshed".into();
        }
        // Each probe costs handshakes unless one HTTP chain answers them all on one connection.
        let kept_alive = self.seed.via.is_none() && !streams && !self.callable.mesh.ambient.is_used;
        self.add_request(&mut requests, if kept_alive { probes } else { probes.min(8) });
        [connections, requests]
    }

    fn base(&mut self) -> Value {
        let SeedRequest { from, target, via, ip, host, .. } = self.seed;
        let mut matrix = json!({"from": from, "to": name(*target), "ip": ip, "sni": host});
        if let Some(via) = via {
            matrix["via"] = name(*via).into();
        }
        if self.rng.chance(35) {
            matrix["authorizer"] =
                self.rng.pick(&["deny", "down", REPLIES[0], REPLIES[0], REPLIES[1]]).into();
        }
        matrix
    }

    /// Adds the HTTP keys, as lists that multiply to about `probes`.
    fn add_request(&mut self, matrix: &mut Value, probes: usize) {
        let mut left = probes;
        let mut share = |rng: &mut Rng, most: usize| {
            let count = rng.between(1, most.min(left.div_ceil(3)).max(1));
            left = left.div_ceil(count);
            count
        };
        let [headers, tokens, methods, hosts] =
            [6, if self.token.is_some() { 4 } else { 1 }, 3, 2].map(|most| share(self.rng, most));
        let (name, value) = self.seed.header;
        matrix["headers"] = self.around(json!({name: value}), headers, Self::headers);
        if let Some(token) = self.token.clone() {
            let others = ["none", "none", "valid", "valid", "t0", "expired", "forged"];
            matrix["token"] = self.around(token, tokens, |this| this.rng.pick(&others).into());
        }
        matrix["method"] = self.around(self.seed.method, methods, |this| {
            let pool = if this.rng.chance(8) { ODD_METHODS } else { METHODS };
            this.rng.pick(pool)
        });
        matrix["host"] =
            self.around(self.seed.host.clone(), hosts, |this| odd_host(&this.seed.host, this.rng));
        matrix["path"] =
            self.around(self.seed.path(), left, |this| odd_path(&this.seed.segments, this.rng));
        if self.rng.chance(30) {
            matrix["protocol"] = self.rng.pick(&["http1", "http2", "grpc"]).into();
        }
    }

    /// `own`, then others, in a list of at most `count` distinct values.
    fn around<T: Into<Value> + PartialEq>(
        &mut self,
        own: T,
        count: usize,
        mut other: impl FnMut(&mut Self) -> T,
    ) -> Value {
        let mut values = vec![own];
        for _ in 1..count {
            let value = other(self);
            if !values.contains(&value) {
                values.push(value);
            }
        }
        values.into()
    }

    fn caller(&mut self) -> String {
        let own = &self.seed.identity;
        let (domain, namespace, account) = (&*own.trust_domain, &*own.namespace, &*own.account);
        let rng = &mut *self.rng;
        let (domain, namespace, account) = match rng.between(0, 8) {
            0 | 1 => return "unmeshed".into(),
            2 | 4 => return rng.one(&self.callable.callers).short_name.to_string(),
            3 => (rng.pick(DOMAINS), namespace, account),
            5 | 6 => (domain, rng.pick(NAMESPACES), account),
            _ => (domain, namespace, rng.pick(ACCOUNTS)),
        };
        format!("{domain}/ns/{namespace}/sa/{account}")
    }

    fn headers(&mut self) -> Value {
        let (rng, (name, value)) = (&mut *self.rng, self.seed.header);
        let other = rng.pick(HEADER_VALUES);
        match rng.between(0, 11) {
            0 => json!({}),
            1 => json!({name: ""}),
            2 => json!({name: {"repeat": [value, other]}}),
            3 => json!({name: {"repeat": [rng.pick(&[other, ""]), value]}}),
            4 => json!({name.to_uppercase(): value}),
            5 | 6 => {
                let odd = ["unknown", "10.1.2.3:80", "[2001:db8::1]", "::ffff:10.1.2.3", ""];
                let pools = [V4, V4, V4, V6, &odd];
                let entries = rng.several((1, 3), |rng| {
                    let pool = rng.pick(&pools);
                    rng.pick(pool)
                });
                let forwarded = match rng.pick(&[",", ", ", ""]) {
                    "" => json!({"repeat": entries}),
                    joint => json!(entries.join(joint).trim()),
                };
                json!({name: value, "x-forwarded-for": forwarded})
            }
            7 => {
                let (added, text) = rng.pick(PROXY_HEADERS);
                json!({name: value, added: text})
            }
            8 => {
                json!({"origin": "https://example.test", "access-control-request-method": "GET", "x-user": "alice"})
            }
            9 if rng.chance(30) => {
                let texts = ["Bearer", "Bearer x", "bearer x", "Token x", "x"];
                json!({rng.pick(&["authorization", "x-token", "cookie"]): rng.pick(&texts)})
            }
            _ => json!({name: near_miss(value, rng).trim()}),
        }
    }
}
