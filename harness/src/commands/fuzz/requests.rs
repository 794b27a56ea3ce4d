//! Random request matrices, each a small step away from an anchor in a few keys.

use serde_json::{Map, Value, json};

use super::anchor::{Anchor, claims};
use super::dice::Dice;
use super::spelling::{near_miss, odd_host, odd_path};
use super::words::*;
use super::world::World;

/// The case's `tokens`: each anchor's own, a stranger's, and two that cannot be verified.
pub(super) fn tokens(anchors: &[Anchor], dice: &mut Dice) -> Map<String, Value> {
    let own = anchors
        .iter()
        .enumerate()
        .map(|(index, it)| (format!("t{index}"), json!({"claims": it.claims})));
    let mut tokens: Map<_, _> = own.collect();
    for state in ["valid", "expired", "forged"] {
        tokens.insert(state.into(), json!({"claims": claims(dice), "state": state}));
    }
    tokens
}

/// Draws the requests around one anchor.
pub(super) struct Caller<'a> {
    pub dice: &'a mut Dice,
    pub world: &'a World,
    pub anchor: &'a Anchor<'a>,
    /// The name of the anchor's token, if any proxy verifies tokens.
    pub token: Option<String>,
}

impl Caller<'_> {
    /// One matrix that varies the connection, and one of about `probes` that varies the request.
    pub fn matrices(&mut self, probes: usize) -> [Value; 2] {
        let mut connections = self.base();
        connections["from"] = self.around(self.anchor.principal(), 3, Self::caller);
        let pool = if self.world.ipv6 { V6 } else { V4 };
        match self.dice.between(0, 9) {
            0..=2 => connections["ip"] = self.around(self.anchor.ip, 2, |it| it.dice.pick(pool)),
            3 => {
                connections["cert"] =
                    json!(["valid", self.dice.pick(&["expired", "untrusted", "none"])])
            }
            4 => connections["authorizer"] = json!(["allow", "deny", "down"]),
            5 => {
                connections["sni"] = self
                    .around(self.anchor.host.clone(), 2, |it| near_miss(&it.anchor.host, it.dice))
            }
            6 if self.anchor.via.is_none() && self.anchor.target.kind == "sidecar" => {
                let port = self.dice.pick(&[self.anchor.port.1, 7777]);
                connections["to"] = format!("{}:{port}", self.anchor.target.name).into();
                connections["direct"] = true.into();
            }
            _ => {}
        }
        let is_stream = |protocol| matches!(protocol, "tcp" | "tls" | "https");
        let streams = self.anchor.guards().iter().all(|guard| is_stream(guard.1.2));
        if self.dice.chance(if streams { 70 } else { 8 }) {
            let fitting = if self.anchor.port.2 == "tcp" { "tcp" } else { "tls" };
            connections["protocol"] = self.dice.pick(&[fitting, fitting, "tcp", "tls"]).into();
        } else {
            self.add_request(&mut connections, 1);
        }

        let mut requests = self.base();
        if self.dice.chance(15) {
            requests["from"] = "unmeshed".into();
        }
        // Each probe costs handshakes unless one HTTP chain answers them all on one connection.
        let kept_alive = self.anchor.via.is_none() && !streams;
        self.add_request(&mut requests, if kept_alive { probes } else { probes.min(8) });
        [connections, requests]
    }

    fn base(&mut self) -> Value {
        let Anchor { target, port, via, ip, .. } = self.anchor;
        let to = format!("{}:{}", target.name, port.0);
        let mut matrix =
            json!({"from": self.anchor.principal(), "to": to, "ip": ip, "sni": self.anchor.host});
        if let Some((gateway, port)) = via {
            matrix["via"] = format!("{}:{}", gateway.name, port.0).into();
        }
        if self.dice.chance(20) {
            matrix["authorizer"] = self.dice.pick(&["deny", "down"]).into();
        }
        matrix
    }

    /// Adds the HTTP keys, as lists that multiply to about `probes`.
    fn add_request(&mut self, matrix: &mut Value, probes: usize) {
        let mut left = probes;
        let mut share = |dice: &mut Dice, most: usize| {
            let count = dice.between(1, most.min(left.div_ceil(3)).max(1));
            left = left.div_ceil(count);
            count
        };
        let [headers, tokens, methods, hosts] =
            [6, if self.token.is_some() { 4 } else { 1 }, 3, 2].map(|most| share(self.dice, most));
        let (name, value) = self.anchor.header;
        matrix["headers"] = self.around(json!({name: value}), headers, Self::headers);
        if let Some(token) = self.token.clone() {
            let others = ["none", "none", "valid", "valid", "t0", "expired", "forged"];
            matrix["token"] = self.around(token, tokens, |it| it.dice.pick(&others).into());
        }
        matrix["method"] = self.around(self.anchor.method, methods, |it| {
            let pool = if it.dice.chance(8) { ODD_METHODS } else { METHODS };
            it.dice.pick(pool)
        });
        matrix["host"] =
            self.around(self.anchor.host.clone(), hosts, |it| odd_host(&it.anchor.host, it.dice));
        matrix["path"] =
            self.around(self.anchor.path(), left, |it| odd_path(&it.anchor.segments, it.dice));
        if self.dice.chance(30) {
            matrix["protocol"] = self.dice.pick(&["http1", "http2", "grpc"]).into();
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
        let &Anchor { domain, namespace, account, .. } = self.anchor;
        let dice = &mut *self.dice;
        let (domain, namespace, account) = match dice.between(0, 8) {
            0 | 1 => return "unmeshed".into(),
            2 => return self.world.hosts[0].name.into(),
            3 => (dice.pick(DOMAINS), namespace, account),
            4..=6 => (domain, dice.pick(NAMESPACES), account),
            _ => (domain, namespace, dice.pick(ACCOUNTS)),
        };
        format!("{domain}/ns/{namespace}/sa/{account}")
    }

    fn headers(&mut self) -> Value {
        let (dice, (name, value)) = (&mut *self.dice, self.anchor.header);
        let other = dice.pick(HEADER_VALUES);
        match dice.between(0, 11) {
            0 => json!({}),
            1 => json!({name: ""}),
            2 => json!({name: {"repeat": [value, other]}}),
            3 => json!({name: {"repeat": [dice.pick(&[other, ""]), value]}}),
            4 => json!({name.to_uppercase(): value}),
            5 | 6 => {
                let odd = ["unknown", "10.1.2.3:80", "[2001:db8::1]", "::ffff:10.1.2.3", ""];
                let pools = [V4, V4, V4, V6, &odd];
                let entries = dice.several((1, 3), |dice| {
                    let pool = dice.pick(&pools);
                    dice.pick(pool)
                });
                let forwarded = match dice.pick(&[",", ", ", ""]) {
                    "" => json!({"repeat": entries}),
                    joint => json!(entries.join(joint).trim()),
                };
                json!({name: value, "x-forwarded-for": forwarded})
            }
            7 => {
                let (added, text) = dice.pick(PROXY_HEADERS);
                json!({name: value, added: text})
            }
            8 => {
                json!({"origin": "https://example.test", "access-control-request-method": "GET", "x-user": "alice"})
            }
            9 if dice.chance(30) => {
                let texts = ["Bearer", "Bearer x", "bearer x", "Token x", "x"];
                json!({dice.pick(&["authorization", "x-token", "cookie"]): dice.pick(&texts)})
            }
            _ => json!({name: near_miss(value, dice).trim()}),
        }
    }
}
